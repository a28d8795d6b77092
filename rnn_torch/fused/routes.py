"""Picks what runs a recurrent layer: the CPU kernel, a GPU kernel, a scan, or the plain loop."""

from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import cpu, gpu, host, internals
from rnn_torch.fused.layer import Layer, step_by_step, through
from rnn_torch.kernels.recurrence import MAX_HIDDEN
from rnn_torch.modules.cells import Cell

_HALVES = (torch.bfloat16, torch.float16)


def fits_cpu(impl: str, hidden_size: int) -> bool:
    return impl == "fused" or hidden_size <= MAX_HIDDEN


def run(layer: Layer, impl: str) -> tuple[Tensor, Tensor]:
    """The layer's states and last state. Every route computes what `step_by_step` does."""
    if impl == "autograd":
        return through(step_by_step, layer)
    x, hidden_size = layer.x, layer.W_hh.shape[1]
    mixed = x.dtype in _HALVES or internals.any_autocast()
    if mixed and (dtype := _low_precision(x)) is not None:
        return _in_float32(layer, impl, dtype)
    if fits_cpu(impl, hidden_size) and host.on_kernels(x):
        return cpu.run(layer)
    if internals.exporting():
        return through(_scan, layer)
    if torch.jit.is_tracing():  # a trace would unroll a Python loop at this one length
        return through(gpu.builtin, layer)
    if internals.transformed() or x.is_meta:
        return through(step_by_step, layer)
    if x.is_cpu and torch.compiler.is_compiling():
        return torch.ops.rnn_torch.recurrence(*layer)
    return through(gpu.loop(impl, x, hidden_size), layer)


def _low_precision(x: Tensor) -> torch.dtype | None:
    if x.is_meta or x.dtype == torch.float64:
        return None
    if torch.is_autocast_enabled(x.device.type):
        return torch.get_autocast_dtype(x.device.type)
    return x.dtype if x.dtype in _HALVES else None


def _in_float32(layer: Layer, impl: str, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Rounding every state to 8 bits would wipe out a long memory, so only the results are."""
    widened: list[Any] = [
        field.float() if isinstance(field, Tensor) and field.is_floating_point() else field
        for field in layer
    ]
    with torch.autocast(layer.x.device.type, enabled=False):
        states, h_n = run(Layer(*widened), impl)
    return states.to(dtype), h_n.to(dtype)


def _scan(
    cell: Cell, z: Tensor, W_hh: Tensor, h_0: Tensor, lengths: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The plain step inside torch's scan operator, which exports with the length left open."""

    def step(h: Tensor, now: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        z_t, t = now
        h = step_by_step(cell, z_t[None], W_hh, h, None if lengths is None else lengths - t)[1]
        return h, h.clone()

    # In torch 2.11, scan passes no gradient back through time unless its start needs one.
    start = (h_0 + 0 * (z[0].tanh() + W_hh[0])).contiguous()
    h_n, states = internals.scan(step, start, (z, torch.arange(z.shape[0], device=z.device)))
    return states, h_n
