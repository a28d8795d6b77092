"""The window tagger, with backpropagation written out.

B sentences of up to T words, N words in all, vectors of D numbers, H hidden units. Numbers like
(18) cite docs/tagger.md. The twin is rnn_torch/modules/window.py.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from manual.losses import binary_cross_entropy, cross_entropy, sigmoid
from manual.words import Array, Gradients, Weights, Words, lookup, lookup_backward, real_words

# f(z), and its slope in terms of a = f(z).
ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "sigmoid": (sigmoid, lambda a: a * (1 - a)),
    "tanh": (np.tanh, lambda a: 1 - a**2),
    "relu": (lambda z: np.maximum(z, 0), lambda a: a > 0),
}


class Activations(NamedTuple):
    words: Words
    x: Array  # (N, window * D)
    a: Array  # (N, H)
    activation: str


def forward(
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    scale: ArrayLike | None = None,
    activation: str = "tanh",
) -> tuple[Array, Activations]:
    """The scores (B, T, tags), 0 on padding. The shape of W gives the window's size."""
    embedding, W, b, U = (weights[name] for name in ("embedding", "W", "b", "U"))
    words = real_words(embedding, tokens, lengths, scale)
    (B, T), window = words.real.shape, len(W) // embedding.shape[1]

    padded = np.pad(lookup(embedding, words), [(0, 0), (window // 2, window // 2), (0, 0)])
    x = np.hstack([padded[:, i : i + T][words.real] for i in range(window)])  # (18)
    a = ACTIVATIONS[activation][0](x @ W + b)  # (19)
    s = np.zeros((B, T, U.shape[1]), U.dtype)
    s[words.real] = a @ U  # (20)
    return s, Activations(words, x, a, activation)


def backward(weights: Weights, saved: Activations, ds: Array, sparse: bool = False) -> Gradients:
    """Every parameter's gradient, given that of the real words' scores, ds (N, tags)."""
    embedding, W, U = weights["embedding"], weights["W"], weights["U"]
    words, x, a, activation = saved
    (B, T), D = words.real.shape, embedding.shape[1]
    window, radius = len(W) // D, len(W) // D // 2

    dz = (ds @ U.T) * ACTIVATIONS[activation][1](a)  # (23)
    dx = dz @ W.T  # (24)
    dpadded = np.zeros((B, T + 2 * radius, D), W.dtype)
    for i in range(window):  # a word stands in several windows, and collects from each
        dpadded[:, i : i + T][words.real] += dx[:, i * D : (i + 1) * D]
    return {
        "U": a.T @ ds,  # (23)
        "W": x.T @ dz,  # (24)
        "b": dz.sum(axis=0),  # (24)
        "embedding": lookup_backward(embedding, words, dpadded[:, radius : radius + T], sparse),
    }


def loss_and_grads(
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    labels: ArrayLike,
    scale: ArrayLike | None = None,
    sparse: bool = False,
    activation: str = "tanh",
) -> tuple[float, Gradients]:
    """The mean loss over the real words, whose tags are in labels (B, T), and its gradients."""
    s, saved = forward(weights, tokens, lengths, scale, activation)
    criterion = binary_cross_entropy if s.shape[2] == 1 else cross_entropy
    loss, ds = criterion(s[saved.words.real], np.asarray(labels)[saved.words.real])  # (21), (22)
    return loss, backward(weights, saved, ds, sparse)
