"""Adjusts logits so that their probabilities are as often right as they say, on validation data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.tasks.task import Task, Truth

PRIOR_ROWS = 1.0  # the pull towards the starting values, as strong as about so many rows
LEAST = 0.05  # a factor at or below 0 would lose or reverse the answers
MAX_STEPS, SETTLED = 20, 1e-3
MAX_NUMBERS = 1 << 18  # logits that are looked at; a few factors need no more


class Calibration(NamedTuple):
    factors: list[float]  # one for each network
    offsets: Array  # one for each label, or none for a tagger

    @classmethod
    def neutral(cls, networks: int = 1) -> "Calibration":
        return cls([1 / networks] * networks, np.empty(0))

    def applied(self, logits: Sequence[Array]) -> Array:
        total = np.sum([a * y for a, y in zip(self.factors, logits, strict=True)], axis=0)
        return total + self.offsets.astype(total.dtype) if len(self.offsets) else total


def fitted(logits: Sequence[Array], task: Task, truth: Truth, prior: Array) -> Calibration:
    """The factors and offsets with the least loss.

    A factor also sharpens what a network knows of how common each label is, and then it names the
    commonest too often. So the offsets are a multiple of that `prior`. Sigmoids, unlike a softmax,
    also feel a shift of all the logits.
    """
    shapes = [] if task.per_word else [prior, np.ones_like(prior)] if task.several else [prior]
    rows = np.arange(0, len(logits[0]), logits[0].size // MAX_NUMBERS + 1)
    by_target = Truth(truth.targets, np.ones_like(truth.targets)) if task.per_word else truth
    sample = by_target.take(rows)
    parts = [each[rows] for each in logits]
    parts += [np.broadcast_to(shape.astype(np.float32), parts[0].shape) for shape in shapes]
    y = np.stack(parts, axis=2)
    w = _newton(y, task, sample, networks=len(logits))
    if len(shapes) == 1 and w[-1] > 0:
        # The prior has counted the validation rows too. With few of them, more of it would only
        # seem to help, and would have the model name the commonest class for every text.
        w = np.append(_newton(y[:, :, :-1], task, sample, networks=len(logits)), 0)
    offsets = w[len(logits) :] @ shapes if shapes else np.empty(0)
    return Calibration(w[: len(logits)].tolist(), offsets)


def _newton(y: Array, task: Task, truth: Truth, networks: int) -> Array:
    """The w for the logits y (n, C, k) @ w. The loss is convex in it, so a few steps are enough."""
    is_factor = np.arange(y.shape[2]) < networks
    w = start = is_factor / networks
    by_row = np.ones(len(y)) if truth.weights is None else truth.weights
    by_row, wanted = by_row[:, None], task.wanted(truth)
    for _ in range(MAX_STEPS):
        p = task.probabilities(np.einsum("nck,k->nc", y, w))
        slope = np.einsum("nc,nck->k", by_row * (p - wanted), y) + PRIOR_ROWS * (w - start)
        if task.several:
            spread, variance = y, p * (1 - p)
        else:
            spread, variance = y - np.einsum("nc,nck->nk", p, y)[:, None], p
        curvature = np.einsum("nck,ncl->kl", (by_row * variance)[..., None] * spread, spread)
        step = np.linalg.solve(curvature + PRIOR_ROWS * np.eye(len(w)), slope)
        # A long step could overshoot, so no factor is more than halved at once.
        step /= max(
            np.max(2 * step / w.clip(min=LEAST), where=is_factor, initial=1), np.abs(step).max()
        )
        previous, w = w, np.where(is_factor, np.maximum(w - step, LEAST), w - step)
        if np.abs(w - previous).max() < SETTLED:
            break
    return w
