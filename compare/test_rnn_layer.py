"""ElmanRNN, GRU and LSTM against torch's own layers, over the whole grid of options."""

import itertools

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence

from compare.layers import CELLS, as_state, every_cell, outcome, parts, twins
from rnn_torch.teaching.measure import TOLERANCE, assert_close

GRID = {
    "num_layers": [1, 3],
    "bias": [True, False],
    "batch_first": [False, True],
    "bidirectional": [False, True],
    "dtype": [torch.float32, torch.float64],
}
OPTIONS = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
LAYERS = [(cell, options) for cell in CELLS for options in OPTIONS]
LAYERS += [("lstm", options | {"proj_size": 7}) for options in OPTIONS[::3]]
grid = pytest.mark.parametrize(
    ("cell", "options"), LAYERS, ids=["-".join(map(str, [c, *o.values()])) for c, o in LAYERS]
)
pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


@pytest.fixture(params=["auto", "autograd", "cudnn"])
def impl(request):
    if request.param == "cudnn":
        request.getfixturevalue("by_cudnns_route")
    return request.param.replace("cudnn", "auto")


def inputs_for(rnn, batch, steps):
    """x, and the parts of a first state."""
    how = {"dtype": rnn.weight_ih_l0.dtype, "requires_grad": True}
    count = rnn.num_layers * (1 + rnn.bidirectional)
    shape = (batch, steps) if rnn.batch_first else (steps, batch)
    widths = [rnn.proj_size or rnn.hidden_size] + [rnn.hidden_size] * (rnn.mode == "LSTM")
    start = [torch.randn(count, batch, width, **how) for width in widths]
    return torch.randn(*shape, rnn.input_size, **how), start


def assert_same(pair, calls, x, start):
    inputs = dict(zip(["x", "h_0", "c_0"], [x, *start], strict=False))
    expected, found = (
        outcome(lambda: call(rnn), dict(rnn.named_parameters()) | inputs)  # noqa: B023
        for rnn, call in zip(pair, calls, strict=True)
    )
    assert found["output"].dtype == x.dtype
    assert_close(found, expected, TOLERANCE[str(x.dtype).removeprefix("torch.")])


@pytest.mark.grid(200)
@grid
@pytest.mark.parametrize("form", ["batch", "no h_0", "unbatched", "packed", "packed sorted"])
def test_same_outputs_and_gradients(cell, options, impl, form):
    pair = twins(cell, 5, 19, impl=impl, **options)
    x, start = inputs_for(pair[0], 4, 6)

    def call(rnn):
        if form == "unbatched":
            return rnn(x[0], as_state(part[:, 0] for part in start))
        if form.startswith("packed"):
            lengths = [2, 6, 1, 6] if form == "packed" else [6, 4, 4, 1]
            packed = pack_padded_sequence(x, lengths, rnn.batch_first, form != "packed")
            return rnn(packed, as_state(start))
        return rnn(x) if form == "no h_0" else rnn(x, as_state(start))

    assert_same(pair, [call, call], x, [] if form == "no h_0" else start)


@pytest.mark.grid(60)
@grid
def test_lengths_equal_each_row_on_its_own(cell, options, impl):
    pair, lengths = twins(cell, 5, 19, impl=impl, **options), [3, 0, 7, 1]
    x, start = inputs_for(pair[0], 4, 8)
    batch = int(not options["batch_first"])
    padding = (torch.arange(8) >= torch.tensor(lengths)[:, None]).movedim(0, batch)[..., None]

    def one_by_one(rnn):
        outputs, lasts = [], []
        for b, n in enumerate(lengths):
            output = x.new_zeros(0, start[0].shape[2] * (1 + rnn.bidirectional))
            state = as_state(part[:, b] for part in start)
            if n:
                output, state = rnn(x.select(batch, b)[:n], state)
            outputs.append(torch.nn.functional.pad(output, (0, 0, 0, 8 - n)))
            lasts.append(parts(state))
        last = as_state(torch.stack(part, 1) for part in zip(*lasts, strict=True))
        return torch.stack(outputs, batch), last

    def ours(rnn):
        return rnn(x.masked_fill(padding, torch.nan), h_0=as_state(start), lengths=lengths)

    assert_same(pair, [one_by_one, ours], x, start)


@pytest.mark.grid(24)
@every_cell
@pytest.mark.parametrize("dtype", GRID["dtype"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("width", "hidden", "batch", "steps"),
    [
        (1, 1, 1, 1),
        (150, 333, 1, 1),
        (300, 50, 101, 5),
        (7, 300, 3, 9),
        (64, 64, 33, 200),
        (130, 129, 1, 200),
        (9, 340, 2, 3),
        (9, 520, 2, 3),
    ],
)
def test_awkward_shapes(cell, dtype, packed, width, hidden, batch, steps):
    pair = twins(cell, width, hidden, dtype=dtype, bidirectional=True)
    x, start = inputs_for(pair[0], batch, steps)
    lengths = torch.randint(steps, (batch,)) + 1

    def call(rnn):
        given = pack_padded_sequence(x, lengths, enforce_sorted=False) if packed else x
        return rnn(given, as_state(start))

    assert_same(pair, [call, call], x, start)


@every_cell
@torch.no_grad()
def test_a_step_at_a_time_equals_the_whole_sequence(cell):
    theirs, ours = twins(cell, 37, 200, 2)
    x, state, outputs = torch.randn(9, 2, 37), None, []
    for step in x.split(1):
        output, state = ours(step, state)
        outputs.append(output)
    expected, last = theirs(x)
    found = dict(enumerate([torch.cat(outputs), *parts(state)]))
    assert_close(found, dict(enumerate([expected, *parts(last)])), TOLERANCE["float32"])


@every_cell
@pytest.mark.parametrize("form", ["time-major", "batch-first", "packed"])
def test_a_seed_gives_the_same_dropout(cell, form):
    pair = twins(cell, 5, 6, num_layers=3, dropout=0.4, batch_first=form == "batch-first")
    x, start = inputs_for(pair[0], 4, 6)

    def call(rnn):
        given = pack_padded_sequence(x, [6, 4, 4, 1]) if form == "packed" else x
        return rnn(given, as_state(start))

    assert_same(pair, [call, call], x, start)
    assert_same([rnn.eval() for rnn in pair], [call, call], x, start)


@grid
def test_a_seed_gives_the_same_state_dict(cell, options):
    torch.manual_seed(0)
    theirs = CELLS[cell][0](3, 9, **options)
    torch.manual_seed(0)
    ours = CELLS[cell][1](3, 9, **options)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_close(ours.state_dict(), theirs.state_dict(), 0)
    theirs.load_state_dict(ours.state_dict())
