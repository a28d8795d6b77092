"""From word ids to vectors, and from those vectors' gradients back to the word table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
Gradients = dict[str, Any]  # an array, or (rows, values) for a sparse table


class Words(NamedTuple):
    """A batch without its padding: N real words, of K scaled features each."""

    lengths: Array  # (B,)
    real: Array  # (B, T), True where a word stands
    ids: Array  # (N, K)
    scale: Array  # (N, K)


def real_words(
    table: Array, tokens: ArrayLike, lengths: ArrayLike | None, scale: ArrayLike | None
) -> Words:
    """Check a batch of (B, T) or (B, T, K) ids, and drop its padding."""
    tokens, lengths = np.asarray(tokens), np.asarray(lengths)
    scale = np.ones(tokens.shape) if scale is None else np.asarray(scale)
    if tokens.ndim not in (2, 3) or scale.shape != tokens.shape:
        raise ValueError(f"tokens {tokens.shape} and scale must both be (B, T) or (B, T, K)")
    if tokens.ndim == 2:
        tokens, scale = tokens[..., None], scale[..., None]
    if lengths.shape != tokens.shape[:1]:
        raise ValueError(f"lengths must have shape {tokens.shape[:1]}, not {lengths.shape}")
    lengths = whole_numbers("lengths", lengths, tokens.shape[1])
    real = np.arange(tokens.shape[1]) < lengths[:, None]
    ids = whole_numbers("token ids", tokens[real], len(table) - 1)
    return Words(lengths, real, ids, scale[real].astype(table.dtype))


def whole_numbers(name: str, values: Array, highest: int) -> Array:
    if values.size and (
        values.dtype.kind not in "iu" or values.min() < 0 or values.max() > highest
    ):
        found = f"{values.dtype} from {values.min()} to {values.max()}"
        raise ValueError(f"{name} must be integers from 0 to {highest}, but are {found}")
    return values.astype(np.int64)


def lookup(table: Array, words: Words) -> Array:
    """x[t] = Σₖ scale[t, k] table[id[t, k]], and 0 on padding. (1)"""
    x = np.zeros((*words.real.shape, table.shape[1]), table.dtype)  # (B, T, D)
    x[words.real] = np.einsum("nk,nkd->nd", words.scale, table[words.ids])
    return x


def lookup_backward(table: Array, words: Words, dx: Array, sparse: bool) -> Any:
    """Each use of a word adds its scaled dx[t] to the word's row. (12)"""
    width = table.shape[1]
    rows, slots = np.unique(words.ids, return_inverse=True)
    uses = words.scale[:, :, None] * dx[words.real][:, None, :]  # (N, K, D)
    values = np.zeros((len(rows), width), table.dtype)
    # `values[slots] += uses` would count a repeated word once. add.at is fastest on flat cells.
    cells = slots.reshape(-1, 1) * width + np.arange(width)
    np.add.at(values.ravel(), cells.ravel(), uses.ravel())
    if sparse:
        return rows, values
    dtable = np.zeros_like(table)
    dtable[rows] = values
    return dtable
