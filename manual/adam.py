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
    t = state["t"] = state.get("t", np.zeros(1)) + 1
    for name, grad in grads.items():
        if f"{name}.m" not in state:
            state[f"{name}.m"] = np.zeros_like(weights[name])
            state[f"{name}.v"] = np.zeros_like(weights[name])
        m, v = state[f"{name}.m"], state[f"{name}.v"]
        rows, g = grad if isinstance(grad, tuple) else (..., grad)
        m[rows] += (1 - BETA_1) * (g - m[rows])  # (28)
        v[rows] += (1 - BETA_2) * (g * g - v[rows])  # (28)

        # Both start at 0, so early on they are too small by these factors.
        m_bias, root_v_bias = 1 - BETA_1 ** t.item(), (1 - BETA_2 ** t.item()) ** 0.5
        epsilon = EPSILON if isinstance(grad, tuple) else EPSILON * root_v_bias
        rate = (lr[name] if isinstance(lr, Mapping) else lr) * (root_v_bias / m_bias)
        weights[name][rows] -= rate * m[rows] / (np.sqrt(v[rows]) + epsilon)  # (29)
