"""MinHash: two texts agree in about as many of their hashes as they share of their features."""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, inner, kernel

BANDS, BAND = 10, 3  # texts are compared if they agree in one whole band of hashes
HASHES = 32  # a whole number of vectors, and at least BANDS * BAND
NO_WORDS = np.iinfo(np.uint32).max
_FACTORS = np.random.default_rng(0).integers(NO_WORDS, size=HASHES, dtype=np.uint32) | 1
_PAIR = 0x5851F42D4C957F2D  # any large odd number, to make one key of two


class Forest(NamedTuple):
    """Groups of texts: following `parents` leads to a group's root, which has its size."""

    parents: Array
    sizes: Array


@kernel
def _sign(keys: Array, owners: Array, factors: Array, signatures: Array) -> None:
    for i in range(len(keys)):
        follows = i > 0 and owners[i - 1] == owners[i]
        word = np.uint32(keys[i] >> 32)
        pair = np.uint32((keys[i - 1] * _PAIR + keys[i]) * _PAIR >> 32) if follows else word
        signature = signatures[owners[i]]
        for j in range(len(factors)):
            lower = min(np.uint32(word * factors[j]), np.uint32(pair * factors[j]))
            signature[j] = min(signature[j], lower)


def signatures(keys: Array, owners: Array, texts: int) -> Array:
    """(texts, HASHES), over the words and word pairs. Word i belongs to text owners[i]."""
    found = np.full((texts, HASHES), NO_WORDS, np.uint32)
    _sign(keys, owners, _FACTORS, found)
    return found


@inner
def _root(parents: Array, text: int) -> int:
    while parents[text] != text:
        text = parents[text]
    return text


@kernel
def join_similar(pairs: Array, signatures: Array, forest: Forest, alike: int, largest: int) -> None:
    """Joins the groups of pairs (n, 2), up to the `largest` size.

    It is their roots that must agree in `alike` hashes, or small changes would chain without end.
    """
    parents, sizes = forest
    for i in range(len(pairs)):
        a, b = _root(parents, pairs[i, 0]), _root(parents, pairs[i, 1])
        agreeing = 0
        for j in range(signatures.shape[1]):
            agreeing += signatures[a, j] == signatures[b, j]
        if agreeing >= alike and a != b and sizes[a] + sizes[b] <= largest:
            small, large = (a, b) if sizes[a] < sizes[b] else (b, a)  # so that trees stay low
            parents[small] = large
            sizes[large] += sizes[small]
