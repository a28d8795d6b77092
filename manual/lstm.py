"""The LSTM classifier, with backpropagation through time written out.

The letters are those of manual/elman.py, and numbers like (37) cite docs/gates.md. The weights hold
the gates i, f, g and o side by side, in torch's order. The twin is rnn_torch/modules/lstm.py.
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
    c: Array  # (T + 1, B, H)
    gates: list[tuple[Array, ...]]  # i, f, g and o of each step, all (B, H)


def forward(
    weights: Weights, tokens: ArrayLike, lengths: ArrayLike, scale: ArrayLike | None = None
) -> tuple[Array, Activations]:
    """The logits (B, C) of texts padded on the right."""
    W_hh = weights["W_hh"]
    words, x, from_x = gated.inputs(weights, tokens, lengths, scale)
    B, T = words.real.shape

    h = np.zeros((T + 1, B, len(W_hh)), W_hh.dtype)
    c = np.zeros((T + 1, B, len(W_hh)), W_hh.dtype)
    gates: list[tuple[Array, ...]] = []
    for t in range(T):
        z_i, z_f, z_g, z_o = np.hsplit(from_x[t] + h[t] @ W_hh, 4)
        i, f, g, o = sigmoid(z_i), sigmoid(z_f), np.tanh(z_g), sigmoid(z_o)  # (37)
        c[t + 1] = f * c[t] + i * g  # (38)
        h[t + 1] = o * np.tanh(c[t + 1])  # (39)
        gates.append((i, f, g, o))
    return gated.logits(weights, h, words), Activations(words, x, h, c, gates)


def from_states(weights: Weights, saved: Activations, dh: Array, sparse: bool) -> Gradients:
    """Carries dh from each state to the one before, in place, and returns the gradients."""
    words, x, h, c, gates = saved
    W_hh, (B, T) = weights["W_hh"], words.real.shape

    dc = np.zeros_like(c)
    dz = np.zeros((T, B, W_hh.shape[1]), W_hh.dtype)
    for t in reversed(range(T)):
        i, f, g, o = gates[t]
        tanh_c = np.tanh(c[t + 1])
        dc[t + 1] += dh[t + 1] * o * (1 - tanh_c**2)  # (40)
        dz_i = dc[t + 1] * g * i * (1 - i)  # (41)
        dz_f = dc[t + 1] * c[t] * f * (1 - f)  # (41)
        dz_g = dc[t + 1] * i * (1 - g**2)  # (41)
        dz_o = dh[t + 1] * tanh_c * o * (1 - o)  # (41)
        dz[t] = np.hstack([dz_i, dz_f, dz_g, dz_o])
        dc[t] = dc[t + 1] * f  # (42)
        dh[t] += dz[t] @ W_hh.T  # (42)

    dW_hh = np.tensordot(h[:-1], dz, STEPS_AND_TEXTS)  # (10)
    return {"W_hh": dW_hh} | to_inputs(weights, words, x, dz, sparse)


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
