"""The word table on the CPU kernels: a batch's entries, the table's gradient, and bags of rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rnn_torch.fused import host
from rnn_torch.kernels import layout, rows
from rnn_torch.kernels.tiles import Array


def entries(
    table: Tensor, tokens: Tensor, scale: Tensor | None, places: layout.Layout
) -> rows.Entries:
    B, T, K = tokens.shape
    ids, scales = tokens.numpy().reshape(B * T, K), host.matrices(table.dtype, scale)[0]
    return rows.entries(ids, scales, np.arange(B) * T, places)


def gradient(table: Tensor, features: rows.Entries, dx: Array, sparse: bool) -> Tensor:
    touched, values = map(torch.from_numpy, rows.lookup_backward(dx, features, host.team()))
    if sparse:  # the rows are distinct and ascending
        return torch.sparse_coo_tensor(
            touched[None], values, table.shape, is_coalesced=True, check_invariants=False
        )
    grad = torch.from_numpy(np.zeros(table.shape, values.numpy().dtype))  # calloc clears lazily
    return grad.index_copy_(0, touched, values)


class Bag(torch.autograd.Function):
    """The sum of each text's scaled rows, (B, D)."""

    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], sparse: bool, *inputs: Any) -> Tensor:
        table, tokens, lengths, scale = inputs
        features = entries(table, tokens, scale, layout.pooled(lengths.numpy(force=True)))
        sums = table.new_empty((len(tokens), table.shape[1]))
        rows.lookup(host.matrices(table.dtype, table)[0], features, sums.numpy(), host.team())
        ctx.plain, ctx.sparse, ctx.features = plain, sparse, features
        ctx.save_for_backward(*inputs)
        return sums

    @staticmethod
    def backward(ctx: Any, dsums: Tensor) -> tuple[Tensor | None, ...]:
        if host.needs_plain(dsums):
            plain = functools.partial(ctx.plain, sparse=ctx.sparse)
            return None, None, *host.plain_gradients(plain, ctx.saved_tensors, [dsums])
        table = ctx.saved_tensors[0]
        dtable = gradient(table, ctx.features, host.matrices(table.dtype, dsums)[0], ctx.sparse)
        return None, None, dtable, None, None, None
