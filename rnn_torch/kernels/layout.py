"""Where the steps of a batch's sequences lie among the rows of a matrix."""

import functools
from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.tiles import Array


class Layout(NamedTuple):
    """Step t of sequence b is row `starts[b] + t * step`, for t < lengths[b]."""

    starts: Array
    step: int
    lengths: Array
    order: Array  # the sequences, longest first
    words: int

    def reversed(self) -> "Layout":
        return self._replace(starts=self.starts + (self.lengths - 1) * self.step, step=-self.step)


def _layout(starts: Array, step: int, lengths: Array) -> Layout:
    return Layout(starts, step, lengths, (-lengths).argsort(kind="stable"), int(lengths.sum()))


def end_to_end(lengths: Array) -> Layout:
    """One sequence after another, with no padding."""
    return _layout(lengths.cumsum() - lengths, 1, lengths)


def padded(lengths: Array, steps: int, batch_first: bool) -> Layout:
    """The rows of a (B, T, ·) or (T, B, ·) array."""
    batch = np.arange(len(lengths))
    return (
        _layout(batch * steps, 1, lengths) if batch_first else _layout(batch, len(batch), lengths)
    )


@functools.lru_cache(64)
def full(batch: int, steps: int, batch_first: bool) -> Layout:
    return padded(np.full(batch, steps), steps, batch_first)


def pooled(lengths: Array) -> Layout:
    """All the steps of a sequence in one row."""
    return _layout(np.arange(len(lengths)), 0, lengths)
