"""Cross-entropy, each form beside its gradient."""

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array, whole_numbers


def log_softmax(y: Array) -> Array:
    y = y - y.max(axis=-1, keepdims=True)  # the same p, and exp cannot overflow
    return y - np.log(np.exp(y).sum(axis=-1, keepdims=True))  # (4)


def cross_entropy(y: Array, labels: ArrayLike) -> tuple[float, Array]:
    """The mean loss of logits y (B, C), and dy. Labels are classes (B,) or distributions (B, C)."""
    target = np.asarray(labels)
    if target.shape not in (y.shape, y.shape[:1]):
        raise ValueError(f"labels must have shape {y.shape[:1]} or {y.shape}, not {target.shape}")
    if target.ndim == 1:
        target = whole_numbers("labels", target, y.shape[1] - 1)[:, None] == np.arange(y.shape[1])
    target, count = target.astype(y.dtype), max(len(y), 1)
    weight = target.sum(axis=1, keepdims=True)  # 1, unless a text is to count more or less
    log_p = log_softmax(y)
    loss = -(target * log_p).sum() / count  # (5), (15)
    dy = (np.exp(log_p) * weight - target) / count  # (6), (16)
    return float(loss), dy


def sigmoid(z: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(z / 2)  # 1 / (1 + e⁻ᶻ), in a form that cannot overflow


def binary_cross_entropy(s: Array, labels: Array) -> tuple[float, Array]:
    """The mean loss of yes/no scores s (N, 1) for labels (N,) of 1 or 0, and ds."""
    target, count = whole_numbers("labels", labels, 1)[:, None].astype(s.dtype), max(len(s), 1)
    loss = (np.logaddexp(0, s) - target * s).sum() / count  # (21)
    ds = (sigmoid(s) - target) / count  # (22)
    return float(loss), ds
