"""Adam: each number takes a step of about the same size, whatever the size of its gradient."""

from collections.abc import Mapping

import numpy as np

from manual.words import Array, Gradients, Weights

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


def adam_step(
    weights: Weights, grads: Gradients, state: Weights, lr: float | Mapping[str, float | Array]
) -> None:
    """One step, in place, as torch.optim takes it. `state` starts empty, and is kept between steps.

    Of a sparse gradient (rows, values), only those rows move or decay, as in torch's SparseAdam.
    """
    t = next_step(weights, grads, state)
    for name, grad in grads.items():
        rows, g = grad if isinstance(grad, tuple) else (..., grad)
        m, v = state[f"{name}.m"], state[f"{name}.v"]
        m[rows] += (1 - BETA_1) * (g - m[rows])  # (28)
        v[rows] += (1 - BETA_2) * (g * g - v[rows])  # (28)

        factor, epsilon = corrections(t, sparse=isinstance(grad, tuple))
        rate = factor * (lr[name] if isinstance(lr, Mapping) else lr)
        weights[name][rows] -= rate * m[rows] / (np.sqrt(v[rows]) + epsilon)  # (29)


def next_step(weights: Weights, grads: Gradients, state: Weights) -> int:
    """Counts the step, from 1. Before the first, m and v are 0."""
    if "t" not in state:
        state["t"] = np.zeros(1)
        for name in grads:
            state[f"{name}.m"] = np.zeros(weights[name].shape, weights[name].dtype)
            state[f"{name}.v"] = np.zeros(weights[name].shape, weights[name].dtype)
    state["t"] += 1
    return int(state["t"].item())


def corrections(t: int, sparse: bool) -> tuple[float, float]:
    """Early on m and v are too small. This makes up for it: a factor for the rate, and ε."""
    m_bias, root_v_bias = 1 - BETA_1**t, (1 - BETA_2**t) ** 0.5
    return root_v_bias / m_bias, EPSILON if sparse else EPSILON * root_v_bias
