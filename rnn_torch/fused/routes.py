"""Picks what runs a recurrent layer: the CPU kernel, a GPU kernel, a scan, or the plain loop."""

from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import cpu, gpu, host, internals, operator
from rnn_torch.fused.builtin import builtin
from rnn_torch.fused.layer import Layer, Outputs, one_step, step_by_step, through
from rnn_torch.kernels.cpu.recurrence import FEW_WORDS, MAX_HIDDEN
from rnn_torch.modules.cells import State

MAX_FULL_LSTM = 320  # hidden units
_HALVES = (torch.bfloat16, torch.float16)


def fits_cpu(impl: str, hidden_size: int) -> bool:
    return impl == "fused" or hidden_size <= MAX_HIDDEN


def _kernel_is_faster(layer: Layer) -> bool:
    """torch's LSTM runs on oneDNN, which also works through padding, and is slow to start."""
    x, hidden_size = layer.x, layer.W_hh.shape[1]
    if hidden_size > MAX_HIDDEN or hidden_size <= MAX_FULL_LSTM or layer.mode != "LSTM":
        return hidden_size <= MAX_HIDDEN
    is_full = layer.lengths is None and layer.batch_sizes is None
    return not (is_full and x.dtype == torch.float32 and x.shape[0] * x.shape[1] > FEW_WORDS)


def run(layer: Layer, impl: str) -> Outputs:
    """Every route computes what `step_by_step` does."""
    if impl == "autograd":
        return through(step_by_step, layer)
    x, has_kernel = layer.x, layer.W_hr is None
    mixed = x.dtype in _HALVES or internals.any_autocast()
    if mixed and (dtype := _low_precision(x)) is not None:
        return _in_float32(layer, impl, dtype)
    if has_kernel and (impl == "fused" or _kernel_is_faster(layer)) and host.on_kernels(x):
        return cpu.run(layer)
    if internals.exporting():
        return through(_scan, layer)
    if torch.jit.is_tracing():  # a trace would unroll a Python loop at this one length
        return through(builtin, layer)
    if internals.transformed():
        return through(step_by_step, layer)
    if torch.compiler.is_compiling() and layer.batch_sizes is None:
        return operator.run(layer)
    return through(step_by_step if torch.compiler.is_compiling() else gpu.loop(impl, layer), layer)


def _low_precision(x: Tensor) -> torch.dtype | None:
    if x.is_meta or x.dtype == torch.float64:
        return None
    if torch.is_autocast_enabled(x.device.type):
        return torch.get_autocast_dtype(x.device.type)
    return x.dtype if x.dtype in _HALVES else None


def _in_float32(layer: Layer, impl: str, dtype: torch.dtype) -> Outputs:
    """Rounding every state to 8 bits would wipe out a long memory, so only the results are."""
    widened: list[Any] = [
        field.float() if isinstance(field, Tensor) and field.is_floating_point() else field
        for field in layer
    ]
    with torch.autocast(layer.x.device.type, enabled=False):
        return tuple(output.to(dtype) for output in run(Layer(*widened), impl))


def _scan(layer: Layer) -> Outputs:
    """The plain step inside torch's scan operator, which exports with the length left open."""
    from_x = layer.from_x()

    def step(state: State, now: tuple[Tensor, Tensor]) -> tuple[State, Tensor]:
        state = one_step(layer, now[0], state, now[1])
        return state, state[0].clone()

    # In torch 2.11, scan passes no gradient back through time unless its start needs one.
    nothing = 0 * (from_x[0, :, :1].tanh() + layer.W_hh[0, 0])
    start = tuple((part[0] + nothing).contiguous() for part in layer.start)
    steps = torch.arange(from_x.shape[0], device=from_x.device)
    last, states = internals.scan(step, start, (from_x, steps))
    return states, *(part[None] for part in last)
