"""Prepares a pretrained table for a network that reads it frozen."""

import numpy as np

from manual.words import Array

MAX_AXES = 384  # more would cost time in proportion, and gained nothing on validation
SAMPLE = 40_000  # rows that the axes are found from


def principal_axes(table: Array) -> Array:
    """The table centred, turned to its principal axes, and scaled to a mean variance of 1.

    Each axis is then stretched by its own deviation. Adam treats all axes alike, so this makes
    it learn first from those that hold the most meaning, which helps most with few rows. Rows
    of zeros stand for no vector, and stay.
    """
    present = table.any(axis=1)
    sample = table[np.flatnonzero(present)[:: int(present.sum()) // SAMPLE + 1]]
    mean = sample.mean(axis=0) if len(sample) > 1 else np.zeros_like(sample[0])
    sample -= mean
    variances, axes = np.linalg.eigh((sample.T @ sample).astype(float) / len(sample))
    variances, axes = variances[::-1][:MAX_AXES].clip(min=0), axes[:, ::-1][:, :MAX_AXES]
    stretch = np.sqrt(variances / (np.square(variances).mean() or 1))
    turn = (axes * stretch).astype(np.float32)
    turned = table @ turn
    turned -= mean @ turn
    turned[~present] = 0
    return turned
