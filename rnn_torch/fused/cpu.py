"""The CPU recurrence as an autograd operation, and as a custom operator for torch.compile."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import host
from rnn_torch.fused.host import as_rows
from rnn_torch.fused.layer import TENSORS, Layer, step_by_step, through
from rnn_torch.kernels import layout, recurrence
from rnn_torch.kernels.jit import OptionalArray
from rnn_torch.kernels.scratch import borrow
from rnn_torch.modules.cells import CELLS


def run(layer: Layer) -> tuple[Tensor, Tensor]:
    if not torch.is_grad_enabled():
        return _forward(layer)
    x = layer.x
    if not (x.transpose(0, 1) if layer.batch_first else x).is_contiguous():
        # nn.RNN keeps a copy of such an input, so the caller may go on to change it in place.
        layer = layer._replace(x=x.clone(memory_format=torch.contiguous_format))
    return Recurrence.apply(*layer)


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


def _forward(layer: Layer, kept: OptionalArray = None) -> tuple[Tensor, Tensor]:
    """The states and the last state. `kept` gets a second copy of the states."""
    states, h_n = _outputs(layer)
    bias = None if layer.b_xh is None else as_rows(layer.b_xh) + as_rows(layer.b_hh)
    weights = recurrence.Weights(as_rows(layer.W_xh), as_rows(layer.W_hh), bias, transposed=True)
    values = recurrence.Values(as_rows(layer.x), as_rows(layer.h_0), as_rows(states), as_rows(h_n))
    recurrence.forward(CELLS[layer.mode].kernel, weights, _layout(layer), values, host.team(), kept)
    return states, h_n


def _room_for_gradients(layer: Layer, of_x: bool) -> tuple[Tensor | None, ...]:
    """For x, W_hh, W_xh, the bias and h_0."""
    wanted = (layer.x if of_x else None, layer.W_hh, layer.W_xh, layer.b_xh, layer.h_0)
    return tuple(None if tensor is None else tensor.new_empty(tensor.shape) for tensor in wanted)


def _backward(
    layer: Layer, states: Tensor, dstates: Tensor | None, dh_n: Tensor | None, of_x: bool
) -> tuple[Tensor | None, ...]:
    dx, dW_hh, dW_xh, db, dh_0 = grads = _room_for_gradients(layer, of_x)
    if layer.lengths is not None and dx is not None:
        dx.zero_()
    recurrence.backward(
        cell=CELLS[layer.mode].kernel,
        weights=recurrence.Weights(as_rows(layer.W_xh), as_rows(layer.W_hh), None, True),
        layout=_layout(layer),
        values=recurrence.Values(as_rows(layer.x), as_rows(layer.h_0), as_rows(states)),
        grads=recurrence.Values(as_rows(dx), as_rows(dh_0), as_rows(dstates), as_rows(dh_n)),
        dweights=recurrence.Weights(as_rows(dW_xh), as_rows(dW_hh), as_rows(db), True),
        team=host.team(),
    )
    return grads


def _by_field(grads: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    """A gradient or None for each field of a Layer. The two biases have equal ones."""
    dx, dW_hh, dW_xh, db, dh_0 = grads
    return dx, dW_hh, dW_xh, db, db if db is None else db.clone(), dh_0, None, None, None, None


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *fields: Any) -> tuple[Tensor, Tensor]:
        # nn.RNN's output may be changed in place, so the backward pass keeps states of its own.
        layer = Layer(*fields)
        first, second, _ = layer.x.shape
        kept = borrow((first * second, len(layer.W_hh)), as_rows(layer.W_hh).dtype)
        outputs = _forward(layer, kept)
        ctx.flags = fields[TENSORS:]
        ctx.save_for_backward(torch.from_numpy(kept), *fields[:TENSORS])
        ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(ctx: Any, dstates: Tensor | None, dh_n: Tensor | None) -> tuple[Any, ...]:
        states, *tensors = ctx.saved_tensors
        if host.needs_plain(dstates, dh_n):

            def plain(*inputs: Any) -> tuple[Tensor, Tensor]:
                return through(step_by_step, Layer(*inputs, *ctx.flags))

            return *host.plain_gradients(plain, tensors, (dstates, dh_n)), None, None, None
        layer = Layer(*tensors, *ctx.flags)
        return _by_field(_backward(layer, states, dstates, dh_n, ctx.needs_input_grad[0]))


def _operator(*fields: Any) -> tuple[Tensor, Tensor]:
    return _forward(Layer(*fields))


def _operator_shapes(*fields: Any) -> tuple[Tensor, Tensor]:
    return _outputs(Layer(*fields))


def _backward_operator(
    states: Tensor, dstates: Tensor, dh_n: Tensor, of_x: bool, *fields: Any
) -> tuple[Tensor | None, ...]:
    return _backward(Layer(*fields), states, dstates, dh_n, of_x)


def _backward_operator_shapes(
    states: Tensor, dstates: Tensor, dh_n: Tensor, of_x: bool, *fields: Any
) -> tuple[Tensor | None, ...]:
    return _room_for_gradients(Layer(*fields), of_x)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.flags = inputs[TENSORS:]
    ctx.save_for_backward(output[0], *inputs[:TENSORS])


def _differentiate(ctx: Any, dstates: Tensor, dh_n: Tensor) -> tuple[Tensor | None, ...]:
    (states, *tensors), of_x = ctx.saved_tensors, ctx.needs_input_grad[0]
    backward = torch.ops.rnn_torch.recurrence_backward
    return _by_field(backward(states, dstates, dh_n, of_x, *tensors, *ctx.flags))


_FIELDS = (
    "Tensor x, Tensor W_hh, Tensor? W_xh, Tensor? b_xh, Tensor? b_hh, Tensor? h_0, "
    "Tensor? lengths, str mode, bool reverse, bool batch_first"
)
_library = torch.library.Library("rnn_torch", "DEF")
_library.define(f"recurrence({_FIELDS}) -> (Tensor, Tensor)")
_library.define(
    f"recurrence_backward(Tensor states, Tensor dstates, Tensor dh_n, bool of_x, {_FIELDS})"
    " -> (Tensor?, Tensor, Tensor?, Tensor?, Tensor?)"
)
_library.impl("recurrence", _operator, "CPU")
_library.impl("recurrence_backward", _backward_operator, "CPU")
torch.library.register_fake("rnn_torch::recurrence", _operator_shapes, lib=_library)
torch.library.register_fake(
    "rnn_torch::recurrence_backward", _backward_operator_shapes, lib=_library
)
torch.library.register_autograd(
    "rnn_torch::recurrence", _differentiate, setup_context=_save, lib=_library
)
