"""A layer's GPU kernel as an autograd operation. The products outside the loop are torch's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch.kernels.table import kernels_on
from rnn_torch.ops import cudnn, host
from rnn_torch.ops.layer import TENSORS, Layer, Outputs, by_padding

if TYPE_CHECKING:
    from rnn_torch.kernels.gpu.plans import Plan
    from rnn_torch.kernels.gpu.recurrence import Job, LoopKernel

Gradients = tuple[Tensor | None, ...]


def kernel_of(layer: Layer) -> LoopKernel:
    return cast("LoopKernel", kernels_on("cuda")[layer.mode])


def plan_of(layer: Layer) -> Plan | None:
    """None where no kernel can run this layer on this card."""
    x = layer.x
    if x.dtype != torch.float32 or layer.W_hr is not None or layer.mode not in kernels_on("cuda"):
        return None
    tf32 = not layer.full_precision and cudnn.takes_tf32()
    return kernel_of(layer).plan(layer.W_hh.shape[1], tf32, x.device)


def run(plan: Plan, layer: Layer) -> Outputs:
    if layer.batch_sizes is not None:
        return by_padding(lambda padded: run(plan, padded), layer, layer.batch_sizes)
    if not torch.is_grad_enabled():
        return forward(job_of(plan, layer), layer, None)
    if not layer.x.is_contiguous():  # the copy serves both passes
        layer = layer._replace(x=layer.x.contiguous())
    return Recurrence.apply(plan, *layer)


def job_of(plan: Plan, layer: Layer) -> Job:
    from rnn_torch.kernels.gpu.recurrence import Job

    x = layer.x
    lengths = None if layer.lengths is None else layer.lengths.to(x.device)
    return Job(plan, x.shape[0], x.shape[1], layer.W_hh, lengths, layer.reverse)


def room_for_notes(layer: Layer) -> Tensor:
    """Its first H columns will hold the state before each step, and 0 on padding."""
    x, width = layer.x, kernel_of(layer).notes * layer.W_hh.shape[1]
    make = x.new_empty if layer.lengths is None else x.new_zeros
    return make(x.shape[0], x.shape[1], width)


def forward(job: Job, layer: Layer, notes: Tensor | None) -> Outputs:
    z = layer.x if layer.W_xh is None else F.linear(layer.x, layer.W_xh)
    biases, start = (layer.b_xh, layer.b_hh), (layer.h_0, layer.c_0)
    return kernel_of(layer).forward(job, z, biases, start, notes)


def backward(job: Job, layer: Layer, notes: Tensor, upstream: Gradients, of_x: bool) -> Gradients:
    """One gradient for each of the layer's tensors."""
    start = layer.h_0, layer.c_0
    dfrom_x, dfrom_h, dstart = kernel_of(layer).backward(job, notes, upstream, start)
    by_x, by_h = dfrom_x.flatten(0, 1).T, dfrom_h.flatten(0, 1).T  # (gates * H, T * B)
    dW_hh = by_h @ notes.flatten(0, 1)[:, : layer.W_hh.shape[1]]
    dx, dW_xh = dfrom_x if of_x else None, None
    if layer.W_xh is not None:
        dx = dfrom_x @ layer.W_xh if of_x else None
        dW_xh = by_x @ _without_padding(layer.x, job.lengths).flatten(0, 1)
    db_xh = None if layer.b_xh is None else by_x.sum(dim=1)
    db_hh = None if layer.b_hh is None else by_h.sum(dim=1)
    return dx, dW_hh, dW_xh, db_xh, db_hh, None, *dstart, None, None


def _without_padding(x: Tensor, lengths: Tensor | None) -> Tensor:
    """It may hold NaN, which a gradient of 0 would not hide."""
    if lengths is None:
        return x
    is_padding = torch.arange(len(x), device=x.device)[:, None, None] >= lengths[:, None]
    return x.masked_fill(is_padding, 0)


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: Plan, *fields: Any) -> Outputs:
        layer = Layer(*fields)
        job, notes = job_of(plan, layer), room_for_notes(layer)
        ctx.plan, ctx.flags = plan, fields[TENSORS:]
        ctx.save_for_backward(notes, *layer.floats, job.lengths, None)
        ctx.set_materialize_grads(False)
        return forward(job, layer, notes)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> Gradients:
        notes, *tensors = ctx.saved_tensors
        if host.needs_plain(*upstream):
            return None, *host.plain_layer_gradients(tensors, ctx.flags, upstream)
        layer = Layer(*tensors, *ctx.flags)
        grads = backward(job_of(ctx.plan, layer), layer, notes, upstream, ctx.needs_input_grad[1])
        return None, *grads, *(None for _ in ctx.flags)
