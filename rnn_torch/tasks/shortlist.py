"""Picks the texts that are most worth labelling: those that the model is least sure of.

Near-copies would all teach the same thing, so only one of them is taken.
"""

from collections.abc import Sequence

import numpy as np

from manual.words import Array
from rnn_torch.errors import InputError
from rnn_torch.text.copies import groups_of


def doubts(p: Array, known: Array, several: bool) -> Array:
    """From 0 to 1: how near each text's answer is to another one.

    A text with no known word gets -1. It is mostly junk, which only looks like a close call.
    """
    if several:
        margins = np.abs(2 * p - 1).min(axis=1)
    else:
        second, best = np.partition(p, -2, axis=1)[:, -2:].T
        margins = best - second
    return np.where(known, 1 - margins, -1)


class Shortlist:
    """It takes a file a piece at a time, and holds only the best rows so far."""

    def __init__(self, size: int) -> None:
        if size < 1:
            raise InputError(f"the number of rows to label must be at least 1, not {size}")
        self.size = size
        self.rows: list[int] = []  # the most doubtful first
        self._texts: list[str] = []
        self._doubts = np.empty(0)

    def consider(self, rows: Sequence[int], texts: Sequence[str], doubts: Array) -> None:
        bar = self._doubts[-1] if len(self.rows) == self.size else -np.inf
        new = [i for i in np.flatnonzero(doubts > bar).tolist() if texts[i].strip()]
        if not new:
            return
        all_rows = [*self.rows, *(rows[i] for i in new)]
        all_texts = [*self._texts, *(texts[i] for i in new)]
        all_doubts = np.append(self._doubts, doubts[new])

        order = np.argsort(-all_doubts, kind="stable")
        firsts = groups_of([all_texts[i] for i in order], largest_share=1)
        kept = order[np.unique(firsts)][: self.size]
        self.rows = [all_rows[i] for i in kept]
        self._texts = [all_texts[i] for i in kept]
        self._doubts = all_doubts[kept]
