"""Texts as numbers: every token's feature ids and scales."""

from typing import Any, NamedTuple

import numpy as np

from rnn_torch.kernels.jit import Array


class Encoded(NamedTuple):
    """Text i is ids[starts[i]:][:lengths[i]]. A feature's scale is its own times its text's."""

    ids: Array  # (N, K)
    starts: Array  # (texts,)
    lengths: Array  # (texts,)
    feature_scale: Array  # (V,)
    text_scale: Array  # (texts,)

    @classmethod
    def end_to_end(cls, ids: Array, lengths: Array, feature_scale: Array) -> "Encoded":
        starts = lengths.cumsum() - lengths
        return cls(ids, starts, lengths, feature_scale, np.ones(len(lengths), np.float32))

    def take(self, rows: Array) -> "Encoded":
        """Some of the texts, on the same ids."""
        starts, lengths = self.starts[rows], self.lengths[rows]
        return self._replace(starts=starts, lengths=lengths, text_scale=self.text_scale[rows])

    def positions(self) -> Array:
        """The row of `ids` of each word of each text."""
        return positions(self.starts, self.lengths)

    def packed(self) -> "Encoded":
        """The same texts, end to end on ids of their own."""
        starts = self.lengths.cumsum() - self.lengths
        return self._replace(ids=self.ids.take(self.positions(), axis=0), starts=starts)

    def scale(self) -> Array:
        """(N, K), for texts that lie end to end."""
        by_text = self.text_scale.repeat(self.lengths * self.ids.shape[1])
        return self.feature_scale.take(self.ids) * by_text.reshape(self.ids.shape)

    def batch(self, rows: Any, steps: Any) -> tuple[Any, Any, Any]:
        """(tokens, lengths, scale) of some texts. The fields may be tensors on a device."""
        tokens = padded(self.ids, self.starts[rows], steps)
        scale = gathered(self.feature_scale, tokens)
        scale *= self.text_scale[rows][:, None, None]
        return tokens, self.lengths[rows], scale


def positions(starts: Array, lengths: Array) -> Array:
    """The runs start, start + 1, … of these lengths, one after another."""
    packed_starts = lengths.cumsum() - lengths
    return np.arange(lengths.sum()) + (starts - packed_starts).repeat(lengths)


def gathered(values: Any, places: Any) -> Any:
    """values[places]. NumPy's `take` is several times faster, and torch's is missing on mps."""
    return values.take(places) if isinstance(values, np.ndarray) else values[places]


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
    if not len(rows) or size * lengths[rows[-1]] <= room:
        return [rows[start : start + size] for start in range(0, len(rows), size)]
    batches, start, words = [], 0, 0
    for end, length in enumerate(lengths[rows].tolist()):
        positions = (end - start + 1) * length
        wasteful = end > start and positions > max(room, 2 * (words + length))
        if end - start == size or wasteful:
            batches.append(rows[start:end])
            start, words = end, 0
        words += length
    return [*batches, rows[start:]]
