"""Scales logits so that their probabilities are as often right as they say, on validation data."""

from collections.abc import Sequence

import numpy as np

from manual.losses import log_softmax
from manual.words import Array

PRIOR_ROWS = 1.0  # the pull towards the starting factors, as strong as about so many rows
LEAST = 0.05  # a factor at or below 0 would lose or reverse the answers
MAX_STEPS, SETTLED = 20, 1e-3
MAX_NUMBERS = 1 << 18  # logits that are looked at; a few factors need no more


def factors(logits: Sequence[Array], targets: Array, weights: Array | None = None) -> Array:
    """One for each network, so that the sum of their scaled logits has the least loss.

    The loss is convex in them, and Newton's method finds its minimum in a few steps.
    """
    rows = slice(None, None, logits[0].size // MAX_NUMBERS + 1)
    y, targets = np.stack([each[rows] for each in logits], axis=2), targets[rows]  # (n, C, k)
    start = np.full(len(logits), 1 / len(logits))
    by_row = np.ones(len(y)) if weights is None else weights[rows]
    of_the_truth = by_row @ y[np.arange(len(y)), targets]
    w = start
    for _ in range(MAX_STEPS):
        p = np.exp(log_softmax(np.einsum("nck,k->nc", y, w)))[..., None]
        expected = (p * y).sum(axis=1, keepdims=True)
        slope = by_row @ expected[:, 0] - of_the_truth + PRIOR_ROWS * (w - start)
        curvature = np.einsum(
            "nck,ncl->kl", by_row[:, None, None] * p * (y - expected), y - expected
        )
        step = np.linalg.solve(curvature + PRIOR_ROWS * np.eye(len(w)), slope)
        previous, w = w, np.maximum(w - step, np.maximum(w / 2, LEAST))  # or it could overshoot
        if np.abs(w - previous).max() < SETTLED:
            break
    return w
