"""The classifiers on the CPU kernels."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from manual.words import Gradients, Weights
from rnn_torch.kernels.cpu import bptt, dense, layout, operands, pooling, recurrence, rows
from rnn_torch.kernels.cpu.cells import Cell
from rnn_torch.kernels.cpu.jit import Array, OptionalArray
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.interface import ModelKernel, Team, Words


class Bag(ModelKernel[rows.Terms]):
    """The softmax classifier."""

    def forward(
        self,
        weights: Weights,
        words: Words,
        team: Team,
        learning: bool,
        switches: Mapping[str, str],
    ) -> tuple[Array, rows.Terms]:
        sums, terms = rows.lookup(weights["W"], words, layout.pooled(words.lengths), team)
        return sums + weights["b"], terms

    def backward(
        self, weights: Weights, saved: rows.Terms, dy: Array, learned: Collection[str], team: Team
    ) -> Gradients:
        grads: Gradients = {"b": dy.sum(axis=0)}
        if "W" in learned:
            grads["W"] = rows.lookup_backward(dy, saved, team)
        return grads


class Saved(NamedTuple):
    places: layout.Layout
    terms: rows.Terms
    values: operands.Values
    kept: OptionalArray
    read: Array  # (B, H): what the output layer takes


class Recurrent(ModelKernel[Saved]):
    """A recurrent classifier. It reads its last state or, with pool="max", each unit's maximum."""

    fastest_up_to = recurrence.MAX_HIDDEN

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
        places, layer = layout.end_to_end(words.lengths), layer_of(weights)
        x, terms = rows.lookup(weights.get("embedding", weights["W_xh"]), words, places, team)
        H, pool = len(layer.W_hh), switches["pool"]
        if pool == "last":
            values = operands.Values(x=x, h_n=np.empty((len(words.lengths), H), x.dtype))
        else:
            values = operands.Values(x=x, states=borrow((places.rows, H), x.dtype))
        kept = operands.room_to_keep(self.cell, H, x.dtype, places) if learning else None
        recurrence.forward(self.cell, layer, places, values, team, kept)
        read = values.h_n if pool == "last" else pooling.forward(values.states, places)
        y = dense.matmul(read, weights["W_hy"], team) + weights["b_y"]
        return y, Saved(places, terms, values, kept, read)

    def backward(
        self, weights: Weights, saved: Saved, dy: Array, learned: Collection[str], team: Team
    ) -> Gradients:
        places, terms, values, kept, read = saved
        table = "embedding" if "embedding" in weights else "W_xh"
        grads: Gradients = {"W_hy": dense.matmul(read.T, dy, team), "b_y": dy.sum(axis=0)}
        for name in weights.keys() - {table, *grads}:
            grads[name] = np.empty_like(weights[name])

        dx = None
        if table in learned:  # a projected x is not read again, so its gradient takes its place
            dx = values.x if table == "W_xh" else borrow(values.x.shape, dy.dtype)
        dread = dense.matmul(dy, weights["W_hy"].T, team)
        if read is values.h_n:
            dvalues = operands.Values(x=dx, h_n=dread)
        else:
            dstates = pooling.backward(values.states, places, read, dread)
            dvalues = operands.Values(x=dx, states=dstates)
        layer, dlayer = layer_of(weights), layer_of(weights | grads)
        bptt.backward(self.cell, layer, places, values.x, kept, dvalues, dlayer, team)
        if dx is not None:
            grads[table] = rows.lookup_backward(dx, terms, team)
        return grads


def layer_of(weights: Weights, suffix: str = "") -> operands.Weights:
    W_xh = weights["W_xh" + suffix] if "embedding" in weights else None
    b_hh = weights["b_hh" + suffix][None] if "b_hh" in weights else None
    return operands.Weights(W_xh, weights["W_hh" + suffix], weights["b_h" + suffix][None], b_hh)
