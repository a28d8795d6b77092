"""The recurrence as a custom operator, which torch.compile calls whole, whatever the length."""

from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import cpu
from rnn_torch.fused.layer import FLOAT_TENSORS, TENSORS, Layer, Outputs
from rnn_torch.kernels import operands
from rnn_torch.modules.cells import CELLS


def run(layer: Layer) -> Outputs:
    _, *outputs = torch.ops.rnn_torch.recurrence(torch.is_grad_enabled(), *layer)
    return tuple(outputs)


def _room_to_keep(learning: bool, layer: Layer) -> Tensor:
    """Enough for a full batch, since a graph's shapes cannot depend on the lengths."""
    x, cell = layer.x, CELLS[layer.mode].kernel
    words, batch = x.shape[0] * x.shape[1], x.shape[0 if layer.batch_first else 1]
    shape = operands.kept_shape(cell, layer.W_hh.shape[1], x.element_size(), words, batch)
    return (x.new_empty if layer.lengths is None else x.new_zeros)(shape if learning else (0, 0))


def _forward(learning: bool, *fields: Any) -> list[Tensor]:
    layer = Layer(*fields)
    kept = _room_to_keep(learning, layer)
    array = kept.numpy() if learning else None
    return [kept, *cpu.forward(layer, cpu.layout_of(layer), array)]


def _forward_shapes(learning: bool, *fields: Any) -> list[Tensor]:
    layer = Layer(*fields)
    x, H = layer.x, layer.W_hh.shape[1]
    last = [x.new_empty(1, x.shape[0 if layer.batch_first else 1], H) for _ in layer.start]
    return [_room_to_keep(learning, layer), x.new_empty(*x.shape[:2], H), *last]


def _backward(kept: Tensor, upstream: list[Tensor], of_x: bool, *fields: Any) -> cpu.Gradients:
    layer = Layer(*fields)
    return cpu.backward(layer, cpu.layout_of(layer), kept, tuple(upstream), of_x)


def _backward_shapes(
    kept: Tensor, upstream: list[Tensor], of_x: bool, *fields: Any
) -> tuple[Any, ...]:
    wanted = fields[0] if of_x else None, *fields[1:FLOAT_TENSORS], None, None
    return tuple(None if tensor is None else tensor.new_empty(tensor.shape) for tensor in wanted)


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    _, *fields = inputs
    ctx.flags = fields[TENSORS:]
    ctx.mark_non_differentiable(output[0])
    ctx.save_for_backward(output[0], *fields[:TENSORS])


def _differentiate(ctx: Any, upstream: list[Tensor]) -> cpu.Gradients:
    (kept, *tensors), of_x = ctx.saved_tensors, ctx.needs_input_grad[1]
    grads = torch.ops.rnn_torch.recurrence_backward(kept, upstream[1:], of_x, *tensors, *ctx.flags)
    return None, *grads, *(None for _ in ctx.flags)


_FIELDS = (
    "Tensor x, Tensor W_hh, Tensor? W_xh, Tensor? b_xh, Tensor? b_hh, Tensor? W_hr, Tensor? h_0, "
    "Tensor? c_0, Tensor? lengths, Tensor? batch_sizes, str mode, bool reverse, bool batch_first"
)
_library = torch.library.Library("rnn_torch", "DEF")
_library.define(f"recurrence(bool learning, {_FIELDS}) -> Tensor[]")
_library.define(
    f"recurrence_backward(Tensor kept, Tensor[] upstream, bool of_x, {_FIELDS})"
    f" -> ({', '.join(['Tensor?'] * TENSORS)})"
)
_library.impl("recurrence", _forward, "CPU")
_library.impl("recurrence_backward", _backward, "CPU")
torch.library.register_fake("rnn_torch::recurrence", _forward_shapes, lib=_library)
torch.library.register_fake("rnn_torch::recurrence_backward", _backward_shapes, lib=_library)
torch.library.register_autograd(
    "rnn_torch::recurrence", _differentiate, setup_context=_save, lib=_library
)
