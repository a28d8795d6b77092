"""The recurrent tagger on the CPU kernels."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from manual.words import Gradients, Weights
from rnn_torch.kernels.cpu import bptt, dense, layout, operands, recurrence, rows
from rnn_torch.kernels.cpu.cells import Cell
from rnn_torch.kernels.cpu.classifiers import layer_of
from rnn_torch.kernels.cpu.jit import Array, OptionalArray
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.interface import ModelKernel, Team, Words

SUFFIXES = "", "_reverse"


class Direction(NamedTuple):
    places: layout.Layout
    states: Array  # (N, H)
    kept: OptionalArray


class Saved(NamedTuple):
    x: Array
    terms: rows.Terms
    directions: list[Direction]


class TwoWay(ModelKernel[Saved]):
    per_word = True
    fastest_up_to = 2 * recurrence.MAX_HIDDEN  # of both directions together

    def __init__(self, cell: Cell) -> None:
        self.cell = cell

    def forward(
        self,
        weights: Weights,
        words: Words,
        team: Team,
        learning: bool,
        switches: Mapping[str, str],
    ) -> tuple[Array, Saved]:
        """The scores (N, tags) of the real words."""
        forwards, H = layout.end_to_end(words.lengths), len(weights["W_hh"])
        x, terms = rows.lookup(weights["embedding"], words, forwards, team)
        scores, directions = weights["b_y"], []
        for i, places in enumerate([forwards, forwards.reversed()]):
            states = borrow((places.rows, H), x.dtype)
            kept = operands.room_to_keep(self.cell, H, x.dtype, places) if learning else None
            layer, values = layer_of(weights, SUFFIXES[i]), operands.Values(x=x, states=states)
            recurrence.forward(self.cell, layer, places, values, team, kept)
            scores = scores + dense.matmul(states, np.split(weights["W_hy"], 2)[i], team)
            directions.append(Direction(places, states, kept))
        return scores, Saved(x, terms, directions)

    def backward(
        self, weights: Weights, saved: Saved, ds: Array, learned: Collection[str], team: Team
    ) -> Gradients:
        x, terms, directions = saved
        grads: Gradients = {
            name: np.empty_like(weights[name]) for name in weights.keys() - {"embedding"}
        }
        grads["b_y"], H = ds.sum(axis=0), len(weights["W_hh"])
        dx = borrow((2, *x.shape), x.dtype) if "embedding" in learned else [None, None]
        for i, (places, states, kept) in enumerate(directions):
            half = slice(i * H, (i + 1) * H)
            grads["W_hy"][half] = dense.matmul(states.T, ds, team)
            dvalues = operands.Values(
                x=dx[i], states=dense.matmul(ds, weights["W_hy"][half].T, team)
            )
            layer = layer_of(weights, SUFFIXES[i])
            dlayer = layer_of(weights | grads, SUFFIXES[i])
            bptt.backward(self.cell, layer, places, x, kept, dvalues, dlayer, team)
        if dx[0] is not None:
            dx[0] += dx[1]
            grads["embedding"] = rows.lookup_backward(dx[0], terms, team)
        return grads
