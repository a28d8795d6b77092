"""The CPU recurrence as an autograd operation, and as a custom operator for torch.compile."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import host
from rnn_torch.fused.layer import TENSORS, Layer, Loop, through
from rnn_torch.kernels import layout, recurrence


def _layout(layer: Layer) -> layout.Layout:
    first, second = layer.x.shape[:2]
    batch, steps = (first, second) if layer.batch_first else (second, first)
    if layer.lengths is None:
        places = layout.full(batch, steps, layer.batch_first)
    else:
        places = layout.padded(layer.lengths.numpy(force=True), steps, layer.batch_first)
    return places.reversed() if layer.reverse else places


def _outputs(layer: Layer) -> tuple[Tensor, Tensor]:
    x, H = layer.x, layer.W_hh.shape[0]
    first, second, _ = x.shape
    new = x.new_empty if layer.lengths is None else x.new_zeros
    return new((first, second, H)), x.new_empty((first if layer.batch_first else second, H))


def forward(layer: Layer, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The states and the last state. `kept` gets a second copy of the states."""
    states, h_n = _outputs(layer)
    x, W_hh, W_xh, b_xh, b_hh, h_0, out, copy, last = host.matrices(
        layer.W_hh.dtype, *layer[:6], states, kept, h_n
    )
    recurrence.forward(
        x,
        W_xh.T,
        W_hh.T,
        b_xh + b_hh,
        h_0,
        layer.relu,
        _layout(layer),
        out,
        copy,
        last,
        host.team(),
    )
    return states, h_n


def _gradients(layer: Layer, of_x: bool) -> list[Tensor | None]:
    """Room for the gradients of x, W_hh, W_xh, the bias and h_0."""
    wanted = (layer.x if of_x else None, layer.W_hh, layer.W_xh, layer.b_xh, layer.h_0)
    return [
        x if x is None else torch.empty_like(x, memory_format=torch.contiguous_format)
        for x in wanted
    ]


def _backward(
    layer: Layer, states: Tensor, dstates: Tensor | None, dh_n: Tensor | None, of_x: bool
) -> list[Tensor | None]:
    grads = _gradients(layer, of_x)
    if layer.lengths is not None and grads[0] is not None:
        grads[0].zero_()
    x, W_hh, W_xh, h_0, h, dh, dlast, dx, dW_hh, dW_xh, db, dh_0 = host.matrices(
        states.dtype, *layer[:3], layer.h_0, states, dstates, dh_n, *grads
    )
    recurrence.backward(
        x, W_xh.T, W_hh.T, h_0, layer.relu, _layout(layer),
        h, dh, dlast, [dx, dW_xh.T, dW_hh.T, db, dh_0], host.team(),
    )  # fmt: skip
    return grads


def _by_field(grads: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    """A gradient or None for each field of a Layer. The two biases have equal ones."""
    dx, dW_hh, dW_xh, db, dh_0 = grads
    return dx, dW_hh, dW_xh, db, db if db is None else db.clone(), dh_0, None, None, None, None


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plain: Loop, *fields: Any) -> tuple[Tensor, Tensor]:
        # nn.RNN's output may be changed in place, so the backward pass keeps states of its own.
        layer = Layer(*fields)
        states = layer.x.new_empty((*layer.x.shape[:2], layer.W_hh.shape[0]))
        ctx.plain, ctx.flags = plain, fields[TENSORS:]
        ctx.save_for_backward(states, *fields[:TENSORS])
        ctx.set_materialize_grads(False)
        return forward(layer, states)

    @staticmethod
    def backward(ctx: Any, dstates: Tensor | None, dh_n: Tensor | None) -> tuple[Any, ...]:
        states, *tensors = ctx.saved_tensors
        if host.needs_plain(dstates, dh_n):

            def plain(*inputs: Any) -> tuple[Tensor, Tensor]:
                return through(ctx.plain, Layer(*inputs, *ctx.flags))

            return None, *host.plain_gradients(plain, tensors, (dstates, dh_n)), None, None, None
        grads = _backward(
            Layer(*tensors, *ctx.flags), states, dstates, dh_n, ctx.needs_input_grad[1]
        )
        return None, *_by_field(grads)


_FIELDS = (
    "Tensor x, Tensor W_hh, Tensor? W_xh, Tensor? b_xh, Tensor? b_hh, Tensor? h_0, "
    "Tensor? lengths, bool relu, bool reverse, bool batch_first"
)
_library = torch.library.Library("rnn_torch", "DEF")
_library.define(f"recurrence({_FIELDS}) -> (Tensor, Tensor)")
_library.define(
    f"recurrence_backward(Tensor states, Tensor dstates, Tensor dh_n, bool of_x, {_FIELDS})"
    " -> (Tensor?, Tensor, Tensor?, Tensor?, Tensor?)"
)


def _operator(*fields: Any) -> tuple[Tensor, Tensor]:
    layer = Layer(*fields)
    steps = layer.x.shape[int(layer.batch_first)]
    if layer.lengths is not None and ((layer.lengths < 0) | (layer.lengths > steps)).any():
        raise ValueError(f"lengths must be from 0 to {steps}")  # a graph could not check them
    return forward(layer)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.flags = inputs[TENSORS:]
    ctx.save_for_backward(output[0], *inputs[:TENSORS])


def _operator_backward(ctx: Any, dstates: Tensor, dh_n: Tensor) -> tuple[Tensor | None, ...]:
    (states, *tensors), needed = ctx.saved_tensors, ctx.needs_input_grad
    backward = torch.ops.rnn_torch.recurrence_backward
    return _by_field(backward(states, dstates, dh_n, needed[0], *tensors, *ctx.flags))


_library.impl("recurrence", _operator, "CPU")
_library.impl("recurrence_backward", lambda *a: tuple(_backward(Layer(*a[4:]), *a[:4])), "CPU")
torch.library.register_fake("rnn_torch::recurrence", lambda *a: _outputs(Layer(*a)), lib=_library)
torch.library.register_fake(
    "rnn_torch::recurrence_backward",
    lambda *a: tuple(_gradients(Layer(*a[4:]), a[3])),
    lib=_library,
)
torch.library.register_autograd(
    "rnn_torch::recurrence", _operator_backward, setup_context=_save, lib=_library
)
