"""The classifiers on the CPU kernels, from word ids to logits and back, with no work on padding.

They have the NumPy twins' two passes, and the modules, training and prediction all call these.
The word table's gradient is (rows, values). `learned` names the weights that need a gradient.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from manual.words import Gradients, Weights
from rnn_torch.kernels import dense, layout, pooling, recurrence, rows
from rnn_torch.kernels.activations import Activation
from rnn_torch.kernels.jit import Array
from rnn_torch.kernels.scratch import borrow
from rnn_torch.kernels.threads import Team


class Bag:
    """The softmax classifier."""

    weights = "W", "b"
    per_word = False

    def forward(self, weights: Weights, words: rows.Words, team: Team) -> tuple[Array, Any]:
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
    values: recurrence.Values
    read: Array  # (B, H): what the output layer takes


class Recurrent:
    """A recurrent classifier. It reads its last state or, with pool="max", each unit's maximum."""

    weights = "embedding", "W_xh", "W_hh", "b_h", "W_hy", "b_y"
    per_word = False

    def __init__(self, cell: Activation) -> None:
        self.cell = cell

    def forward(
        self, weights: Weights, words: rows.Words, team: Team, pool: str = "last"
    ) -> tuple[Array, Saved]:
        places, layer = layout.end_to_end(words.lengths), _layer(weights)
        x, terms = rows.lookup(weights.get("embedding", weights["W_xh"]), words, places, team)
        H = len(layer.W_hh)
        states = x if layer.W_xh is None else borrow((places.rows, H), x.dtype)
        h_n = np.empty((len(words.lengths), H), x.dtype)
        values = recurrence.Values(x=x, states=states, h_n=h_n)
        recurrence.forward(self.cell, layer, places, values, team)
        read = h_n if pool == "last" else pooling.forward(states, places)
        y = dense.matmul(read, weights["W_hy"], team) + weights["b_y"]
        return y, Saved(places, terms, values, read)

    def backward(
        self, weights: Weights, saved: Saved, dy: Array, learned: Collection[str], team: Team
    ) -> Gradients:
        places, terms, values, read = saved
        table = "embedding" if "embedding" in weights else "W_xh"
        grads: Gradients = {"W_hy": dense.matmul(read.T, dy, team), "b_y": dy.sum(axis=0)}
        for name in {"W_xh", "W_hh", "b_h"} - {table}:
            grads[name] = np.empty_like(weights[name])

        dx = borrow(values.x.shape, dy.dtype) if table in learned else None
        dread = dense.matmul(dy, weights["W_hy"].T, team)
        if read is values.h_n:
            dvalues = recurrence.Values(x=dx, h_n=dread)
        else:
            dstates = pooling.backward(values.states, places, read, dread)
            dvalues = recurrence.Values(x=dx, states=dstates)
        dlayer = recurrence.Weights(grads.get("W_xh"), grads["W_hh"], grads["b_h"][None])
        recurrence.backward(self.cell, _layer(weights), places, values, dvalues, dlayer, team)
        if dx is not None:
            grads[table] = rows.lookup_backward(dx, terms, team)
        return grads


def _layer(weights: Weights) -> recurrence.Weights:
    W_xh = weights["W_xh"] if "embedding" in weights else None
    return recurrence.Weights(W_xh, weights["W_hh"], weights["b_h"][None])
