"""The window tagger's scores in one autograd operation, with no work on padding."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rnn_torch.fused import host, table
from rnn_torch.kernels import rows, window


class Scores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, plain: Callable[..., Tensor], activation: str, sparse: bool, *inputs: Any
    ) -> Tensor:
        weights, (tokens, lengths, scale) = inputs[:4], inputs[4:]
        embedding, W, b, U = host.matrices(weights[0].dtype, *weights)
        counts, D, team = lengths.numpy(force=True), embedding.shape[1], host.team()
        places, centres, total = window.word_rows(counts, len(W) // D // 2)
        features = table.entries(weights[0], tokens, scale, places)

        vectors, hidden = np.empty((total, D), W.dtype), np.empty((len(centres), len(U)), W.dtype)
        rows.lookup(embedding, features, vectors, team)
        real = np.arange(tokens.shape[1]) < counts[:, None]
        s = np.zeros((*real.shape, U.shape[1]), W.dtype)
        s[real] = window.forward(vectors, centres, W, b, U, activation, hidden, team)

        ctx.plain, ctx.kept = plain, (activation, sparse, features, centres, real)
        ctx.save_for_backward(torch.from_numpy(vectors), torch.from_numpy(hidden), *inputs)
        return torch.from_numpy(s)

    @staticmethod
    def backward(ctx: Any, ds: Tensor) -> tuple[Tensor | None, ...]:
        saved, (activation, sparse, features, centres, real) = ctx.saved_tensors, ctx.kept
        if host.needs_plain(ds):
            plain = functools.partial(ctx.plain, activation=activation, sparse=sparse)
            return None, None, None, *host.plain_gradients(plain, saved[2:], [ds])

        embedding = saved[2]
        vectors, hidden, W, _, U = host.matrices(ds.dtype, *saved[:2], *saved[3:6])
        dvectors, *dense = window.backward(
            vectors, centres, W, U, activation, hidden, ds.numpy(force=True)[real], host.team()
        )
        learned = ctx.needs_input_grad[3]
        dembedding = table.gradient(embedding, features, dvectors, sparse) if learned else None
        return None, None, None, dembedding, *map(torch.from_numpy, dense), None, None, None
