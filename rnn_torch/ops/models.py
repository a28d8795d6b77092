"""A whole model's CPU kernel as one autograd operation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from manual.words import Array, Weights
from rnn_torch.kernels.interface import ModelKernel, Words
from rnn_torch.ops import host

INPUTS = 3  # tokens, lengths and scale, which come before the weights


class Call(NamedTuple):
    kernel: ModelKernel[object]
    names: Sequence[str]  # of the weights
    switches: Mapping[str, str]
    sparse: bool  # whether the word table's gradient holds only the touched rows
    learning: bool
    plain: Callable[..., Tensor]  # the same function of the same tensors, to differentiate twice

    def arrays(self, weights: Sequence[Tensor]) -> Weights:
        return {name: w.contiguous().numpy() for name, w in zip(self.names, weights, strict=True)}


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, *tensors: Tensor) -> Tensor:
        tokens, lengths, scale, *weights = tensors
        scales = None if scale is None else scale.contiguous().numpy()
        words = Words.padded(tokens.numpy(), lengths.numpy(force=True), scales)
        arrays, team = call.arrays(weights), host.team()
        y, ctx.kept = call.kernel.forward(arrays, words, team, call.learning, call.switches)
        ctx.call = call
        ctx.save_for_backward(*tensors)
        if not call.kernel.per_word:
            return torch.from_numpy(y)
        ctx.real = np.arange(tokens.shape[1]) < words.lengths[:, None]
        padded = np.zeros((*ctx.real.shape, y.shape[1]), y.dtype)
        padded[ctx.real] = y
        return torch.from_numpy(padded)

    @staticmethod
    def backward(ctx: Any, dlogits: Tensor) -> tuple[Tensor | None, ...]:
        call, saved = ctx.call, ctx.saved_tensors
        if host.needs_plain(dlogits):
            return None, *host.plain_gradients(call.plain, saved, [dlogits])

        weights, dy = call.arrays(saved[INPUTS:]), dlogits.contiguous().numpy()
        if call.kernel.per_word:
            dy = dy[ctx.real]
        needs = zip(call.names, ctx.needs_input_grad[1 + INPUTS :], strict=True)
        learned = [name for name, needed in needs if needed]
        grads = call.kernel.backward(weights, ctx.kept, dy, learned, host.team())
        tensors = {name: _tensor(grads[name], weights[name], call.sparse) for name in learned}
        return None, None, None, None, *map(tensors.get, call.names)


def _tensor(grad: Array | tuple[Array, Array], weight: Array, sparse: bool) -> Tensor:
    if not isinstance(grad, tuple):
        return torch.from_numpy(grad)
    touched, values = torch.from_numpy(grad[0][None]), torch.from_numpy(grad[1])
    if sparse:  # the rows are distinct and ascending
        return torch.sparse_coo_tensor(
            touched, values, weight.shape, is_coalesced=True, check_invariants=False
        )
    dense = torch.from_numpy(np.zeros(weight.shape, weight.dtype))  # calloc clears lazily
    return dense.index_copy_(0, touched[0], values)
