"""Where someone's model could tell our layers from torch's, and the calls that swap them."""

import copy
import pickle

import pytest
import torch
from torch import fx, nn
from torch.nn.utils import prune

from compare.layers import CELLS, as_state, every_cell, parts, twins
from rnn_torch import GRU, LSTM, ElmanRNN, use_our_layers, use_torch_layers
from rnn_torch.ops import dispatch
from rnn_torch.teaching.measure import assert_close


class Reader(nn.Module):
    def __init__(self, rnn):
        super().__init__()
        self.rnn, self.head = rnn, nn.Linear(4, 2)

    def forward(self, x):
        output, state = self.rnn(x)
        return self.head(self.rnn(x, state)[0] + output)


def assert_same(found, expected):
    assert_close({"y": found.detach()}, {"y": expected.detach()}, 1e-5)


@every_cell
@pytest.mark.parametrize("impl", ["auto", "autograd"])
@pytest.mark.parametrize("options", [{}, {"num_layers": 2, "bidirectional": True}], ids=str)
def test_a_batch_first_output_lies_in_memory_as_torchs(cell, impl, options):
    x = torch.randn(2, 5, 3)
    theirs, ours = (rnn(x)[0] for rnn in twins(cell, 3, 4, batch_first=True, impl=impl, **options))
    assert ours.stride() == theirs.stride()
    assert_same(ours.transpose(0, 1).view(10, -1), theirs.transpose(0, 1).view(10, -1))


@pytest.mark.parametrize("cell", ["tanh", "gru"])  # torch's LSTM has types that depend on the CPU
@pytest.mark.parametrize("of_x", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("of_h", [None, torch.float32, torch.bfloat16])
def test_autocast_gives_torchs_types(cell, of_x, of_h):
    x, h = torch.randn(5, 2, 3, dtype=of_x), of_h and torch.zeros(2, 2, 4, dtype=of_h)
    with torch.autocast("cpu"):
        theirs, ours = ([y.dtype for y in rnn(x, h)] for rnn in twins(cell, 3, 4, num_layers=2))
    assert ours == theirs


@every_cell
def test_fx_keeps_a_layer_as_one_node(cell):
    model, x = Reader(CELLS[cell][1](3, 4)), torch.randn(5, 2, 3)
    traced = fx.symbolic_trace(model)
    calls = [node.target for node in traced.graph.nodes if node.op == "call_module"]
    assert calls == ["rnn", "rnn", "head"] and torch.equal(traced(x), model(x))


@every_cell
@pytest.mark.parametrize("options", [{}, {"bias": False, "batch_first": True, "num_layers": 2}])
def test_swapping_keeps_the_answers_and_the_parameters_themselves(cell, options):
    theirs, ours = twins(cell, 3, 4, **options)
    model, x = Reader(theirs).eval(), torch.randn(5, 2, 3)
    expected, weights = model(x), list(model.parameters())
    for swap, like in (use_our_layers, ours), (use_torch_layers, copy.deepcopy(theirs)):
        assert swap(model) is model and type(model.rnn) is type(like) and not model.rnn.training
        assert vars(model.rnn).keys() == vars(like).keys()
        assert list(map(id, model.parameters())) == list(map(id, weights))
        for each in model, pickle.loads(pickle.dumps(model)):
            assert_same(each(x), expected)


def test_a_swapped_layer_keeps_its_hooks_and_its_projection():
    rnn, x = nn.LSTM(3, 6, proj_size=4, bidirectional=True), torch.randn(5, 2, 3)
    prune.l1_unstructured(rnn, "weight_hh_l0", 0.5)
    rnn.register_forward_hook(lambda _, __, result: (2 * result[0], as_state(parts(result[1]))))
    expected = rnn(x)[0]
    assert type(use_our_layers(rnn)) is LSTM
    assert_same(rnn(x)[0], expected)
    assert_same(use_torch_layers(rnn)(x)[0], expected)


def test_a_subclass_is_left_alone():
    class Own(nn.GRU):
        pass

    model = use_our_layers(nn.ModuleList([Own(3, 4), nn.RNN(3, 4), nn.GRUCell(3, 4)]))
    assert list(map(type, model)) == [Own, ElmanRNN, nn.GRUCell]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [GRU, LSTM])
def test_torchs_layers_can_be_quantised_and_scripted(kind):
    model, x = use_torch_layers(Reader(kind(3, 4))), torch.randn(5, 2, 3)
    if hasattr(torch.jit, "script"):  # torch 2.16 has none
        assert_same(torch.jit.script(model)(x), model(x))
    quantised = torch.ao.quantization.quantize_dynamic(model)
    assert "quantized" in type(quantised.rnn).__module__
    assert (quantised(x) - model(x)).abs().max() < 0.1


@every_cell
@pytest.mark.parametrize(
    ("B", "D", "H", "dtype", "options"),
    [
        (1, 64, 64, torch.float32, {}),
        (3, 5, 19, torch.float32, {"batch_first": True}),
        (4, 33, 1, torch.float64, {}),
        (2, 3, 4, torch.float32, {"bias": False}),
    ],
)
@pytest.mark.grid(6)
def test_a_step_at_a_time_gives_what_the_whole_sequence_does(cell, B, D, H, dtype, options):
    theirs, ours = twins(cell, D, H, dtype=dtype, **options)
    time = int(ours.batch_first)
    x, state, outputs = torch.randn(5, B, D, dtype=dtype).movedim(0, time), None, []
    with torch.no_grad():
        for step in x.split(1, time):
            output, state = ours(step, state)
            outputs.append(output.clone())
            output.zero_()  # which is not the state's memory
    expected, last = theirs(x)
    assert_same(torch.cat(outputs, time), expected)
    assert_same(torch.cat(parts(state)), torch.cat(parts(last)))


@torch.no_grad()
def test_a_single_step_reads_no_tensor_of_another_shape_type_or_order():
    theirs, ours = twins("tanh", 4, 4)
    x, h = torch.randn(1, 2, 4), torch.randn(1, 2, 4)
    tensors = [x, *ours.parameters(), h]
    assert dispatch.one_step(ours.mode, 4, tensors) is not None
    for i, tensor in enumerate(tensors):
        spread = torch.stack([tensor, tensor], dim=-1)[..., 0]
        for odd in tensor[..., :3].clone(), tensor.half(), tensor.to("meta"), spread:
            assert dispatch.one_step(ours.mode, 4, [*tensors[:i], odd, *tensors[i + 1 :]]) is None
    for rnn in theirs, ours:
        rnn.weight_hh_l0.data = rnn.weight_hh_l0.data.T
    assert_same(ours(x, h)[0], theirs(x, h)[0])
