"""The GPU's loops against the plain one. Without a GPU, Triton runs in its interpreter."""

import functools
import os
import subprocess
import sys

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence

from compare.layers import as_state, every_cell, outcome, twins
from rnn_torch import ElmanClassifier
from rnn_torch.cells import CELLS
from rnn_torch.ops import builtin, cudnn, dispatch, gpu
from rnn_torch.ops.layer import Layer, step_by_step, through
from rnn_torch.teaching.measure import TOLERANCE, assert_close, errors

triton = pytest.importorskip("triton")
from rnn_torch.kernels.gpu import loops, plans  # noqa: E402
from rnn_torch.kernels.gpu.recurrence import LoopKernel  # noqa: E402

H100, SMALL_CARD = plans.Card(132, 232_448), plans.Card(20, 101_376)
by_cudnn = functools.partial(through, cudnn.cudnn)
by_plain_loop = functools.partial(through, step_by_step)


def by_kernel(layer):
    return gpu.run(gpu.plan_of(layer), layer)


def check(run, device, mode, H, lengths, reverse, dtype="float32", second_order=True):
    """Reversed layers have every tensor. The others take x as projected, and start from zeros."""
    torch.manual_seed(0)
    T, B, cell = max([*(lengths or [5]), 1]), len(lengths or [5, 5]), CELLS[mode]
    Z = cell.gates * H
    tensors = {"x": torch.randn(T, B, 9 if reverse else Z), "W_hh": torch.randn(H, Z).T / H**0.5}
    tensors["W_hh"] *= 0.5
    if reverse:
        tensors |= {"W_xh": torch.randn(Z, 9) / 3, "b_xh": torch.randn(Z), "b_hh": torch.randn(Z)}
        tensors |= {name: torch.randn(1, B, H) for name in ["h_0", "c_0"][: cell.carried]}
    for text, length in enumerate(lengths or []):
        tensors["x"][length:, text] = torch.nan

    def results(run, place):
        inputs = {
            k: v.to(place, getattr(torch, dtype)).requires_grad_() for k, v in tensors.items()
        }
        counts = lengths and torch.tensor(lengths)
        layer = Layer(**inputs, lengths=counts, mode=mode, reverse=reverse, full_precision=True)

        def call():
            states, *last = run(layer)
            return states, as_state(last)

        found = outcome(call, inputs)
        with torch.no_grad():
            found["without a gradient"] = run(layer)[0].cpu()
        (of_the_last,) = torch.autograd.grad(run(layer)[1].square().sum(), inputs["W_hh"])
        found["by h_n alone"] = of_the_last.cpu()
        if second_order:
            (dx,) = torch.autograd.grad(run(layer)[1].square().sum(), layer.x, create_graph=True)
            found["second order"] = torch.autograd.grad(dx.square().sum(), layer.W_hh)[0].cpu()
        return found

    assert_close(results(run, device), results(by_plain_loop, "cpu"), TOLERANCE[dtype])


SHAPES = [(1, [1], False), (7, [3, 0, 6, 2], True), (32, None, False), (50, [0, 0], False)]
SHAPES += [(64, [4, 1], True), (16, [500, 3], False)]
MANY = [n % 7 for n in range(300)]  # more teams than a card holds at once
WIDE_SHAPES = [(100, [3, 0, 6, 2], True), (128, None, False), (256, MANY, True)]
every_mode = pytest.mark.parametrize("mode", CELLS)


@pytest.mark.grid(12)
@every_mode
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_cudnn_wrapper_on_torchs_cpu_rnn(mode, shape, monkeypatch):
    monkeypatch.setattr(builtin, "MAX_CUDNN_STEPS", 4)
    before = torch.backends.cudnn.rnn.fp32_precision
    check(by_cudnn, "cpu", mode, *shape, dtype="float64")
    assert torch.backends.cudnn.rnn.fp32_precision == before


def interpreted_checks():
    """The interpreter runs one program after another, so here a team is one program."""
    plans.card_of = lambda device: H100

    def by_teams_of_one(layer):
        alone = gpu.plan_of(layer)
        return gpu.run(alone._replace(texts=16, teams_at_once=1, precision="tf32x3"), layer)

    for mode in CELLS:
        check(by_kernel, "cpu", mode, 7, [3, 0, 4], True)
        check(by_teams_of_one, "cpu", mode, 7, [2, 0, 3] * 6, True, second_order=False)
    check(by_kernel, "cpu", "LSTM", 3, None, False, second_order=False)


def test_triton_in_its_interpreter():
    """Triton reads its variable on import, so the comparison runs in a process of its own."""
    script = "from compare import test_gpu_loops; test_gpu_loops.interpreted_checks()"
    root = os.path.dirname(os.path.dirname(__file__))
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=root, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("loop", [loops.forward, loops.backward], ids=["forward", "backward"])
@pytest.mark.parametrize(("mode", "H", "capability"), [("LSTM", 20, 90), ("GRU", 100, 80)])
def test_triton_compiles_within_the_planned_memory(
    loop, mode, H, capability, tmp_path, monkeypatch
):
    from triton.backends.compiler import GPUTarget

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    plan = plans.plan_for(CELLS[mode].gates, H, False, SMALL_CARD)
    values = LoopKernel(CELLS[mode]).constants(H, plan)
    constants = dict(zip(loop.arg_names[-len(values) :], values, strict=True))
    types = dict.fromkeys(loop.arg_names, "*fp32") | {"lengths": "*i64", "counters": "*i32"}
    types |= dict.fromkeys(["T", "B", "first_team", "reverse"], "i32")
    types |= dict.fromkeys(constants, "constexpr")
    options = {"num_warps": plan.warps, "num_stages": 1, "enable_fp_fusion": True}
    source = triton.compiler.ASTSource(loop, types, constants)
    compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
    assert compiled.metadata.shared <= SMALL_CARD.shared_bytes
    assert ("tf32" in compiled.asm["ptx"]) == (plan.texts > 1)


def test_a_layer_that_does_not_fit_the_card_has_no_plan():
    assert plans.plan_for(4, 512, True, H100).teams_at_once == 4
    assert plans.plan_for(4, 512, False, H100) is None
    assert plans.plan_for(4, 512, True, SMALL_CARD) is None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"W_hh": torch.ones(12, 4, dtype=torch.float64)}, "must be torch.float32"),
        ({"x": torch.ones(5, 2, 11)}, r"x W_xh must be torch.float32 \(5, 2, 12\)"),
        ({"h_0": torch.ones(1, 3, 4)}, "the first state must be"),
        ({"b_hh": torch.ones(12, device="meta")}, "a bias must be .* on cpu"),
        ({"lengths": torch.ones(2, dtype=torch.int32)}, "lengths must be torch.int64"),
    ],
)
def test_the_launcher_refuses_what_a_kernel_would_misread(fault, message):
    layer = Layer(torch.ones(5, 2, 12), torch.ones(12, 4), mode="GRU")._replace(**fault)
    with pytest.raises(RuntimeError, match=message):
        gpu.run(plans.plan_for(3, 4, False, H100), layer)


@pytest.mark.gpu
@pytest.mark.grid(10)
@every_mode
@pytest.mark.parametrize("shape", SHAPES + WIDE_SHAPES, ids=lambda shape: str(shape)[:30])
def test_on_cuda(mode, shape):
    check(by_cudnn, "cuda", mode, *shape, dtype="float64")
    if LoopKernel(CELLS[mode]).plan(shape[0], False, torch.device("cuda", 0)):
        check(by_kernel, "cuda", mode, *shape)


@pytest.mark.gpu
@pytest.mark.parametrize("cell", ["tanh", "gru", "lstm"])
@pytest.mark.parametrize("H", [200, 512])
def test_tf32_rounds_no_worse_than_in_cudnn_and_results_repeat(cell, H):
    theirs, ours = twins(cell, H, H, bidirectional=True, impl="fused")
    x, lengths = torch.randn(60, 37, H), torch.randint(1, 61, (37,))

    def results(rnn, device, dtype):
        rnn.to(device, dtype)
        packed = pack_padded_sequence(x.to(device, dtype), lengths, enforce_sorted=False)
        return outcome(lambda: rnn(packed), dict(rnn.named_parameters()))

    exact = results(theirs, "cpu", torch.float64)
    cudnns = errors(results(theirs, "cuda", torch.float32), exact)
    found = results(ours, "cuda", torch.float32)
    assert_close(found, exact, 2 * max(cudnns.values()))
    for _ in range(5):
        assert_close(results(ours, "cuda", torch.float32), found, 0)


@pytest.mark.gpu
@every_cell
def test_a_compiled_layer_runs_the_kernel_once_each_way(cell, monkeypatch):
    theirs, ours = (rnn.cuda() for rnn in twins(cell, 8, 20))
    compiled, launched = torch.compile(ours, fullgraph=True, backend="aot_eager"), []
    launch = LoopKernel._launch

    def spy(self, loop, *args, **keywords):
        launched.append(loop)
        launch(self, loop, *args, **keywords)

    monkeypatch.setattr(LoopKernel, "_launch", spy)
    for T in 5, 9, 3:
        x = torch.randn(T, 4, 8, device="cuda")
        with torch.backends.cudnn.flags(enabled=False):
            expected = outcome(functools.partial(theirs, x), dict(theirs.named_parameters()))
        found = outcome(functools.partial(compiled, x), dict(ours.named_parameters()))
        assert_close(found, expected, TOLERANCE["float32"])
    assert launched == [loops.forward, loops.backward] * 3


@pytest.mark.gpu
@pytest.mark.parametrize("H", [64, 256])
@pytest.mark.parametrize("by", ["kernel", "cudnn"])
def test_a_classifier_keeps_a_small_change_to_the_identity(H, by, monkeypatch):
    """TF32 would round 1 + 1e-4 to 1."""
    if by == "cudnn":
        monkeypatch.setattr(dispatch, "gpu_plan", lambda *_: None)
    net = ElmanClassifier(2, H, impl="fused").cuda().requires_grad_(False)
    for parameter in net.parameters():
        parameter.zero_()
    net.W_xh[1], net.W_hy[0] = 1e-3, 1
    net.W_hh.copy_(torch.eye(H) * (1 + 1e-4))
    tokens = torch.zeros(32, 1001, dtype=torch.int64, device="cuda")
    tokens[:, 0] = 1
    logits = net(tokens, [1001] * 32)
    assert logits.mean().item() == pytest.approx(1e-3 * (1 + 1e-4) ** 1000, rel=5e-3)
