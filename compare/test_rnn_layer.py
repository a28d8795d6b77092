"""ElmanRNN against torch.nn.RNN, over the whole grid of options."""

import itertools

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence

from compare.layers import outcome, twins
from rnn_torch import ElmanRNN
from rnn_torch.teaching.measure import TOLERANCE, assert_close

GRID = {
    "num_layers": [1, 3],
    "nonlinearity": ["tanh", "relu"],
    "bias": [True, False],
    "batch_first": [False, True],
    "bidirectional": [False, True],
    "dtype": [torch.float32, torch.float64],
}
OPTIONS = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
grid = pytest.mark.parametrize("options", OPTIONS, ids=lambda o: "-".join(map(str, o.values())))
every_impl = pytest.mark.parametrize("impl", ["auto", "autograd"])


def inputs_for(rnn, batch, steps):
    dtype, states = rnn.weight_ih_l0.dtype, rnn.num_layers * (1 + rnn.bidirectional)
    shape = (batch, steps) if rnn.batch_first else (steps, batch)
    x = torch.randn(*shape, rnn.input_size, dtype=dtype, requires_grad=True)
    return x, torch.randn(states, batch, rnn.hidden_size, dtype=dtype, requires_grad=True)


def assert_same(pair, calls, x, h_0):
    expected, found = (
        outcome(lambda: call(rnn), dict(rnn.named_parameters()) | {"x": x, "h_0": h_0})  # noqa: B023
        for rnn, call in zip(pair, calls, strict=True)
    )
    assert found["output"].dtype == x.dtype
    assert_close(found, expected, TOLERANCE[str(x.dtype).removeprefix("torch.")])


@grid
@every_impl
@pytest.mark.parametrize("form", ["batch", "no h_0", "unbatched", "packed", "packed sorted"])
def test_same_outputs_and_gradients(options, impl, form):
    pair = twins(5, 19, impl=impl, **options)
    x, h_0 = inputs_for(pair[0], 4, 6)

    def call(rnn):
        if form == "unbatched":
            return rnn(x[0], h_0[:, 0])
        if form.startswith("packed"):
            lengths = [2, 6, 1, 6] if form == "packed" else [6, 4, 4, 1]
            return rnn(pack_padded_sequence(x, lengths, rnn.batch_first, form != "packed"), h_0)
        return rnn(x) if form == "no h_0" else rnn(x, h_0)

    assert_same(pair, [call, call], x, None if form == "no h_0" else h_0)


@grid
@every_impl
def test_lengths_equal_each_row_on_its_own(options, impl):
    pair, lengths = twins(5, 19, impl=impl, **options), [3, 0, 7, 1]
    x, h_0 = inputs_for(pair[0], 4, 8)
    batch = int(not options["batch_first"])
    padding = (torch.arange(8) >= torch.tensor(lengths)[:, None]).movedim(0, batch)[..., None]

    def one_by_one(rnn):
        outputs, lasts = [], []
        for b, n in enumerate(lengths):
            nothing = x.new_zeros(0, 19 * (1 + rnn.bidirectional))
            output, h_n = rnn(x.select(batch, b)[:n], h_0[:, b]) if n else (nothing, h_0[:, b])
            outputs.append(torch.nn.functional.pad(output, (0, 0, 0, 8 - n)))
            lasts.append(h_n)
        return torch.stack(outputs, batch), torch.stack(lasts, 1)

    def ours(rnn):
        return rnn(x.masked_fill(padding, torch.nan), h_0=h_0, lengths=lengths)

    assert_same(pair, [one_by_one, ours], x, h_0)


@pytest.mark.parametrize("dtype", GRID["dtype"])
@pytest.mark.parametrize(
    ("width", "hidden", "batch", "steps"),
    [
        (1, 1, 1, 1),
        (300, 50, 101, 5),
        (7, 300, 3, 9),
        (64, 64, 33, 500),
        (130, 129, 1, 200),
        (9, 520, 2, 3),
    ],
)
def test_awkward_shapes(dtype, width, hidden, batch, steps):
    pair = twins(width, hidden, dtype=dtype, bidirectional=True)
    x, h_0 = inputs_for(pair[0], batch, steps)
    assert_same(pair, [lambda rnn: rnn(x, h_0)] * 2, x, h_0)


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_seed_gives_the_same_dropout(batch_first):
    pair = twins(5, 6, num_layers=3, dropout=0.4, batch_first=batch_first)
    x, h_0 = inputs_for(pair[0], 4, 6)
    assert_same(pair, [lambda rnn: rnn(x, h_0)] * 2, x, h_0)
    assert_same([rnn.eval() for rnn in pair], [lambda rnn: rnn(x, h_0)] * 2, x, h_0)


@grid
def test_a_seed_gives_the_same_state_dict(options):
    torch.manual_seed(0)
    theirs = torch.nn.RNN(3, 4, **options)
    torch.manual_seed(0)
    ours = ElmanRNN(3, 4, **options)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_close(ours.state_dict(), theirs.state_dict(), 0)
    theirs.load_state_dict(ours.state_dict())
