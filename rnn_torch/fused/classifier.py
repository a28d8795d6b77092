"""From word ids to each text's last state in one autograd operation, with no work on padding."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rnn_torch.fused import host, table
from rnn_torch.kernels import layout, recurrence, rows
from rnn_torch.kernels.scratch import aligned


class LastState(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], sparse: bool, *inputs: Any) -> Tensor:
        weights, (tokens, lengths, scale) = inputs[:4], inputs[4:]
        words, W_xh, W_hh, b_h = host.matrices(weights[0].dtype, *weights)
        places = layout.end_to_end(lengths.numpy(force=True))
        features = table.entries(weights[0], tokens, scale, places)
        h_n, team = weights[0].new_empty((len(tokens), len(W_hh))), host.team()

        x = aligned((places.words, words.shape[1]), words.dtype)
        rows.lookup(words, features, x, team)
        states = aligned((places.words, len(W_hh)), x.dtype) if len(W_xh) else x
        recurrence.forward(
            x, W_xh, W_hh, b_h, x[:0], False, places, states, x[:0], h_n.numpy(), team
        )

        ctx.plain, ctx.sparse, ctx.kept = plain, sparse, (places, features)
        ctx.save_for_backward(torch.from_numpy(x), torch.from_numpy(states), *inputs)
        return h_n

    @staticmethod
    def backward(ctx: Any, dh_n: Tensor) -> tuple[Tensor | None, ...]:
        saved, (places, features) = ctx.saved_tensors, ctx.kept
        words, needed = saved[2], ctx.needs_input_grad[2:6]
        if host.needs_plain(dh_n):
            plain = functools.partial(ctx.plain, sparse=ctx.sparse)
            return None, None, *host.plain_gradients(plain, saved[2:], [dh_n])

        x, states, W_xh, W_hh, b_h, dlast = host.matrices(
            words.dtype, *saved[:2], *saved[3:6], dh_n
        )
        none = x[:0]
        dx = aligned(x.shape, x.dtype) if needed[0] else none
        dW_xh, dW_hh, db_h = map(np.empty_like, (W_xh, W_hh, b_h))
        recurrence.backward(
            x, W_xh, W_hh, none, False, places, states, none, dlast,
            [dx, dW_xh, dW_hh, db_h, none], host.team(),
        )  # fmt: skip
        dwords = table.gradient(words, features, dx, ctx.sparse) if needed[0] else None
        dense = zip((dW_xh, dW_hh, db_h[0]), needed[1:], strict=True)
        grads = [torch.from_numpy(grad) if wanted else None for grad, wanted in dense]
        return None, None, dwords, *grads, None, None, None
