"""Each unit's maximum over time, and the way back."""

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, kernel, matrix
from rnn_torch.kernels.cpu.layout import Layout
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.cpu.simd import elementwise
from rnn_torch.kernels.cpu.views import rows_of

# A NaN stays: no test holds for it, and 0 times it is NaN.
_larger = elementwise(lambda best, h: (h - best).where(">", 0, h, best + h * 0))
# `left` is the gradient that no earlier step has taken.
_share = elementwise(lambda h, best, left: (h - best).where("==", 0, left, left.like(0)))
_minus = elementwise(lambda a, b: a - b)


@kernel
def _maxima(states: Array, layout: Layout, best: Array) -> None:
    for b in range(len(best)):
        for t in range(layout.lengths[b]):
            h = rows_of(states, layout.starts[b] + t * layout.step, 1)
            _larger(rows_of(best, b, 1), rows_of(best, b, 1) if t else h, h)


@kernel
def _spread(states: Array, layout: Layout, best: Array, left: Array, dstates: Array) -> None:
    for b in range(len(best)):
        for t in range(layout.lengths[b]):
            row = layout.starts[b] + t * layout.step
            dh, mine = rows_of(dstates, row, 1), rows_of(left, b, 1)
            _share(dh, rows_of(states, row, 1), rows_of(best, b, 1), mine)
            _minus(mine, mine, dh)


def forward(states: Array, layout: Layout) -> Array:
    """(B, H), and 0 for an empty text."""
    best = np.zeros((len(layout.lengths), states.shape[1]), states.dtype)
    _maxima(matrix(states, (layout.rows, best.shape[1]), best.dtype), layout, best)
    return best


def backward(states: Array, layout: Layout, best: Array, dbest: Array) -> Array:
    """The states' gradient: each maximum's goes to the first step that held it."""
    dstates = borrow(states.shape, states.dtype)
    _spread(states, layout, best, matrix(dbest, best.shape, best.dtype).copy(), dstates)
    return dstates
