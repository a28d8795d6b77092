"""The one place that picks what runs: a kernel, cuDNN, a form to export, or the plain loop."""

from typing import Any

import torch
from torch import Tensor

from rnn_torch.kernels.interface import ModelKernel
from rnn_torch.kernels.table import kernels_on
from rnn_torch.ops import cpu, cudnn, gpu, host, internals
from rnn_torch.ops.builtin import builtin
from rnn_torch.ops.layer import Layer, Loop, Outputs, scan, step_by_step, through

# torch's LSTM runs on oneDNN, which is slow to start and works through padding. It is the faster on
# full float32 batches, past so many hidden units and so many words.
ONEDNN_HIDDEN, ONEDNN_WORDS = 320, 4
_HALVES = (torch.bfloat16, torch.float16)


def device_of(tensor: Tensor) -> str:
    """Every choice asks here, so that tests can send CPU tensors down any device's route."""
    return "cpu" if tensor.is_cpu else tensor.device.type


def _is_array(tensor: Tensor) -> bool:
    """Whether a CPU kernel can read it as it is."""
    return (
        not host.is_recording()
        and device_of(tensor) == "cpu"
        and tensor.dtype in host.FLOATS
        and type(tensor) in host.ORDINARY
        and not internals.transformed()
    )


def model_kernel(
    name: str, impl: str, last: Tensor, scale: Tensor | None
) -> ModelKernel[object] | None:
    """The kernel for a whole model, if one is to run. `last` is its output layer's matrix."""
    if impl == "autograd" or not _is_array(last) or internals.any_autocast():
        return None
    if scale is not None and scale.requires_grad:  # no kernel differentiates by the scales
        return None
    kernel = kernels_on("cpu").get(name)
    if isinstance(kernel, ModelKernel) and kernel.supports(len(last), impl):
        return kernel
    return None


def may_take_one_step(x: Tensor, impl: str) -> bool:
    """Whether to try `one_step`, the short way for a single step that needs no gradient."""
    if torch.is_grad_enabled() or impl == "autograd" or not _is_array(x):
        return False
    return x.shape[0] == 1 and not internals.any_autocast()


one_step = cpu.one_step


def run_layer(layer: Layer, impl: str) -> Outputs:
    """Every route computes what `step_by_step` does."""
    if impl == "autograd":
        return through(step_by_step, layer)
    x = layer.x
    is_mixed = x.dtype in _HALVES or internals.any_autocast()
    if is_mixed and (dtype := _low_precision(layer)) is not None:
        return _in_float32(layer, impl, dtype)
    if _is_array(x) and has_cpu_kernel(layer, impl):
        return cpu.run(layer)
    if internals.exporting():
        return through(scan, layer)
    if torch.jit.is_tracing():  # a trace would unroll a Python loop at this one length
        return through(builtin, layer)
    if internals.transformed():
        return through(step_by_step, layer)
    if not torch.compiler.is_compiling():
        return through(loop_for(layer, impl), layer)
    if layer.batch_sizes is not None:
        return through(step_by_step, layer)
    _, *outputs = torch.ops.rnn_torch.recurrence(torch.is_grad_enabled(), impl, *layer)
    return tuple(outputs)


def has_cpu_kernel(layer: Layer, impl: str) -> bool:
    x, hidden_size = layer.x, layer.W_hh.shape[1]
    kernel = kernels_on("cpu").get(layer.mode)
    if kernel is None or layer.W_hr is not None or not kernel.supports(hidden_size, impl):
        return False
    if impl == "fused" or layer.mode != "LSTM" or hidden_size <= ONEDNN_HIDDEN:
        return True
    is_full = layer.lengths is None and layer.batch_sizes is None
    return not (is_full and x.dtype == torch.float32 and x.shape[0] * x.shape[1] > ONEDNN_WORDS)


def loop_for(layer: Layer, impl: str) -> Loop:
    """Where no CPU kernel runs."""
    device = device_of(layer.x)
    if device == "cpu":
        return builtin if layer.W_hr is None else step_by_step
    if device == "cuda":
        kernel = kernels_on("cuda").get(layer.mode) if impl == "fused" else None
        fits = kernel and kernel.supports(layer.W_hh.shape[1], impl)
        return gpu.triton if fits else cudnn.cudnn
    if impl == "fused" and device != "meta":
        raise ValueError(f'there is no fused kernel for {device}; use impl="auto"')
    return step_by_step


def _low_precision(layer: Layer) -> torch.dtype | None:
    """The type of the results that torch's own layer would give, if it would round anything."""
    x = layer.x
    if x.is_meta or x.dtype == torch.float64:
        return None
    if not torch.is_autocast_enabled(x.device.type):
        return x.dtype if x.dtype in _HALVES else None
    if layer.mode == "GRU" and x.is_cpu:  # there its state keeps the type that it starts with
        return x.dtype if layer.h_0 is None else layer.h_0.dtype
    return torch.get_autocast_dtype(x.device.type)


def _in_float32(layer: Layer, impl: str, dtype: torch.dtype) -> Outputs:
    """Rounding every state to 8 bits would wipe out a long memory, so only the results are."""
    widened: list[Any] = [
        field.float() if isinstance(field, Tensor) and field.is_floating_point() else field
        for field in layer
    ]
    with torch.autocast(layer.x.device.type, enabled=False):
        return tuple(output.to(dtype) for output in run_layer(Layer(*widened), impl))
