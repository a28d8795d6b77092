"""A recurrent classifier that reads each unit's maximum over time, in place of the last state.

`cell` is a twin such as manual.elman. Numbers like (25) cite docs/classifiers.md. The torch twin
is rnn_torch/modules/pooling.py.
"""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manual.losses import cross_entropy
from manual.words import Array, Gradients, Weights


def peaks(h: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """Where in h (T + 1, B, H) each unit of each text is largest. An empty text has only h[0]."""
    steps = np.arange(len(h))[:, None]
    real = (steps > 0) & (steps <= lengths)
    when = np.where(real[..., None], h, -np.inf).argmax(axis=0)  # (B, H); the first, in a tie
    return when, np.arange(h.shape[1])[:, None], np.arange(h.shape[2])


def forward(
    cell: ModuleType,
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    scale: ArrayLike | None = None,
) -> tuple[Array, Any]:
    """The logits (B, C), and the cell's activations."""
    _, saved = cell.forward(weights, tokens, lengths, scale)
    m = saved.h[peaks(saved.h, saved.words.lengths)]  # (25)
    y = m @ weights["W_hy"] + weights["b_y"]  # (26)
    return y, saved


def backward(
    cell: ModuleType, weights: Weights, saved: Any, dy: Array, sparse: bool = False
) -> Gradients:
    where = peaks(saved.h, saved.words.lengths)
    grads: Gradients = {"W_hy": saved.h[where].T @ dy, "b_y": dy.sum(axis=0)}
    dh = np.zeros_like(saved.h)
    dh[where] = dy @ weights["W_hy"].T  # (27): only the step that held the maximum gets any
    return grads | cell.from_states(weights, saved, dh, sparse)


def loss_and_grads(
    cell: ModuleType,
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    labels: ArrayLike,
    scale: ArrayLike | None = None,
    sparse: bool = False,
) -> tuple[float, Gradients]:
    y, saved = forward(cell, weights, tokens, lengths, scale)
    loss, dy = cross_entropy(y, labels)
    return loss, backward(cell, weights, saved, dy, sparse)
