"""The CPU recurrence as an autograd operation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rnn_torch.fused import host
from rnn_torch.fused.host import as_rows
from rnn_torch.fused.layer import TENSORS, Layer, Outputs
from rnn_torch.kernels.cpu import bptt, layout, operands, recurrence
from rnn_torch.kernels.cpu.jit import OptionalArray
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.modules.cells import CELLS

Gradients = tuple[Tensor | None, ...]


def run(layer: Layer) -> Outputs:
    if not torch.is_grad_enabled():
        return forward(layer, layout_of(layer))
    x = layer.x
    if not (x.transpose(0, 1) if layer.batch_first else x).is_contiguous():
        # nn.RNN keeps a copy of such an input, so the caller may go on to change it in place.
        layer = layer._replace(x=x.clone(memory_format=torch.contiguous_format))
    return Recurrence.apply(*layer)


def layout_of(layer: Layer) -> layout.Layout:
    first, second, _ = layer.x.shape
    batch, steps = (first, second) if layer.batch_first else (second, first)
    if layer.batch_sizes is not None:
        places = layout.packed(layer.batch_sizes.numpy())
    elif layer.lengths is None:
        places = layout.full(batch, steps, layer.batch_first)
    else:
        places = layout.padded(layer.lengths.numpy(force=True), steps, layer.batch_first)
    return places.reversed() if layer.reverse else places


def forward(layer: Layer, places: layout.Layout, kept: OptionalArray = None) -> Outputs:
    """Results are made as arrays, which is quicker, and large ones in memory that is reused."""
    cell, (first, second, _) = CELLS[layer.mode].kernel, layer.x.shape
    x, W_hh, W_xh, b_xh, b_hh, _, h_0, c_0 = as_rows(*layer.floats)
    B, H = len(places.lengths), W_hh.shape[1]
    states = borrow((places.rows, H), x.dtype)
    if places.words < places.rows:
        states.fill(0)
    h_n = np.empty((B, H), x.dtype)
    c_n = np.empty((B, H), x.dtype) if cell.carried > 1 else None

    weights = operands.Weights(W_xh, W_hh, b_xh, b_hh, True)
    values = operands.Values(x, h_0, c_0, states, h_n, c_n)
    recurrence.forward(cell, weights, places, values, host.team(), kept)
    outputs = torch.from_numpy(states.reshape(first, second, H)), torch.from_numpy(h_n[None])
    return outputs if c_n is None else (*outputs, torch.from_numpy(c_n[None]))


def backward(
    layer: Layer, places: layout.Layout, kept: Tensor, upstream: Gradients, of_x: bool
) -> Gradients:
    x, W_hh, W_xh, records, *doutputs = as_rows(layer.x, layer.W_hh, layer.W_xh, kept, *upstream)
    B, (Z, H) = len(places.lengths), W_hh.shape
    dx, dW_hh = borrow(x.shape, x.dtype) if of_x else None, borrow(W_hh.shape, x.dtype)
    dW_xh = None if W_xh is None else borrow(W_xh.shape, x.dtype)
    db_xh, db_hh = [b if b is None else np.empty((1, Z), x.dtype) for b in (layer.b_xh, layer.b_hh)]
    dh_0, dc_0 = [h if h is None else np.empty((B, H), x.dtype) for h in (layer.h_0, layer.c_0)]
    if dx is not None and places.words < places.rows:
        dx.fill(0)
    bptt.backward(
        cell=CELLS[layer.mode].kernel,
        weights=operands.Weights(W_xh, W_hh, None, None, True),
        layout=places,
        x=x,
        kept=records,
        grads=operands.Values(dx, dh_0, dc_0, *doutputs),
        dweights=operands.Weights(dW_xh, dW_hh, db_xh, db_hh, True),
        team=host.team(),
    )
    tensor = torch.from_numpy
    return (
        None if dx is None else tensor(dx.reshape(layer.x.shape)),
        tensor(dW_hh),
        None if dW_xh is None else tensor(dW_xh),
        None if db_xh is None else tensor(db_xh[0]),
        None if db_hh is None else tensor(db_hh[0]),
        None,  # W_hr
        None if dh_0 is None else tensor(dh_0[None]),
        None if dc_0 is None else tensor(dc_0[None]),
        None,  # lengths
        None,  # batch_sizes
    )


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *fields: Any) -> Outputs:
        layer = Layer(*fields)
        places, dtype = layout_of(layer), host.FLOATS[layer.x.dtype]
        kept = operands.room_to_keep(CELLS[layer.mode].kernel, layer.W_hh.shape[1], dtype, places)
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
        return *grads, None, None, None
