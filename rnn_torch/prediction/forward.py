"""Logits of encoded texts, from the CPU kernels or from the NumPy twins."""

from collections.abc import Callable
from typing import Any

import numpy as np

from manual.words import Weights
from rnn_torch.kernels import activations, classifiers, rows, window
from rnn_torch.kernels.threads import ALONE
from rnn_torch.text.encoded import Array, Encoded, in_batches


def _logits(kernel: Any, weights: Weights, texts: Encoded, **settings: str) -> Array:
    weights = {name: np.require(value, np.float32, "CAW") for name, value in weights.items()}
    words = rows.Words(texts.ids, texts.scale(), texts.starts, texts.lengths)
    return kernel.forward(weights, words, ALONE, **settings)[0]


def elman(weights: Weights, texts: Encoded) -> Array:
    return _logits(classifiers.LastState(activations.Tanh()), weights, texts)


def softmax(weights: Weights, texts: Encoded) -> Array:
    return _logits(classifiers.Bag(), weights, texts)


def tagger(weights: Weights, texts: Encoded, activation: str) -> Array:
    return _logits(window.Window(), weights, texts, activation=activation)


def by_twin(
    forward: Callable[[Array, Array, Array], Array], texts: Encoded, columns: int, per_word: bool
) -> Array:
    """`forward(tokens, lengths, scale)` on padded batches, put back in the order of the texts."""
    lengths, starts = texts.lengths, texts.starts
    logits = np.empty((len(texts.ids) if per_word else len(lengths), columns))
    for batch in in_batches(lengths.argsort(kind="stable"), lengths, size=64, room=1024):
        steps = np.arange(lengths[batch[-1]])
        y = forward(*texts.batch(batch, starts[batch], steps))
        if per_word:
            real = steps < lengths[batch, None]
            logits[(starts[batch, None] + steps)[real]] = y[real]
        else:
            logits[batch] = y
    return logits
