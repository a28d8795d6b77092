"""Where the steps of a batch's sequences lie among the rows of a matrix."""

import functools
from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.jit import Array


class Layout(NamedTuple):
    """Step t of sequence b is row `starts[b] + t * step`, for t < lengths[b]."""

    starts: Array
    step: int
    lengths: Array
    order: Array  # the sequences, longest first
    words: int  # the sum of the lengths
    rows: int  # in the matrix, padding included

    def reversed(self) -> "Layout":
        last_steps = self.starts + (self.lengths - 1) * self.step
        return self._replace(starts=last_steps, step=-self.step)


def _layout(starts: Array, step: int, lengths: Array, rows: int, longest: int) -> Layout:
    lengths = np.array(lengths, np.int64)  # a copy, so it stays as it was checked
    order = (-lengths).argsort(kind="stable")
    if len(order) and (lengths[order[-1]] < 0 or lengths[order[0]] > longest):
        raise ValueError(f"lengths must be from 0 to {longest}")
    return Layout(starts, step, lengths, order, int(lengths.sum()), rows)


def end_to_end(lengths: Array, gap: int = 0) -> Layout:
    """One sequence after another, with `gap` unused rows around each."""
    ends = (lengths + gap).cumsum(dtype=np.int64)
    rows = int(ends[-1]) + gap if len(ends) else 0
    return _layout(ends - lengths, 1, lengths, rows, longest=max(rows, 0))


def padded(lengths: Array, steps: int, batch_first: bool) -> Layout:
    """The rows of a (B, T, ·) or (T, B, ·) array."""
    sequences, rows = np.arange(len(lengths)), len(lengths) * steps
    if batch_first:
        return _layout(sequences * steps, 1, lengths, rows, longest=steps)
    return _layout(sequences, len(lengths), lengths, rows, longest=steps)


@functools.lru_cache(64)
def full(batch: int, steps: int, batch_first: bool) -> Layout:
    return padded(np.full(batch, steps), steps, batch_first)


def pooled(lengths: Array) -> Layout:
    """All the steps of a sequence in one row."""
    return end_to_end(lengths)._replace(starts=np.arange(len(lengths)), step=0, rows=len(lengths))
