"""Texts as numbers: every token's feature ids and scales, one text after another."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Encoded(NamedTuple):
    """A feature's scale in a text is the product of the feature's and the text's."""

    ids: Array  # (N, K)
    lengths: Array  # (texts,)
    feature_scale: Array  # (V,)
    text_scale: Array  # (texts,)

    @property
    def starts(self) -> Array:
        return self.lengths.cumsum() - self.lengths

    def scale(self) -> Array:
        """(N, K)"""
        by_text = self.text_scale.repeat(self.lengths * self.ids.shape[1])
        return self.feature_scale.take(self.ids) * by_text.reshape(self.ids.shape)

    def batch(self, rows: Any, starts: Any, steps: Any) -> tuple[Any, Any, Any]:
        """(tokens, lengths, scale) of some texts. The fields may be tensors on a device."""
        tokens = padded(self.ids, starts, steps)
        scale = self.feature_scale.take(tokens)
        scale *= self.text_scale[rows][:, None, None]
        return tokens, self.lengths[rows], scale


def padded(values: Any, starts: Any, steps: Any) -> Any:
    """Integers values[start + step] as (B, T, …). The padding holds the words that follow."""
    places = starts[:, None] + steps
    if isinstance(values, np.ndarray):
        return values.take(places, axis=0, mode="clip").astype(np.int64, copy=False)
    return values[places.clamp(max=len(values) - 1)].long()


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
