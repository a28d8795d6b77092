"""Chooses, on validation data, the probability at which each label applies."""

import numpy as np

from manual.losses import sigmoid
from manual.words import Array

USUAL = 0.5  # with no validation data
CANDIDATES = sigmoid(np.linspace(-4, 2, 49))
RARE = 30  # validation rows; a label with fewer takes the shared threshold
SMOOTHING = np.hanning(17) / np.hanning(17).sum()  # over neighbouring candidates
MICRO_WEIGHT = 0.5  # beside macro F1
FOLDS = 5


def _counts(p: Array, true: Array) -> Array:
    """(2, C, candidates + 1): of each label's false and true rows, how many reach each candidate.

    The first entry counts them all.
    """
    C, K = p.shape[1], len(CANDIDATES) + 1
    counts = np.zeros((2, C, K))
    for label in range(C):
        reached = np.searchsorted(CANDIDATES, p[:, label], side="right")
        counts[:, label] = np.bincount(true[:, label] * K + reached, minlength=2 * K).reshape(2, K)
    return counts[..., ::-1].cumsum(axis=2)[..., ::-1]


def _smooth(values: Array) -> Array:
    padded = np.pad(values, [(0, 0), (len(SMOOTHING) // 2,) * 2], mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, len(SMOOTHING), axis=1) @ SMOOTHING


def _best(counts: Array) -> Array:
    """Mainly for macro F1, which alone would flood the answers with rare labels."""
    false, right, true = counts[0, :, 1:], counts[1, :, 1:], counts[1, :, :1]
    sizes = true + right + false  # F1 is twice the right ones, over this
    own = 2 * right / sizes.clip(min=1) / max(np.count_nonzero(true), 1)  # its part of macro F1
    shared = _argmax(_smooth(own.sum(axis=0, keepdims=True)))[0]

    # What one label's threshold does to micro F1, while the others stay at the shared one.
    others_right = right[:, shared].sum() - right[:, [shared]]
    others_sizes = sizes[:, shared].sum() - sizes[:, [shared]]
    micro = 2 * (others_right + right) / (others_sizes + sizes).clip(min=1)
    each = _argmax(_smooth(own + MICRO_WEIGHT * micro))
    return CANDIDATES[np.where(true[:, 0] < RARE, shared, each)]


def _argmax(merits: Array) -> Array:
    """Of each row's candidates that are equally good, the one nearest to the usual threshold."""
    return (merits - 1e-9 * np.abs(CANDIDATES - USUAL)).argmax(axis=1)


def best(p: Array, true: Array) -> Array:
    """(C,), from the probabilities and the truth, both (N, C)."""
    return _best(_counts(p, true))


def cross_validated(p: Array, true: Array) -> Array:
    """Which labels apply, by thresholds that other rows chose. A row's own would flatter it."""
    folds = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
    counts = [_counts(p[rows], true[rows]) for rows in folds]
    found = np.empty(p.shape, bool)
    for rows, own in zip(folds, counts, strict=True):
        found[rows] = p[rows] >= _best(sum(counts) - own)
    return found
