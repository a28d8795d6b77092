"""Texts as numbers: every token's feature ids and scales, one text after another."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Encoded(NamedTuple):
    ids: Array  # (N, K)
    scale: Array  # (N, K)
    lengths: Array  # (texts,)

    @classmethod
    def joined(cls, parts: Iterable["Encoded"]) -> "Encoded":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def starts(self) -> Array:
        return self.lengths.cumsum() - self.lengths


def padded(values: Any, starts: Any, steps: Any) -> Any:
    """values[start + step] as (B, T, …), for arrays or tensors. The padding holds later words."""
    places = starts[:, None] + steps
    if isinstance(values, np.ndarray):
        return values.take(places, axis=0, mode="clip")
    return values[places.clamp(max=len(values) - 1)]


def in_batches(rows: Array, lengths: Array, size: int, room: int) -> list[Array]:
    """Cuts rows of rising length into batches of up to `size` texts.

    A batch ends early rather than grow past `room` positions that are mostly padding.
    """
    batches, start, words = [], 0, 0
    for end, length in enumerate(lengths[rows].tolist()):
        positions = (end - start + 1) * length
        if end - start == size or (end > start and positions > max(room, 2 * (words + length))):
            batches.append(rows[start:end])
            start, words = end, 0
        words += length
    return [*batches, rows[start:]] if len(rows) else []
