"""Adam's step, for a whole matrix or for some rows of a table. The twin is manual/adam.py."""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, kernel, matrix
from rnn_torch.kernels.cpu.simd import elementwise, prefetch

AHEAD = 4  # rows fetched early
_EVERY_ROW = np.empty(0, np.int64)

_mean = elementwise(lambda m, g, share: m + share * (g - m))  # (28)
_mean_square = elementwise(lambda v, g, share: v + share * (g * g - v))  # (28)
_moved = elementwise(lambda w, m, v, rate, eps: w - rate * m / (v.apply("sqrt") + eps))  # (29)


class Moments(NamedTuple):
    m: Array
    v: Array
    beta_1: float
    beta_2: float
    epsilon: float


@kernel
def _step(weight: Array, rows: Array, grad: Array, moments: Moments, rates: Array) -> None:
    m, v, beta_1, beta_2, epsilon = moments
    for i in range(len(grad)):
        row = rows[i] if len(rows) else i
        if i + AHEAD < len(rows):
            for table in (weight, m, v):
                prefetch(table, rows[i + AHEAD])
        _mean(m[row], m[row], grad[i], 1 - beta_1)
        _mean_square(v[row], v[row], grad[i], 1 - beta_2)
        _moved(weight[row], weight[row], m[row], v[row], rates[i if len(rates) > 1 else 0], epsilon)


def step(weight: Array, rows: Array | None, grad: Array, moments: Moments, rate: Array) -> None:
    """In place. `rate` broadcasts to the gradient, and has Adam's corrections in it."""
    weight, grad, m, v, rate = np.atleast_2d(weight, grad, moments.m, moments.v, rate)
    width, dtype = weight.shape[1], weight.dtype
    if rows is not None and len(rows) and not 0 <= rows.min() <= rows.max() < len(weight):
        raise ValueError("the gradient does not fit the table")
    grad = matrix(np.ascontiguousarray(grad), (len(weight if rows is None else rows), width), dtype)
    rates = np.empty((len(grad) if len(rate) > 1 else 1, width), dtype)
    rates[:] = rate
    checked = moments._replace(m=matrix(m, weight.shape, dtype), v=matrix(v, weight.shape, dtype))
    _step(weight, _EVERY_ROW if rows is None else rows, grad, checked, rates)
