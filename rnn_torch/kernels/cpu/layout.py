"""Where the steps of a batch's sequences lie among the rows of a matrix."""

import functools
from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, inner


class Layout(NamedTuple):
    """Step t of sequence b is at `starts[b] + t * step`, for t < lengths[b]. See `row_of`."""

    starts: Array
    step: int
    lengths: Array
    order: Array  # the sequences, longest first
    words: int  # the sum of the lengths
    rows: int  # in the matrix, padding included
    first_rows: Array = np.empty(0, np.int64)  # of each step, for a PackedSequence

    def reversed(self) -> "Layout":
        last_steps = self.starts + (self.lengths - 1) * self.step
        return self._replace(starts=last_steps, step=-self.step)


@inner
def row_of(layout: Layout, b: int, t: int) -> int:
    place = layout.starts[b] + t * layout.step
    return layout.first_rows[place] + b if len(layout.first_rows) else place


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


def padded(lengths: Array, steps: int) -> Layout:
    """The rows of a (T, B, ·) array."""
    sequences, rows = np.arange(len(lengths)), len(lengths) * steps
    return _layout(sequences, len(lengths), lengths, rows, longest=steps)


def packed(batch_sizes: Array) -> Layout:
    """Step after step, each with a row for the sequences that reach it, longest first."""
    if not len(batch_sizes) or batch_sizes[-1] < 1 or (np.diff(batch_sizes) > 0).any():
        raise ValueError("a PackedSequence's batch sizes must be above 0, and must not grow")
    ends = batch_sizes.cumsum(dtype=np.int64)
    lengths = np.searchsorted(-batch_sizes, -np.arange(batch_sizes[0]))
    layout = _layout(np.zeros_like(lengths), 1, lengths, int(ends[-1]), len(batch_sizes))
    return layout._replace(first_rows=ends - batch_sizes)


@functools.lru_cache(64)
def full(batch: int, steps: int) -> Layout:
    return padded(np.full(batch, steps), steps)


def pooled(lengths: Array) -> Layout:
    """All the steps of a sequence in one row."""
    return end_to_end(lengths)._replace(starts=np.arange(len(lengths)), step=0, rows=len(lengths))
