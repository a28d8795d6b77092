"""The layers and the models under the rest of PyTorch, with the default `impl`."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
from torch import func
from torch.export import Dim
from torch.nn.utils.rnn import pack_padded_sequence

import rnn_torch
from compare.layers import CELLS, every_cell, parts, twins
from rnn_torch import ElmanClassifier, ElmanRNN
from rnn_torch.ops.layer import Layer
from rnn_torch.teaching.measure import assert_close

STACKED = {"num_layers": 2, "batch_first": True, "bidirectional": True}
LAYERS = {
    "elman layer": lambda impl: rnn_torch.ElmanRNN(3, 4, **STACKED, impl=impl),
    "gru layer": lambda impl: rnn_torch.GRU(3, 4, **STACKED, impl=impl),
    "lstm layer": lambda impl: rnn_torch.LSTM(3, 4, **STACKED, impl=impl),
}
CLASSIFIERS = {
    "classifier": lambda impl: ElmanClassifier(9, 4, impl=impl),
    "embedded": lambda impl: ElmanClassifier(9, 4, embedding_dim=3, impl=impl),
    "max": lambda impl: ElmanClassifier(9, 4, impl=impl, pool="max"),
    "gru": lambda impl: rnn_torch.GRUClassifier(9, 4, impl=impl),
    "lstm": lambda impl: rnn_torch.LSTMClassifier(9, 4, embedding_dim=3, impl=impl, pool="max"),
}
KINDS = LAYERS | CLASSIFIERS
KINDS["softmax"] = lambda impl: rnn_torch.SoftmaxClassifier(9, 3, impl=impl)
KINDS["window"] = lambda impl: rnn_torch.WindowTagger(9, 2, 4, 3, radius=1, impl=impl)
KINDS["two-way"] = lambda impl: rnn_torch.RecurrentTagger(9, 2, 4, 3, impl=impl)
recurrent = pytest.mark.parametrize("kind", [*LAYERS, *CLASSIFIERS, "two-way"])
every_kind = pytest.mark.parametrize("kind", KINDS)


class Host(torch.nn.Module):
    """Someone's model around one of ours: (B, T, …) and lengths in, one tensor out."""

    def __init__(self, kind, impl="auto"):
        super().__init__()
        torch.manual_seed(0)
        self.kind, self.net = kind, KINDS[kind](impl)

    def forward(self, x, lengths):
        if self.kind not in LAYERS:
            return self.net(x, lengths)
        output, state = self.net(x, lengths=lengths)
        last = [part.transpose(0, 1).flatten(1) for part in parts(state)]
        return torch.cat([output.flatten(1), *last], dim=1)

    def batch(self, B=3, T=7):
        dtype = next(self.parameters()).dtype
        x = torch.randn(B, T, 3, dtype=dtype) if self.kind in LAYERS else torch.randint(9, (B, T))
        return x, torch.tensor([T, 0, 1, T - 1, 2][:B])


def results(host, batch, call=None):
    y = host(*batch) if call is None else call(*batch)
    grads = torch.autograd.grad(y.sin().sum(), list(host.parameters()))
    return dict(enumerate([y.detach(), *grads]))


def assert_as_plain(host, batch, call=None, tolerance=1e-5):
    assert_close(results(host, batch, call), results(Host(host.kind, "autograd"), batch), tolerance)


@pytest.mark.grid(1)
@pytest.mark.parametrize(
    ("kind", "backend"),
    [(kind, "aot_eager") for kind in [*LAYERS, "classifier", "gru"]]
    + [("lstm layer", "inductor"), ("classifier", "inductor")],
)
def test_compile_whole_and_once_for_all_lengths(kind, backend, both_routes):
    torch.compiler.reset()
    host = Host(kind)
    compiled = torch.compile(host, fullgraph=True, dynamic=True, backend=backend)
    assert_as_plain(host, host.batch(5, 7), compiled)
    with torch.compiler.set_stance("fail_on_recompile"):
        for B, T in (5, 11), (3, 40), (2, 2):
            assert_as_plain(host, host.batch(B, T), compiled)
        if both_routes == "cpu":  # a GPU would have to wait while they are looked at
            with pytest.raises(ValueError, match="lengths must be"):
                compiled(host.batch(3, 6)[0], torch.tensor([7, 1, 1]))


@pytest.mark.parametrize("full", [False, True])
def test_opcheck(full, both_routes):
    def tensor(*shape):
        return torch.randn(shape, requires_grad=True)

    layer = Layer(tensor(5, 2, 4), tensor(4, 4))
    if full:
        weights = tensor(16, 4), tensor(16, 3), tensor(16), tensor(16), None
        start, lengths = (tensor(1, 2, 4), tensor(1, 2, 4)), torch.tensor([5, 0])
        layer = Layer(tensor(5, 2, 3), *weights, *start, lengths, mode="LSTM", reverse=True)
    arguments = True, "auto", *layer
    report = torch.library.opcheck(torch.ops.rnn_torch.recurrence.default, arguments)
    assert set(report.values()) == {"SUCCESS"}


OPEN = ({0: Dim("B"), 1: Dim("T")}, {0: Dim("B")})


@pytest.mark.grid(1)
@recurrent
def test_export_with_open_batch_and_time(kind):
    host = Host(kind)
    program = torch.export.export(host, host.batch(3, 7), dynamic_shapes=OPEN)
    assert "rnn_torch" not in str(program.graph)
    batch = host.batch(4, 5)
    assert_close(results(program.module(), batch), results(host, batch), 1e-5)
    for batch in host.batch(5, 2), host.batch(1, 300):
        assert_close({"y": program.module()(*batch).detach()}, {"y": host(*batch).detach()}, 1e-5)


@pytest.mark.grid(1)
@recurrent
@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.filterwarnings("ignore")
def test_onnx_with_open_batch_and_time(kind, dynamo, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    host, path = Host(kind).eval(), str(tmp_path / "model.onnx")
    axes = {"dynamic_shapes": OPEN} if dynamo else {"dynamic_axes": {"x": [0, 1], "lengths": [0]}}
    torch.onnx.export(
        host, host.batch(3, 7), path, input_names=["x", "lengths"], dynamo=dynamo, **axes
    )
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    session = runtime.InferenceSession(path)
    for x, lengths in host.batch(5, 2), host.batch(1, 300):
        (y,) = session.run(None, {"x": x.numpy(), "lengths": lengths.numpy()})
        assert np.abs(y - host(x, lengths).detach().numpy()).max() < 1e-5


@pytest.mark.grid(6)
@every_kind
def test_gradcheck_and_gradgradcheck(kind, both_routes):
    host = Host(kind).double()
    batch, (names, values) = host.batch(3, 3), zip(*host.named_parameters(), strict=True)

    def call(*weights):
        return func.functional_call(host, dict(zip(names, weights, strict=True)), batch).sin()

    checks = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(call, values, check_forward_ad=True, **checks)
    assert torch.autograd.gradgradcheck(call, values, **checks)


@every_cell
def test_double_backward_with_tied_weights_and_a_packed_input(cell, both_routes):
    def second_order(impl):
        rnn = twins(cell, 4, 4, impl=impl)[1]
        rnn.weight_hh_l0 = rnn.weight_ih_l0
        x = pack_padded_sequence(torch.randn(5, 2, 4) @ rnn.weight_ih_l0[:4], [5, 2])
        loss = rnn(x)[0].data.square().sum()
        (grad,) = torch.autograd.grad(loss, rnn.weight_ih_l0, create_graph=True)
        return {
            "first": grad.detach(),
            "second": torch.autograd.grad(grad.norm(), rnn.weight_ih_l0)[0],
        }

    assert_close(second_order("auto"), second_order("autograd"), 1e-5)


@every_kind
def test_vmap_of_grad_and_jvp(kind):
    host = Host(kind).double()
    (x, lengths), weights = host.batch(), {k: v.detach() for k, v in host.named_parameters()}

    def loss(weights, x, length):
        return func.functional_call(host, weights, (x[None], length[None])).sin().sum()

    each = func.vmap(func.grad(loss), (None, 0, 0))(weights, x, lengths)
    for b in range(3):
        expected = list(results(host, (x[b : b + 1], lengths[b : b + 1])).values())[1:]
        assert_close(
            {k: v[b] for k, v in each.items()}, dict(zip(weights, expected, strict=True)), 1e-10
        )

    direction = {name: torch.randn_like(value) for name, value in weights.items()}
    slope = func.jvp(lambda w: loss(w, x[0], lengths[0]), (weights,), (direction,))[1]
    assert slope.item() == pytest.approx(
        sum((each[k][0] * direction[k]).sum().item() for k in weights)
    )


@every_kind
def test_eval_mode_copies_and_non_contiguous_input(kind, both_routes, monkeypatch):
    # oneDNN, which would stand in for cuDNN, rounds differently with and without gradients.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    host = Host(kind).eval()
    x, lengths = host.batch()
    spread = torch.stack([x, x], dim=-1)[..., 0]
    assert_as_plain(host, (spread, lengths))
    buffer = io.BytesIO()
    torch.save(host, buffer)
    buffer.seek(0)
    for twin in (
        copy.deepcopy(host),
        pickle.loads(pickle.dumps(host)),
        torch.load(buffer, weights_only=False),
    ):
        assert_as_plain(twin, (x, lengths))
    for mode in torch.no_grad, torch.inference_mode:
        expected = host(x, lengths)
        with mode():
            assert torch.equal(host(x, lengths), expected)


@every_kind
def test_two_forwards_retain_graph_and_checkpointing(kind, both_routes):
    host = Host(kind)
    first, second = host.batch(), host.batch()
    loss = host(*first).sin().sum()
    host(*second)
    expected = list(results(Host(kind, "autograd"), first).values())[1:]
    for _ in range(2):
        grads = torch.autograd.grad(loss, list(host.parameters()), retain_graph=True)
        assert_close(dict(enumerate(grads)), dict(enumerate(expected)), 1e-5)
    checkpoint = torch.utils.checkpoint.checkpoint
    assert_as_plain(host, first, lambda *batch: checkpoint(host, *batch, use_reentrant=False))


@every_cell
def test_the_output_may_be_changed_in_place(cell, both_routes):
    theirs, ours = twins(cell, 3, 4, dtype=torch.float64)
    x = torch.randn(3, 7, 3, dtype=torch.float64)

    def grad(rnn):
        return {"W": torch.autograd.grad(rnn(x)[0].relu_().sum(), rnn.weight_hh_l0)[0]}

    assert_close(grad(ours), grad(theirs), 1e-5)


@every_kind
@pytest.mark.parametrize("autocast", [True, False])
def test_bfloat16(kind, autocast, both_routes):
    host = Host(kind)
    x, lengths = host.batch()
    expected = results(host, (x, lengths))
    if not autocast:
        host, x = host.bfloat16(), x.bfloat16() if kind in LAYERS else x
    with torch.autocast("cpu", enabled=autocast):
        found = results(host, (x, lengths))
    assert found[0].dtype == torch.bfloat16 or (
        autocast and kind in ("softmax", "window", "two-way", "gru layer")
    )
    assert_close({k: v.float() for k, v in found.items()}, expected, 0.05)  # 8 bits of mantissa


@every_kind
def test_the_meta_device(kind):
    host = Host(kind)
    x, lengths = host.batch()
    shape = host(x, lengths).shape
    y = host.to("meta")(x.to("meta"), lengths.to("meta"))
    assert y.is_meta and y.shape == shape


@every_cell
def test_nan_in_gives_nan_out(cell, both_routes):
    rnn, x = CELLS[cell][1](3, 20), torch.randn(6, 2, 3)
    x[2, 0, 1] = torch.nan
    output = rnn(x)[0]
    assert (
        output[2:, 0].isnan().all()
        and not output[:2].isnan().any()
        and not output[:, 1].isnan().any()
    )
    output.sum().backward()
    assert rnn.weight_hh_l0.grad.isnan().all()

    net = ElmanClassifier(9, 4)
    net.W_xh.data[5] = torch.nan
    logits = net(torch.tensor([[5, 1], [1, 5]]), [2, 1])
    assert logits.isnan().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_tanh_is_right_at_every_size(dtype):
    rnn = ElmanRNN(1, 1, bias=False, dtype=dtype)
    torch.nn.init.ones_(rnn.weight_ih_l0)
    x = torch.cat([torch.logspace(-30, 30, 20_000), torch.tensor([torch.inf])]).to(dtype)
    x = torch.cat([x, -x])
    found, expected = rnn(x[None, :, None])[0].flatten().double(), x.double().tanh()
    assert (found / expected - 1).abs().max() < 3 * torch.finfo(dtype).eps


@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("size", [1e-3, 30, 1e4, 1e30])
def test_gates_are_right_when_saturated(cell, size):
    theirs, ours = twins(cell, 1, 40)
    x = size * torch.randn(6, 50, 1)
    assert_close({"y": ours(x)[0].detach()}, {"y": theirs.double()(x.double())[0].detach()}, 1e-5)


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="torch 2.16 has dropped it")
@pytest.mark.filterwarnings("error::torch.jit.TracerWarning:torch.jit._trace")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("training", [False, True])
@every_cell
def test_a_trace_passes_its_own_check_and_takes_other_lengths(cell, training):
    rnn = CELLS[cell][1](4, 6).train(training)
    traced, longer = torch.jit.trace(rnn, torch.randn(5, 2, 4)), torch.randn(9, 2, 4)
    assert_close({"y": traced(longer)[0].detach()}, {"y": rnn(longer)[0].detach()}, 1e-5)


@every_cell
def test_a_batch_first_input_may_be_changed_in_place(cell, both_routes):
    def grad(rnn):
        x = torch.linspace(-1, 1, 40).view(2, 5, 4)
        x += rnn(x)[0]
        return {"W": torch.autograd.grad(x.square().sum(), rnn.weight_ih_l0)[0]}

    theirs, ours = twins(cell, 4, 4, batch_first=True)
    assert_close(grad(ours), grad(theirs), 1e-5)


def test_a_subclass_with_its_own_forward_is_differentiated_twice():
    class Squashed(ElmanClassifier):
        def forward(self, tokens):
            return super().forward(tokens, [3, 1]).sin()

    def second_order(impl):
        torch.manual_seed(0)
        net = Squashed(9, 4, impl=impl)
        y = net(torch.tensor([[1, 2, 3], [4, 0, 0]]))
        (grad,) = torch.autograd.grad(y.sum(), net.W_hh, create_graph=True)
        return {"second": torch.autograd.grad(grad.norm(), net.W_hh)[0]}

    assert_close(second_order("auto"), second_order("autograd"), 1e-5)
