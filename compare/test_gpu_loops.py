"""The two CUDA loops against the plain one. Without a GPU, Triton runs in its interpreter."""

import os
import subprocess
import sys

import pytest
import torch

from compare.layers import outcome, twins
from rnn_torch.fused import gpu
from rnn_torch.fused.layer import Layer, step_by_step, through
from rnn_torch.teaching.measure import TOLERANCE, assert_close

pytest.importorskip("triton")
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def check(operation, device, dtype, H, lengths, relu, reverse):
    torch.manual_seed(0)
    T, B = max([*(lengths or [5]), 1]), len(lengths or [5, 5])
    tensors = {"x": torch.randn(T, B, H), "W_hh": torch.randn(H, H) * 0.5 / H**0.5}
    tensors["h_0"] = torch.randn(B, H)

    def run(loop, place):
        inputs = {
            k: v.to(place, getattr(torch, dtype)).requires_grad_() for k, v in tensors.items()
        }
        counts = lengths and torch.tensor(lengths)
        layer = Layer(
            **inputs, lengths=counts, mode="RNN_RELU" if relu else "RNN_TANH", reverse=reverse
        )
        second = through(loop, layer)[1].square().sum()
        (dx,) = torch.autograd.grad(second, inputs["x"], create_graph=True)
        (ddW,) = torch.autograd.grad(dx.square().sum(), inputs["W_hh"])
        return outcome(lambda: through(loop, layer), inputs) | {"second order": ddW.cpu()}

    found = run(operation.apply, device)
    assert_close(found, run(step_by_step, "cpu"), TOLERANCE[dtype])


shapes = pytest.mark.parametrize(
    ("dtype", "H", "lengths", "relu", "reverse"),
    [
        ("float64", 1, [1], False, False),
        ("float64", 7, [3, 0, 6, 2], False, True),
        ("float64", 50, [2, 3], True, False),
        ("float32", 64, None, False, False),
        ("float32", 100, [0, 0], False, False),
        ("float32", 128, [4, 1], True, True),
        ("float32", 16, [500, 3], False, False),
    ],
)


@shapes
def test_the_cudnn_wrapper_on_torchs_cpu_rnn(dtype, H, lengths, relu, reverse, monkeypatch):
    monkeypatch.setattr(gpu, "MAX_CUDNN_STEPS", 4)
    before = torch.backends.cudnn.rnn.fp32_precision
    check(gpu.CuDNN, "cpu", dtype, H, lengths, relu, reverse)
    assert torch.backends.cudnn.rnn.fp32_precision == before


def test_triton_in_its_interpreter():
    """Triton reads its variable on import, so the comparison runs in a process of its own."""
    script = (
        "from compare import test_gpu_loops as t\n"
        "for shape in t.shapes.args[1]: t.check(t.gpu.Triton, 'cpu', *shape)"
    )
    root = os.path.dirname(os.path.dirname(__file__))
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=root, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.skipif(INTERPRETED, reason="the interpreter compiles nothing")
@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("name", ["forward_kernel", "backward_kernel"])
@pytest.mark.parametrize("H", [50, gpu.MAX_TRITON_HIDDEN])
def test_triton_compiles(capability, name, H, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget

    from rnn_torch.kernels import triton_recurrence

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, constants = getattr(triton_recurrence, name), triton_recurrence.settings("RNN_TANH", H)
    options = {"num_warps": constants.pop("num_warps")}
    signature = dict.fromkeys(kernel.arg_names, "*fp32") | {"lengths": "*i64", "B": "i32"}
    source = triton.compiler.ASTSource(
        kernel, signature | dict.fromkeys(constants, "constexpr"), constants
    )
    compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
    assert f"sm_{capability}" in compiled.asm["ptx"] and compiled.asm["cubin"]
    assert "tf32" not in compiled.asm["ptx"]


@pytest.mark.gpu
@shapes
@pytest.mark.parametrize("operation", [gpu.CuDNN, gpu.Triton])
def test_on_cuda(operation, dtype, H, lengths, relu, reverse):
    check(operation, "cuda", dtype, H, lengths, relu, reverse)


@pytest.mark.gpu
@pytest.mark.parametrize("impl", ["auto", "fused"])
def test_float32_keeps_a_small_change_to_the_identity(impl):
    """TF32 would round 1 + 1e-4 to 1."""
    rnn = twins(64, 64, bias=False, impl=impl)[1].cuda()
    with torch.no_grad():
        rnn.weight_hh_l0.copy_(torch.eye(64) * (1 + 1e-4))
        h_n = rnn(torch.zeros(1000, 32, 64).cuda(), torch.full((1, 32, 64), 1e-3).cuda())[1]
    assert h_n.mean().item() == pytest.approx(1e-3 * (1 + 1e-4) ** 1000, rel=5e-3)
