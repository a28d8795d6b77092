"""Texts as numbers: every token's feature ids and scales."""

from typing import NamedTuple

import numpy as np

from manual.words import Array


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

    def has_any(self, marked: Array, columns: list[bool]) -> Array:
        """For texts that lie end to end: whether each has a marked feature in those columns."""
        found = np.zeros(len(self.ids) + 1, np.int64)
        (marked.take(self.ids) @ np.array(columns)).cumsum(out=found[1:])
        return found[self.starts + self.lengths] > found[self.starts]

    def batch(self, rows: Array | slice, steps: Array) -> tuple[Array, Array, Array]:
        """(tokens, lengths, scale) of some texts. The padding holds the words that follow."""
        places = self.starts[rows][:, None] + steps
        tokens = self.ids.take(places, axis=0, mode="clip").astype(np.int64)
        scale = self.feature_scale.take(tokens)
        scale *= self.text_scale[rows][:, None, None]
        return tokens, self.lengths[rows], scale


def positions(starts: Array, lengths: Array) -> Array:
    """The runs start, start + 1, … of these lengths, one after another."""
    packed_starts = lengths.cumsum() - lengths
    return np.arange(lengths.sum()) + (starts - packed_starts).repeat(lengths)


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
