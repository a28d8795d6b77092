"""Gradients with no derivation: move each number a little, and see how the loss moves."""

from collections.abc import Callable

import numpy as np

from manual.words import Weights


def finite_differences(
    loss: Callable[[Weights], float], weights: Weights, step: float = 1e-6
) -> Weights:
    """It takes two forward passes for each number, so use a tiny model, in float64."""
    grads = {name: np.zeros_like(weight) for name, weight in weights.items()}
    for name, weight in weights.items():
        for index in np.ndindex(weight.shape):
            middle = weight[index]
            weight[index] = middle + step
            above = loss(weights)
            weight[index] = middle - step
            below = loss(weights)
            weight[index] = middle
            grads[name][index] = (above - below) / (2 * step)  # (47)
    return grads
