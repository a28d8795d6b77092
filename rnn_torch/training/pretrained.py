"""Prepares a pretrained table for a network."""

import numpy as np

from manual.words import Array

SAMPLE = 40_000  # rows that the axes are found from


def principal_axes(table: Array, most: int, deviation: float = 1) -> Array:
    """The table centred, turned to its first principal axes, and scaled to that deviation.

    Each axis is then stretched by its own deviation. Adam treats all axes alike, so this makes
    it learn first from those that hold the most meaning, which helps most with few rows. Rows
    of zeros stand for no vector, and stay.
    """
    present = table.any(axis=1)
    sample = table[np.flatnonzero(present)[:: int(present.sum()) // SAMPLE + 1]]
    mean = sample.mean(axis=0) if len(sample) > 1 else np.zeros_like(sample[0])
    sample -= mean
    variances, axes = np.linalg.eigh((sample.T @ sample).astype(float) / len(sample))
    variances, axes = variances[::-1][:most].clip(min=0), axes[:, ::-1][:, :most]
    stretch = np.sqrt(variances / (np.square(variances).mean() or 1))
    turn = (deviation * axes * stretch).astype(np.float32)
    turned = table @ turn
    turned -= mean @ turn
    turned[~present] = 0
    return turned
