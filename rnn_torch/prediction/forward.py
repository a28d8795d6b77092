"""Logits of encoded texts, from the CPU kernels or from the NumPy twins."""

from collections.abc import Callable

import numpy as np

from manual.words import Weights
from rnn_torch.kernels import layout, recurrence, rows, window
from rnn_torch.kernels.threads import ALONE
from rnn_torch.text.encoded import Array, Encoded, in_batches


def _sums(table: Array, texts: Encoded, pooled: bool) -> tuple[Array, layout.Layout]:
    places = (layout.pooled if pooled else layout.end_to_end)(texts.lengths)
    x = np.empty((len(texts.lengths) if pooled else places.words, table.shape[1]), table.dtype)
    rows.lookup(table, rows.entries(texts.ids, texts.scale(), texts.starts, places), x, ALONE)
    return x, places


def elman(weights: Weights, texts: Encoded) -> Array:
    x, places = _sums(weights.get("embedding", weights["W_xh"]), texts, pooled=False)
    none, W_hh = x[:0], weights["W_hh"]
    W_xh = weights["W_xh"] if "embedding" in weights else none
    h = np.empty((len(texts.lengths), len(W_hh)), x.dtype)
    recurrence.forward(
        x, W_xh, W_hh, weights["b_h"][None], none, False, places, none, none, h, ALONE
    )
    return h @ weights["W_hy"].astype(float) + weights["b_y"]


def softmax(weights: Weights, texts: Encoded) -> Array:
    return _sums(weights["W"], texts, pooled=True)[0] + weights["b"]


def tagger(weights: Weights, texts: Encoded, activation: str) -> Array:
    embedding, W, b, U = (weights[name] for name in ("embedding", "W", "b", "U"))
    places, centres, total = window.word_rows(texts.lengths, len(W) // embedding.shape[1] // 2)
    vectors = np.empty((total, embedding.shape[1]), W.dtype)
    features = rows.entries(texts.ids, texts.scale(), texts.starts, places)
    rows.lookup(embedding, features, vectors, ALONE)
    return window.forward(vectors, centres, W, b[None], U, activation, vectors[:0], ALONE)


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
