"""The two ends that the GRU and the LSTM share. The way back through them is the Elman twin's."""

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array, Weights, Words, lookup, real_words


def inputs(
    weights: Weights, tokens: ArrayLike, lengths: ArrayLike, scale: ArrayLike | None
) -> tuple[Words, Array, Array]:
    """The checked words, x (T, B, D), and x W_xh + b_h (T, B, gates * H)."""
    W_xh = weights["W_xh"]
    table = weights.get("embedding", W_xh)
    words = real_words(table, tokens, lengths, scale)
    x = lookup(table, words).swapaxes(0, 1)  # (1)
    return words, x, (x @ W_xh if "embedding" in weights else x) + weights["b_h"]  # (30)


def logits(weights: Weights, h: Array, words: Words) -> Array:
    last = h[words.lengths, np.arange(len(words.lengths))]
    return last @ weights["W_hy"] + weights["b_y"]  # (3)
