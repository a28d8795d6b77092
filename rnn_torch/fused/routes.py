"""Picks what runs a recurrent layer: the CPU kernel, a GPU kernel, a scan, or the plain loop."""

import functools
from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import cpu, gpu, host
from rnn_torch.fused.layer import Layer, Loop, through

# Above this the weights outgrow a core's cache, and torch's products over all cores do as well.
MAX_CPU_HIDDEN = 512
_HALVES = (torch.bfloat16, torch.float16)


def fits_cpu(impl: str, hidden_size: int) -> bool:
    return impl == "fused" or hidden_size <= MAX_CPU_HIDDEN


def run(plain: Loop, layer: Layer, impl: str) -> tuple[Tensor, Tensor]:
    """The layer's states and last state. Every route computes what `plain` does."""
    x = layer.x
    mixed = x.dtype in _HALVES or torch._C._is_any_autocast_enabled()
    if mixed and (dtype := _low_precision(x)) is not None:
        return _in_float32(plain, layer, impl, dtype)
    fits = fits_cpu(impl, layer.W_hh.shape[0])
    if fits and host.on_kernels(impl, x):
        return (
            cpu.Recurrence.apply(plain, *layer) if torch.is_grad_enabled() else cpu.forward(layer)
        )
    if torch.compiler._is_exporting_flag:  # in torch 2.11, is_exporting() also holds for compile
        return through(functools.partial(_scan, plain), layer)
    if torch.jit.is_tracing():  # a trace would unroll a Python loop at this one length
        return through(gpu.builtin, layer)
    if impl == "autograd" or host.transformed() or x.is_meta:
        return through(plain, layer)
    if x.is_cpu and torch.compiler.is_compiling():
        return torch.ops.rnn_torch.recurrence(*layer)
    return through(gpu.loop(plain, impl, x, layer.W_hh.shape[0]), layer)


def _low_precision(x: Tensor) -> torch.dtype | None:
    device = x.device.type
    if not x.is_meta and torch.is_autocast_enabled(device) and x.dtype != torch.float64:
        return torch.get_autocast_dtype(device)
    return x.dtype if x.dtype in _HALVES and not x.is_meta else None


def _in_float32(plain: Loop, layer: Layer, impl: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Rounding every state to 8 bits would wipe out a long memory, so only the results are."""
    widened: list[Any] = [None if tensor is None else tensor.float() for tensor in layer[:6]]
    with torch.autocast(layer.x.device.type, enabled=False):
        states, h_n = run(plain, Layer._make([*widened, *layer[6:]]), impl)
    return states.to(dtype), h_n.to(dtype)


def _scan(
    plain: Loop, z: Tensor, W_hh: Tensor, h_0: Tensor, lengths: Tensor | None, relu: bool
) -> tuple[Tensor, Tensor]:
    """The plain step inside torch's scan operator, which exports with the length left open."""
    from torch._higher_order_ops.scan import scan

    def step(h: Tensor, now: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        z_t, t = now
        h = plain(z_t[None], W_hh, h, None if lengths is None else lengths - t, relu)[1]
        return h, h.clone()

    # In torch 2.11, scan passes no gradient back through time unless its start needs one.
    start = (h_0 + 0 * (z[0].tanh() + W_hh[0])).contiguous()
    h_n, states = scan(step, start, (z, torch.arange(z.shape[0], device=z.device)))
    return states, h_n
