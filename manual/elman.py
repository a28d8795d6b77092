"""The Elman classifier, with backpropagation through time written out.

B texts of up to T words, H hidden units, C classes. `dh` is the gradient of the loss by h, and
numbers like (2) cite the equations of docs/bptt.md. The twin is rnn_torch/modules/elman.py.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from manual.losses import cross_entropy
from manual.sgd import sgd_step
from manual.words import Array, Gradients, Weights, Words, lookup, lookup_backward, real_words

__all__ = ["backward", "forward", "loss_and_grads", "sgd_step"]

STEPS_AND_TEXTS = (0, 1), (0, 1)  # the axes that a weight's gradient is summed over


class Activations(NamedTuple):
    """What the backward pass needs from the forward pass."""

    words: Words
    x: Array  # (T, B, D)
    h: Array  # (T + 1, B, H): h[t + 1] here is the state after word t, and h[0] is 0


def forward(
    weights: Weights, tokens: ArrayLike, lengths: ArrayLike, scale: ArrayLike | None = None
) -> tuple[Array, Activations]:
    """The logits (B, C) of texts padded on the right."""
    W_xh, W_hh, b_h = weights["W_xh"], weights["W_hh"], weights["b_h"]
    table = weights.get("embedding", W_xh)
    words = real_words(table, tokens, lengths, scale)
    B, T = words.real.shape

    x = lookup(table, words).swapaxes(0, 1)  # (1)
    # A one-hot vector times W_xh is a row of W_xh, which the lookup has already given.
    z = (x @ W_xh if "embedding" in weights else x) + b_h  # (T, B, H)
    h = np.zeros((T + 1, B, len(W_hh)), W_hh.dtype)
    for t in range(T):
        h[t + 1] = np.tanh(z[t] + h[t] @ W_hh)  # (2)

    last = h[words.lengths, np.arange(B)]  # the states past a text's end are never read
    y = last @ weights["W_hy"] + weights["b_y"]  # (3)
    return y, Activations(words, x, h)


def through_time(W_hh: Array, h: Array, dh: Array) -> Array:
    """Carries dh from each state to the one before, in place, and returns dz (T, B, H)."""
    dz = 1 - h[1:] ** 2  # the slope of tanh
    for t in reversed(range(len(dz))):
        dz[t] *= dh[t + 1]  # (9)
        dh[t] += dz[t] @ W_hh.T  # (11); with a loss at every step, (48)
    return dz


def backward(weights: Weights, saved: Activations, dy: Array, sparse: bool = False) -> Gradients:
    """Every parameter's gradient, given the logits' gradient dy (B, C)."""
    grads, dh = from_logits(weights, saved.words, saved.h, dy)
    return grads | from_states(weights, saved, dh, sparse)


def from_logits(weights: Weights, words: Words, h: Array, dy: Array) -> tuple[Gradients, Array]:
    """The output layer's gradients, and the part of each dh that comes straight from the loss."""
    last = words.lengths, np.arange(len(dy))
    grads: Gradients = {"W_hy": h[last].T @ dy, "b_y": dy.sum(axis=0)}  # (7)
    dh = np.zeros_like(h)  # it stays 0 past a text's end, so padding gets no gradient
    dh[last] = dy @ weights["W_hy"].T  # (8)
    return grads, dh


def from_states(weights: Weights, saved: Activations, dh: Array, sparse: bool) -> Gradients:
    """The other gradients, given that part of each dh."""
    words, x, h = saved
    dz = through_time(weights["W_hh"], h, dh)
    dW_hh = np.tensordot(h[:-1], dz, STEPS_AND_TEXTS)  # (10)
    return {"W_hh": dW_hh} | to_inputs(weights, words, x, dz, sparse)


def to_inputs(weights: Weights, words: Words, x: Array, dz: Array, sparse: bool) -> Gradients:
    """The gradients of b_h, W_xh and any embedding."""
    W_xh = weights["W_xh"]
    grads: Gradients = {"b_h": dz.sum(axis=(0, 1))}  # (10)
    if "embedding" in weights:
        grads["W_xh"] = np.tensordot(x, dz, STEPS_AND_TEXTS)  # (10)
        dx = dz @ W_xh.T  # (12)
        grads["embedding"] = lookup_backward(weights["embedding"], words, dx.swapaxes(0, 1), sparse)
    else:
        grads["W_xh"] = lookup_backward(W_xh, words, dz.swapaxes(0, 1), sparse)  # (12)
    return grads


def loss_and_grads(
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    labels: ArrayLike,
    scale: ArrayLike | None = None,
    sparse: bool = False,
) -> tuple[float, Gradients]:
    """The batch's mean loss and its gradients. A sparse word-table gradient is (rows, values)."""
    y, saved = forward(weights, tokens, lengths, scale)
    loss, dy = cross_entropy(y, labels)  # (4), (5), (6)
    return loss, backward(weights, saved, dy, sparse)
