"""The recurrence as a custom operator, which torch.compile calls whole, whatever the length."""

import functools
from typing import Any

import torch
from torch import Tensor

from rnn_torch.cells import CELLS
from rnn_torch.ops import cpu, dispatch, gpu, host, internals
from rnn_torch.ops.layer import TENSORS, Layer, through


def _has_cpu_kernel(layer: Layer) -> bool:
    """At any size, since what is kept for the backward pass must not depend on the lengths."""
    return dispatch.device_of(layer.x) == "cpu" and dispatch.has_cpu_kernel(layer, "fused")


def _room_to_keep(learning: bool, impl: str, layer: Layer) -> Tensor:
    """Enough for a full batch, since a graph's shapes cannot depend on the lengths."""
    x = layer.x
    if learning and dispatch.loop_for(layer, impl) is gpu.triton:
        return x.new_zeros(x.shape[0] + 1, x.shape[1], layer.W_hh.shape[1])
    if not (learning and _has_cpu_kernel(layer)):
        return x.new_empty(0, 0)
    words, batch = x.shape[0] * x.shape[1], x.shape[1]
    shape = cpu.kernel_of(layer).kept_shape(layer.W_hh.shape[1], x.element_size(), words, batch)
    return x.new_empty(shape) if layer.lengths is None else x.new_zeros(shape)


def _own(tensor: Any) -> Any:
    """An operator's results must have the strides that it promised, and share no memory."""
    return None if tensor is None else tensor.clone(memory_format=torch.contiguous_format)


def _forward(learning: bool, impl: str, *fields: Any) -> list[Tensor]:
    layer = Layer(*fields)
    kept = _room_to_keep(learning, impl, layer)
    with torch.no_grad():
        if _has_cpu_kernel(layer):
            room = kept.numpy() if learning else None
            return [kept, *cpu.forward(layer, cpu.layout_of(layer), room)]
        loop = dispatch.loop_for(layer, impl)
        if learning and loop is gpu.triton:
            loop = functools.partial(gpu.keeping, kept)
        return [kept, *map(_own, through(loop, layer))]


def _forward_shapes(learning: bool, impl: str, *fields: Any) -> list[Tensor]:
    layer = Layer(*fields)
    cell = CELLS[layer.mode]
    x, (gate_rows, H) = layer.x, layer.W_hh.shape
    batch, widths = x.shape[1], (H, gate_rows // cell.gates)
    last = [x.new_empty(1, batch, width) for width in widths[: cell.carried]]
    return [_room_to_keep(learning, impl, layer), x.new_empty(*x.shape[:2], H), *last]


def _backward(
    kept: Tensor, upstream: list[Tensor], of_x: bool, impl: str, *fields: Any
) -> cpu.Gradients:
    layer = Layer(*fields)
    if _has_cpu_kernel(layer):
        return cpu.backward(layer, cpu.layout_of(layer), kept, tuple(upstream), of_x)

    # cuDNN's own notes cannot be handed from one operator to another, so it runs again.
    loop = dispatch.loop_for(layer, impl)
    if loop is gpu.triton:
        loop = functools.partial(gpu.recalling, kept)
    with internals.autograd_inside_an_operator(), torch.enable_grad():
        floats: list[Any] = [x if x is None else x.detach().requires_grad_() for x in layer.floats]
        layer = Layer(*floats, *fields[len(floats) :])
        outputs = through(loop, layer)
        with torch.no_grad():
            dx, *others = host.gradients(outputs, [*floats, None, None], upstream)
    return _own(dx) if of_x else None, *map(_own, others)


def _backward_shapes(
    kept: Tensor, upstream: list[Tensor], of_x: bool, impl: str, *fields: Any
) -> tuple[Any, ...]:
    x, *others = Layer(*fields).floats
    wanted = x if of_x else None, *others, None, None
    return tuple(None if tensor is None else tensor.new_empty(tensor.shape) for tensor in wanted)


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    _, ctx.impl, *fields = inputs
    ctx.flags = fields[TENSORS:]
    ctx.mark_non_differentiable(output[0])
    ctx.save_for_backward(output[0], *fields[:TENSORS])


def _differentiate(ctx: Any, upstream: list[Tensor]) -> cpu.Gradients:
    (kept, *tensors), of_x = ctx.saved_tensors, ctx.needs_input_grad[2]
    grads = torch.ops.rnn_torch.recurrence_backward(
        kept, upstream[1:], of_x, ctx.impl, *tensors, *ctx.flags
    )
    return None, None, *grads, *(None for _ in ctx.flags)


_FIELDS = (
    "Tensor x, Tensor W_hh, Tensor? W_xh, Tensor? b_xh, Tensor? b_hh, Tensor? W_hr, Tensor? h_0, "
    "Tensor? c_0, Tensor? lengths, Tensor? batch_sizes, str mode, bool reverse, "
    "bool full_precision"
)
_library = torch.library.Library("rnn_torch", "DEF")
_library.define(f"recurrence(bool learning, str impl, {_FIELDS}) -> Tensor[]")
_library.define(
    f"recurrence_backward(Tensor kept, Tensor[] upstream, bool of_x, str impl, {_FIELDS})"
    f" -> ({', '.join(['Tensor?'] * TENSORS)})"
)
_library.impl("recurrence", _forward, "CompositeExplicitAutograd")
_library.impl("recurrence_backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("rnn_torch::recurrence", _forward_shapes, lib=_library)
torch.library.register_fake("rnn_torch::recurrence_backward", _backward_shapes, lib=_library)
torch.library.register_autograd(
    "rnn_torch::recurrence", _differentiate, setup_context=_save, lib=_library
)
