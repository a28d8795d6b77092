"""The Elman cell's Triton kernel as an autograd operation."""

from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor

from rnn_torch.kernels.table import kernels_on
from rnn_torch.ops import host
from rnn_torch.ops.layer import TENSORS, Layer, Outputs

if TYPE_CHECKING:
    from rnn_torch.kernels.gpu.recurrence import ElmanKernel


def triton(layer: Layer) -> Outputs:
    return Triton.apply(None, *_projected(layer))


def keeping(kept: Tensor, layer: Layer) -> Outputs:
    """The forward pass, which leaves its states (T + 1, B, H) in `kept`."""
    h, h_n = _launch(_projected(layer))
    kept.copy_(h)
    return h[1:], h_n[None]


def recalling(kept: Tensor, layer: Layer) -> Outputs:
    """Outputs to differentiate, from the states that were kept."""
    return Triton.apply(kept, *_projected(layer))


def _projected(layer: Layer) -> Layer:
    z = layer.from_x() if layer.b_hh is None else layer.from_x() + layer.b_hh
    if layer.lengths is None:
        lengths = torch.full(z.shape[1:2], len(z), device=z.device)
    else:  # in a compiled graph, nothing has checked them
        lengths = layer.lengths.clamp(0, len(z))
    return layer._replace(x=z, W_xh=None, b_xh=None, b_hh=None, lengths=lengths)


def _kernel_of(layer: Layer) -> "ElmanKernel":
    return cast("ElmanKernel", kernels_on("cuda")[layer.mode])


def _launch(layer: Any) -> tuple[Tensor, Tensor]:
    return _kernel_of(layer).forward(layer.x, layer.W_hh.T, layer.h_0[0], layer.lengths)


class Triton(torch.autograd.Function):
    """An Elman layer whose x has been projected."""

    @staticmethod
    def forward(ctx: Any, h: Tensor | None, *fields: Any) -> Outputs:
        layer = Layer(*fields)
        if h is None:
            h, h_n = _launch(layer)
        else:
            h_n = h[layer.lengths, torch.arange(h.shape[1], device=h.device)]
        ctx.flags = fields[TENSORS:]
        ctx.save_for_backward(h, *fields[:TENSORS])
        return h[1:].clone(), h_n[None].clone()

    @staticmethod
    def backward(ctx: Any, dstates: Tensor, dh_n: Tensor) -> tuple[Tensor | None, ...]:
        h, *tensors = ctx.saved_tensors
        if host.needs_plain(dstates, dh_n):
            return None, *host.plain_layer_gradients(tensors, ctx.flags, (dstates, dh_n))
        layer: Any = Layer(*tensors, *ctx.flags)
        dz, dh_0 = _kernel_of(layer).backward(h, layer.W_hh.T, layer.lengths, dstates, dh_n[0])
        grads = {"x": dz, "W_hh": dz.flatten(0, 1).T @ h[:-1].flatten(0, 1), "h_0": dh_0[None]}
        return None, *map(grads.get, Layer._fields)
