"""One step of stochastic gradient descent."""

from collections.abc import Mapping

import numpy as np

from manual.words import Array, Gradients, Weights


def sgd_step(
    weights: Weights,
    grads: Gradients,
    lr: float | Mapping[str, float | Array],
    clip: float | Mapping[str, float] | None = None,
) -> None:
    """θ -= lr * dθ, in place. (13)

    A gradient whose norm is over `clip` is first scaled down to that norm. `lr` and `clip` are
    each one number, or given by parameter.
    """
    for name, grad in grads.items():
        rows, values = grad if isinstance(grad, tuple) else (..., grad)
        limit = clip.get(name) if isinstance(clip, Mapping) else clip
        values = clipped(values, limit)
        weights[name][rows] -= (lr[name] if isinstance(lr, Mapping) else lr) * values


def clipped(grad: Array, limit: float | None) -> Array:
    """The gradient, scaled down to a norm of `limit` if it is over that. (46)"""
    norm = 0 if limit is None else float(np.linalg.norm(grad))
    return grad * (limit / norm) if limit is not None and norm > limit else grad
