"""The two CUDA loops against the plain one. Without a GPU, Triton runs in its interpreter."""

import os
import subprocess
import sys

import pytest
import torch

from compare.layers import as_state, outcome, twins
from rnn_torch import ElmanClassifier
from rnn_torch.cells import CELLS
from rnn_torch.ops import builtin, cudnn, dispatch, gpu
from rnn_torch.ops.layer import Layer, step_by_step, through
from rnn_torch.teaching.measure import TOLERANCE, assert_close

pytest.importorskip("triton")
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def check(loop, device, mode, dtype, H, lengths, reverse):
    torch.manual_seed(0)
    T, B, cell = max([*(lengths or [5]), 1]), len(lengths or [5, 5]), CELLS[mode]
    Z = cell.gates * H
    tensors = {"x": torch.randn(T, B, Z), "W_hh": torch.randn(Z, H) * 0.5 / H**0.5}
    if reverse:  # the others take x as projected
        tensors |= {
            "W_xh": torch.randn(Z, Z) / Z**0.5,
            "b_xh": torch.randn(Z),
            "b_hh": torch.randn(Z),
        }
    tensors |= {name: torch.randn(1, B, H) for name in ["h_0", "c_0"][: cell.carried]}

    def run(loop, place):
        inputs = {
            k: v.to(place, getattr(torch, dtype)).requires_grad_() for k, v in tensors.items()
        }
        counts = lengths and torch.tensor(lengths)
        layer = Layer(**inputs, lengths=counts, mode=mode, reverse=reverse, full_precision=True)

        def call():
            states, *last = through(loop, layer)
            return states, as_state(last)

        second = through(loop, layer)[1].square().sum()
        (dx,) = torch.autograd.grad(second, inputs["x"], create_graph=True)
        (ddW,) = torch.autograd.grad(dx.square().sum(), inputs["W_hh"])
        return outcome(call, inputs) | {"second order": ddW.cpu()}

    assert_close(run(loop, device), run(step_by_step, "cpu"), TOLERANCE[dtype])


SHAPES = [
    ("RNN_TANH", "float64", 1, [1], False),
    ("RNN_TANH", "float64", 7, [3, 0, 6, 2], True),
    ("RNN_RELU", "float64", 50, [2, 3], False),
    ("RNN_TANH", "float32", 64, None, False),
    ("RNN_TANH", "float32", 100, [0, 0], False),
    ("RNN_RELU", "float32", 128, [4, 1], True),
    ("RNN_TANH", "float32", 16, [500, 3], False),  # too long for the interpreter
]
GATED = [(mode, *shape[1:]) for mode in ("GRU", "LSTM") for shape in SHAPES]


@pytest.mark.parametrize("shape", SHAPES + GATED, ids=str)
def test_the_cudnn_wrapper_on_torchs_cpu_rnn(shape, monkeypatch):
    monkeypatch.setattr(builtin, "MAX_CUDNN_STEPS", 4)
    before = torch.backends.cudnn.rnn.fp32_precision
    check(cudnn.cudnn, "cpu", *shape)
    assert torch.backends.cudnn.rnn.fp32_precision == before


def check_compiled(device, patch):
    """A compiled layer launches the kernel once each way, in each direction."""
    from rnn_torch.kernels.gpu import recurrence

    ours = twins("tanh", 3, 5, bidirectional=True, impl="fused")[1].to(device)
    x, lengths = torch.randn(4, 3, 3, device=device), torch.tensor([4, 0, 2])
    launch, launched = recurrence.ElmanKernel._launch, []

    def spy(self, kernel, *tensors):
        launched.append(kernel)
        launch(self, kernel, *tensors)

    def results(rnn):
        return outcome(lambda: rnn(x, lengths=lengths), dict(ours.named_parameters()))

    expected = results(ours)
    patch.setattr(dispatch, "device_of", lambda _: "cuda")
    patch.setattr(recurrence.ElmanKernel, "_launch", spy)
    found = results(torch.compile(ours, fullgraph=True, backend="aot_eager"))
    assert_close(found, expected, TOLERANCE["float32"])
    assert launched == [recurrence.forward_kernel] * 2 + [recurrence.backward_kernel] * 2


def test_triton_in_its_interpreter():
    """Triton reads its variable on import, so the comparison runs in a process of its own."""
    script = (
        "from compare import test_gpu_loops as t\n"
        "for shape in t.SHAPES[:-1]: t.check(t.gpu.triton, 'cpu', *shape)\n"
        "t.check_compiled('cpu', t.pytest.MonkeyPatch())"
    )
    root = os.path.dirname(os.path.dirname(__file__))
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=root, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.grid(2)
@pytest.mark.skipif(INTERPRETED, reason="the interpreter compiles nothing")
@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("name", ["forward_kernel", "backward_kernel"])
@pytest.mark.parametrize("H", [50, 128])
def test_triton_compiles(capability, name, H, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget

    from rnn_torch.kernels.gpu import recurrence

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, constants = getattr(recurrence, name), recurrence.ElmanKernel(relu=False).settings(H)
    options = {"num_warps": constants.pop("num_warps"), "enable_fp_fusion": True}
    signature = dict.fromkeys(kernel.arg_names, "*fp32") | {"lengths": "*i64", "B": "i32"}
    source = triton.compiler.ASTSource(
        kernel, signature | dict.fromkeys(constants, "constexpr"), constants
    )
    compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
    assert f"sm_{capability}" in compiled.asm["ptx"] and compiled.asm["cubin"]
    assert "tf32" not in compiled.asm["ptx"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"W_hh": torch.ones(4, 4, dtype=torch.float64)}, "W_hh must be torch.float32"),
        ({"W_hh": torch.ones(4, 4, device="meta")}, "W_hh must be .* on cpu"),
        ({"W_hh": torch.ones(5, 5)}, r"W_hh must be torch.float32 \(4, 4\)"),
        ({"h_0": torch.ones(1, 3, 4)}, "h_0 must be"),
        ({"lengths": torch.ones(2, dtype=torch.int32)}, "lengths must be torch.int64"),
        ({"lengths": torch.ones(3, dtype=torch.int64)}, r"lengths must be torch.int64 \(2,\)"),
        ({"x": torch.ones(5, 2, 4).half(), "h_0": torch.ones(1, 2, 4).half()}, "not torch.float16"),
    ],
)
def test_the_launcher_refuses_what_the_kernel_would_misread(fault, message):
    layer = Layer(torch.ones(5, 2, 4), torch.ones(4, 4), h_0=torch.ones(1, 2, 4))
    with pytest.raises(RuntimeError, match=message):
        gpu.triton(layer._replace(**fault))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", SHAPES + GATED, ids=str)
def test_on_cuda(shape):
    check(cudnn.cudnn, "cuda", *shape)
    if shape in SHAPES:
        check(gpu.triton, "cuda", *shape)


@pytest.mark.gpu
def test_compiled_on_cuda(monkeypatch):
    check_compiled("cuda", monkeypatch)


@pytest.mark.gpu
@pytest.mark.parametrize("impl", ["auto", "fused"])
def test_a_classifier_keeps_a_small_change_to_the_identity(impl):
    """TF32 would round 1 + 1e-4 to 1."""
    net = ElmanClassifier(2, 64, impl=impl).cuda().requires_grad_(False)
    for parameter in net.parameters():
        parameter.zero_()
    net.W_xh[1], net.W_hy[0] = 1e-3, 1
    net.W_hh.copy_(torch.eye(64) * (1 + 1e-4))
    tokens = torch.zeros(32, 1001, dtype=torch.int64, device="cuda")
    tokens[:, 0] = 1
    logits = net(tokens, [1001] * 32)
    assert logits.mean().item() == pytest.approx(1e-3 * (1 + 1e-4) ** 1000, rel=5e-3)
