"""The classifiers on the CPU kernels, from word ids to logits and back, with no work on padding.

They have the NumPy twins' two passes, and the modules, training and prediction all call these.
The word table's gradient is (rows, values). `learning` says that a backward pass may follow, and
`learned` names the weights that need a gradient.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from manual.words import Gradients, Weights
from rnn_torch.kernels.cpu import bptt, dense, layout, operands, pooling, recurrence, rows
from rnn_torch.kernels.cpu.cells import Cell
from rnn_torch.kernels.cpu.jit import Array, OptionalArray
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.cpu.threads import Team


class Bag:
    """The softmax classifier."""

    weights = "W", "b"
    per_word = False

    def forward(
        self, weights: Weights, words: rows.Words, team: Team, learning: bool
    ) -> tuple[Array, Any]:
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


class Recurrent:
    """A recurrent classifier. It reads its last state or, with pool="max", each unit's maximum."""

    per_word = False

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.weights = "embedding", *layer_shapes(cell, 1, 1), "W_hy", "b_y"

    def forward(
        self, weights: Weights, words: rows.Words, team: Team, learning: bool, pool: str = "last"
    ) -> tuple[Array, Saved]:
        places, layer = layout.end_to_end(words.lengths), layer_of(weights)
        x, terms = rows.lookup(weights.get("embedding", weights["W_xh"]), words, places, team)
        H = len(layer.W_hh)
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
        for name in set(self.weights) - {table, "embedding", *grads}:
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


def layer_shapes(cell: Cell, D: int, H: int) -> dict[str, tuple[int, ...]]:
    """A second bias matters only where a gate keeps its two inputs apart."""
    Z = cell.gates * H
    shapes = {"W_xh": (D, Z), "W_hh": (H, Z), "b_h": (Z,)}
    return shapes | {"b_hh": (Z,)} if cell.split else shapes


def layer_of(weights: Weights, suffix: str = "") -> operands.Weights:
    W_xh = weights["W_xh" + suffix] if "embedding" in weights else None
    b_hh = weights["b_hh" + suffix][None] if "b_hh" in weights else None
    return operands.Weights(W_xh, weights["W_hh" + suffix], weights["b_h" + suffix][None], b_hh)
