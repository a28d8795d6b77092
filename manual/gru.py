"""The GRU classifier, with backpropagation through time written out.

The letters are those of manual/elman.py, and numbers like (31) cite docs/gates.md. The weights hold
the gates r, u and n side by side, in torch's order. The twin is rnn_torch/modules/gru.py.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from manual import gated
from manual.elman import STEPS_AND_TEXTS, from_logits, to_inputs
from manual.losses import cross_entropy, sigmoid
from manual.words import Array, Gradients, Weights, Words


class Activations(NamedTuple):
    words: Words
    x: Array  # (T, B, D)
    h: Array  # (T + 1, B, H)
    gates: list[tuple[Array, ...]]  # r, u, n and h_n of each step, all (B, H)


def forward(
    weights: Weights, tokens: ArrayLike, lengths: ArrayLike, scale: ArrayLike | None = None
) -> tuple[Array, Activations]:
    """The logits (B, C) of texts padded on the right."""
    W_hh, b_hh = weights["W_hh"], weights["b_hh"]
    words, x, from_x = gated.inputs(weights, tokens, lengths, scale)
    B, T = words.real.shape

    h = np.zeros((T + 1, B, len(W_hh)), W_hh.dtype)
    gates: list[tuple[Array, ...]] = []
    for t in range(T):
        x_r, x_u, x_n = np.hsplit(from_x[t], 3)
        h_r, h_u, h_n = np.hsplit(h[t] @ W_hh + b_hh, 3)  # (30)
        r = sigmoid(x_r + h_r)  # (31)
        u = sigmoid(x_u + h_u)  # (31)
        n = np.tanh(x_n + r * h_n)  # (32)
        h[t + 1] = (1 - u) * n + u * h[t]  # (33)
        gates.append((r, u, n, h_n))
    return gated.logits(weights, h, words), Activations(words, x, h, gates)


def from_states(weights: Weights, saved: Activations, dh: Array, sparse: bool) -> Gradients:
    """Carries dh from each state to the one before, in place, and returns the gradients."""
    words, x, h, gates = saved
    W_hh, (B, T) = weights["W_hh"], words.real.shape

    dfrom_x, dfrom_h = np.zeros((2, T, B, W_hh.shape[1]), W_hh.dtype)
    for t in reversed(range(T)):
        r, u, n, h_n = gates[t]
        dz_n = dh[t + 1] * (1 - u) * (1 - n**2)  # (34)
        dz_u = dh[t + 1] * (h[t] - n) * u * (1 - u)  # (34)
        dz_r = dz_n * h_n * r * (1 - r)  # (35)
        dfrom_x[t] = np.hstack([dz_r, dz_u, dz_n])
        dfrom_h[t] = np.hstack([dz_r, dz_u, dz_n * r])  # (35)
        dh[t] += dh[t + 1] * u + dfrom_h[t] @ W_hh.T  # (36)

    dW_hh = np.tensordot(h[:-1], dfrom_h, STEPS_AND_TEXTS)  # (10)
    db_hh = dfrom_h.sum(axis=(0, 1))  # (10)
    return {"W_hh": dW_hh, "b_hh": db_hh} | to_inputs(weights, words, x, dfrom_x, sparse)


def backward(weights: Weights, saved: Activations, dy: Array, sparse: bool = False) -> Gradients:
    grads, dh = from_logits(weights, saved.words, saved.h, dy)
    return grads | from_states(weights, saved, dh, sparse)


def loss_and_grads(
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    labels: ArrayLike,
    scale: ArrayLike | None = None,
    sparse: bool = False,
) -> tuple[float, Gradients]:
    y, saved = forward(weights, tokens, lengths, scale)
    loss, dy = cross_entropy(y, labels)
    return loss, backward(weights, saved, dy, sparse)
