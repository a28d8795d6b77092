"""Runs a whole model on its CPU kernels, as one autograd operation.

A module names its `fused_form`, and its `forward` hands over with `serves` and `logits`.
"""

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch.fused import gpu, host, internals, routes
from rnn_torch.fused.layer import Layer
from rnn_torch.kernels.cpu import classifiers, rows, two_way, window
from rnn_torch.modules import cells
from rnn_torch.modules.pooling import max_over_time
from rnn_torch.modules.words import Words, lookup


class Form(NamedTuple):
    kernel: Any  # with a `forward` and a `backward` on arrays
    settings: tuple[str, ...] = ()  # the module's attributes that the kernel takes
    elsewhere: Callable[[Any, Words], Tensor] | None = None  # where the kernel cannot run


def _through_the_layer(cell: cells.Cell, net: Any, words: Words) -> Tensor:
    """The layer has routes of its own: cuDNN, an operator to compile, and a scan to export."""
    table, W_xh = (net.W_xh, None) if net.embedding is None else (net.embedding, net.W_xh.T)
    layer = Layer(lookup(table, words, net.sparse), net.W_hh.T, W_xh, net.b_h, net.b_hh)
    layer = layer._replace(mode=cell.mode, batch_first=True)
    if gpu.kind(table) == "cpu":  # a GPU runs through the padding anyway, and masks cost launches
        layer = layer._replace(lengths=words.lengths)
    h = F.pad(routes.run(layer, net.impl)[0].transpose(0, 1), (0, 0, 0, 0, 1, 0))
    if net.pool == "max":
        read = max_over_time(h, words.lengths)
    else:
        read = h.gather(0, words.lengths.to(h.device)[None, :, None].expand_as(h[:1]))[0]
    return torch.addmm(net.b_y, read, net.W_hy)


def _recurrent(cell: cells.Cell) -> Form:
    elsewhere = functools.partial(_through_the_layer, cell)
    return Form(classifiers.Recurrent(cell.kernel), ("pool",), elsewhere)


ELMAN, GRU, LSTM = map(_recurrent, (cells.TANH, cells.GRU, cells.LSTM))
TWO_WAY = {mode: Form(two_way.TwoWay(cell.kernel)) for mode, cell in cells.CELLS.items()}
SOFTMAX = Form(classifiers.Bag())
WINDOW = Form(window.Window(), settings=("activation",))


def _on_kernel(net: Any, words: Words) -> bool:
    """No kernel differentiates by the scales."""
    form = net.fused_form
    if not host.on_kernels(getattr(net, form.kernel.weights[-1])):
        return False
    if words.scale is not None and words.scale.requires_grad:
        return False
    if form.elsewhere is None:
        return True
    return routes.fits_cpu(net.impl, net.W_hh.shape[0]) and not internals.any_autocast()


def serves(net: Any, words: Words) -> bool:
    """Whether there is anything faster than the module's own lines."""
    if net.impl == "autograd":
        return False
    return net.fused_form.elsewhere is not None or _on_kernel(net, words)


def logits(net: Any, words: Words) -> Tensor:
    form = net.fused_form
    if form.elsewhere is not None and not _on_kernel(net, words):
        return form.elsewhere(net, words)
    weights = [getattr(net, name) for name in form.kernel.weights]
    return Fused.apply(net, torch.is_grad_enabled(), *words, *weights)


def _arrays(kernel: Any, tensors: Any) -> dict[str, Any]:
    named = zip(kernel.weights, tensors, strict=True)
    return {name: tensor.contiguous().numpy() for name, tensor in named if tensor is not None}


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, net: Any, learning: bool, *tensors: Any) -> Tensor:
        tokens, lengths, scale, *weights = tensors
        kernel = net.fused_form.kernel
        scales = None if scale is None else scale.contiguous().numpy()
        words = rows.Words.padded(tokens.numpy(), lengths.numpy(force=True), scales)
        settings = {name: getattr(net, name) for name in net.fused_form.settings}
        y, ctx.kept = kernel.forward(
            _arrays(kernel, weights), words, host.team(), learning, **settings
        )
        ctx.net = net
        ctx.save_for_backward(*tensors)
        if not kernel.per_word:
            return torch.from_numpy(y)
        ctx.real = np.arange(tokens.shape[1]) < words.lengths[:, None]
        padded = np.zeros((*ctx.real.shape, y.shape[1]), y.dtype)
        padded[ctx.real] = y
        return torch.from_numpy(padded)

    @staticmethod
    def backward(ctx: Any, dlogits: Tensor) -> tuple[Tensor | None, ...]:
        saved, kernel = ctx.saved_tensors, ctx.net.fused_form.kernel
        if host.needs_plain(dlogits):
            return None, None, *host.plain_gradients(_plain_form(ctx.net), saved, [dlogits])

        the_weights = slice(-len(kernel.weights), None)
        weights, dy = _arrays(kernel, saved[the_weights]), dlogits.contiguous().numpy()
        needs = zip(kernel.weights, ctx.needs_input_grad[the_weights], strict=True)
        learned = [name for name, needed in needs if needed]
        dy = dy[ctx.real] if kernel.per_word else dy
        grads = kernel.backward(weights, ctx.kept, dy, learned, host.team())
        tensors = {name: _tensor(grads[name], weights[name], ctx.net.sparse) for name in learned}
        return None, None, None, None, None, *map(tensors.get, kernel.weights)


def _tensor(grad: Any, weight: Any, sparse: bool) -> Tensor:
    if not isinstance(grad, tuple):
        return torch.from_numpy(grad)
    touched, values = map(torch.from_numpy, grad)
    if sparse:  # the rows are distinct and ascending
        return torch.sparse_coo_tensor(
            touched[None], values, weight.shape, is_coalesced=True, check_invariants=False
        )
    dense = torch.from_numpy(np.zeros(weight.shape, weight.dtype))  # calloc clears lazily
    return dense.index_copy_(0, touched, values)


def _plain_form(net: Any) -> Callable[..., Tensor]:
    """The lines of the module's `forward` as a function of the weights, to differentiate twice."""
    owner: Any = next(kind for kind in type(net).__mro__ if "fused_form" in vars(kind))

    def plain(tokens: Tensor, lengths: Tensor, scale: Tensor | None, *weights: Tensor) -> Tensor:
        named = dict(zip(net.fused_form.kernel.weights, weights, strict=True))
        # It stands for `self`: the module itself may be in use by another thread.
        stand_in = types.SimpleNamespace(**vars(net) | named | {"impl": "autograd"})
        return owner.forward(stand_in, tokens, lengths, scale)

    return plain
