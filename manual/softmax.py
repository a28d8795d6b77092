"""Softmax regression, with its gradient written out.

Numbers like (14) cite docs/classifiers.md. The twin is rnn_torch/modules/softmax.py.
"""

import numpy as np
from numpy.typing import ArrayLike

from manual.losses import cross_entropy
from manual.words import Array, Gradients, Weights, Words, lookup, lookup_backward, real_words


def forward(
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike | None = None,
    scale: ArrayLike | None = None,
) -> tuple[Array, Words | Array]:
    """The logits (B, C) of padded texts or, without lengths, of dense vectors (B, features)."""
    W, b = weights["W"], weights["b"]
    if lengths is None:
        x = np.asarray(tokens)
        if x.dtype.kind != "f":
            raise ValueError("token ids need lengths, and dense vectors must be floats")
        return x @ W + b, x  # (14)
    words = real_words(W, tokens, lengths, scale)
    return lookup(W, words).sum(axis=1) + b, words  # (14): a bag times W is a sum of rows


def backward(weights: Weights, x: Words | Array, dy: Array, sparse: bool = False) -> Gradients:
    if not isinstance(x, Words):
        return {"W": x.T @ dy, "b": dy.sum(axis=0)}  # (17)
    every_word = np.broadcast_to(dy[:, None], (*x.real.shape, dy.shape[1]))  # (B, T, C)
    return {"W": lookup_backward(weights["W"], x, every_word, sparse), "b": dy.sum(axis=0)}  # (17)


def loss_and_grads(
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike | None,
    labels: ArrayLike,
    scale: ArrayLike | None = None,
    sparse: bool = False,
) -> tuple[float, Gradients]:
    """The mean loss and its gradients. Labels are classes (B,) or distributions (B, C)."""
    y, x = forward(weights, tokens, lengths, scale)
    loss, dy = cross_entropy(y, labels)  # (15), (16)
    return loss, backward(weights, x, dy, sparse)
