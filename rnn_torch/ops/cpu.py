"""A layer's CPU kernel as an autograd operation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor

from manual.words import Array
from rnn_torch.kernels.table import kernels_on
from rnn_torch.ops import host
from rnn_torch.ops.layer import TENSORS, Layer, Outputs

if TYPE_CHECKING:
    from rnn_torch.kernels.cpu.layer import LayerKernel
    from rnn_torch.kernels.cpu.layout import Layout
    from rnn_torch.kernels.cpu.one_step import OneStep

Gradients = tuple[Tensor | None, ...]


def kernel_of(layer: Layer) -> LayerKernel:
    return cast("LayerKernel", kernels_on("cpu")[layer.mode])


def run(layer: Layer) -> Outputs:
    if not torch.is_grad_enabled():
        return forward(layer, layout_of(layer))
    x = layer.x
    if not x.is_contiguous():
        # nn.RNN keeps a copy of such an input, so the caller may go on to change it in place.
        layer = layer._replace(x=x.clone(memory_format=torch.contiguous_format))
    return Recurrence.apply(*layer)


@functools.lru_cache(64)
def _step_for(
    mode: str, dtype: torch.dtype, of_x: torch.Size, H: int
) -> tuple[OneStep, list[tuple[int, ...]]] | None:
    kernel = cast("LayerKernel | None", kernels_on("cpu").get(mode))
    if kernel is None or dtype not in host.FLOATS:
        return None
    step = kernel.one_step(host.FLOATS[dtype], of_x[1], of_x[2], H)
    return (step, step.shapes()) if step else None


def one_step(mode: str, H: int, tensors: Sequence[Tensor]) -> list[Tensor] | None:
    """h_n, any c_n and the output; or None, unless each tensor is just as the kernel takes it."""
    x = tensors[0]
    dtype = x.dtype
    found = _step_for(mode, dtype, x.shape, H)
    if found is None or [tensor.shape for tensor in tensors] != found[1]:
        return None
    addresses = []
    for tensor in tensors:
        is_ordinary = type(tensor) in host.ORDINARY and tensor.is_cpu
        if not (is_ordinary and tensor.dtype is dtype and tensor.is_contiguous()):
            return None
        addresses.append(tensor.data_ptr())
    if 0 in addresses:  # its memory has been freed
        return None
    h = tensors[5]
    results = [torch.empty_like(h), *map(torch.empty_like, tensors[5:])]
    found[0].run((*addresses, *map(Tensor.data_ptr, results)))
    return results


def layout_of(layer: Layer) -> Layout:
    steps, batch, _ = layer.x.shape
    lengths = None if layer.lengths is None else layer.lengths.numpy(force=True)
    batch_sizes = None if layer.batch_sizes is None else layer.batch_sizes.numpy()
    places = kernel_of(layer).layout(batch, steps, lengths, batch_sizes)
    return places.reversed() if layer.reverse else places


def forward(layer: Layer, places: Layout, kept: Array | None = None) -> Outputs:
    """Results are made as arrays, which is quicker, and large ones in memory that is reused."""
    floats, (first, second, _) = host.as_rows(*layer.floats), layer.x.shape
    states, h_n, c_n = kernel_of(layer).forward(floats, places, host.team(), kept)
    states = states.reshape(first, second, states.shape[1])
    outputs = torch.from_numpy(states), torch.from_numpy(h_n[None])
    return outputs if c_n is None else (*outputs, torch.from_numpy(c_n[None]))


def backward(
    layer: Layer, places: Layout, kept: Tensor, upstream: Gradients, of_x: bool
) -> Gradients:
    """One gradient for each of the layer's tensors."""
    floats = host.as_rows(layer.x, layer.W_hh, layer.W_xh, kept, *upstream)
    wanted = [of_x, *[tensor is not None for tensor in layer.floats[1:]]]
    grads = kernel_of(layer).backward(floats, places, host.team(), wanted)
    tensors = [
        None if grad is None else torch.from_numpy(grad.reshape(tensor.shape))
        for grad, tensor in zip(grads, layer.floats, strict=True)
    ]
    return *tensors, None, None  # lengths and batch_sizes have none


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *fields: Any) -> Outputs:
        layer = Layer(*fields)
        places, dtype = layout_of(layer), host.FLOATS[layer.x.dtype]
        kept = kernel_of(layer).room_to_keep(layer.W_hh.shape[1], dtype, places)
        ctx.flags, ctx.places = fields[TENSORS:], places
        ctx.save_for_backward(torch.from_numpy(kept), *fields[:TENSORS])
        ctx.set_materialize_grads(False)
        return forward(layer, places, kept)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> Gradients:
        kept, *tensors = ctx.saved_tensors
        if host.needs_plain(*upstream):
            return host.plain_layer_gradients(tensors, ctx.flags, upstream)
        layer = Layer(*tensors, *ctx.flags)
        grads = backward(layer, ctx.places, kept, upstream, ctx.needs_input_grad[0])
        return *grads, *(None for _ in ctx.flags)
