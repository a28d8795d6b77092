"""Finds the copies and near-copies among texts, so that no split puts them on both sides.

Near-copies share most of their words and word pairs, leaving aside case, spaces,
signs, numbers, @names, #tags and "RT".
"""

from collections.abc import Sequence

import numpy as np

from manual.words import Array
from rnn_torch.kernels.cpu import copies, strings
from rnn_torch.text import tokenizer
from rnn_torch.text.chunks import over_chunks
from rnn_torch.text.features import WORDS

COMPARED = 600  # characters, from the middle of a long text, away from any header or signature
SHARED = 0.6  # of two texts' features; one word changed in eight leaves about this much
# Texts from one template would make a single group, which could not be split at all. So a group
# of near-copies stops growing at this share of the texts, though not below this many.
LARGEST_SHARE, LARGEST_ANYWAY = 0.05, 8


def _middle(text: str) -> str:
    start = max(len(text) - COMPARED, 0) // 2
    return text[start : start + COMPARED]


def _signatures(texts: Sequence[str]) -> Array:
    codes = tokenizer.spaced(texts, "unicode")
    keys, spans, lengths = strings.find_features(codes, np.array(WORDS))
    keys, initials = keys[:, 0], codes[spans[:, 0, 0] + 1]
    owners = np.arange(len(texts)).repeat(lengths)
    is_mark = (initials == ord("@")) | (initials == ord("#"))
    counted = tokenizer.is_letter(initials) & (
        keys != strings.line_keys(tokenizer.to_codes(" rt \n"))
    )
    counted[1:] &= ~(is_mark[:-1] & (owners[:-1] == owners[1:]))
    return copies.signatures(keys[counted], owners[counted], len(texts))


def originals_of(texts: Sequence[str]) -> Array:
    """For each text, the first that is exactly the same."""
    first_with: dict[str, int] = {}
    return np.array([first_with.setdefault(text, i) for i, text in enumerate(texts)])


def count_copies(texts: Sequence[str], among: Sequence[str]) -> int:
    """How many of the texts are copies or near-copies of some that are `among` the others."""
    return int((groups_of([*among, *texts])[len(among) :] < len(among)).sum())


def groups_of(texts: Sequence[str], largest_share: float = LARGEST_SHARE) -> Array:
    """For each text, the first text of its group."""
    originals = originals_of(texts)
    forest = copies.Forest(parents=originals, sizes=np.bincount(originals, minlength=len(texts)))
    distinct = np.flatnonzero(forest.sizes)
    signatures = np.concatenate(list(over_chunks(_signatures, [_middle(text) for text in texts])))

    worded = distinct[signatures[distinct, 0] != copies.NO_WORDS]
    largest = max(int(largest_share * len(texts)), LARGEST_ANYWAY)
    for band in range(copies.BANDS):
        hashes = signatures[worded, band * copies.BAND : (band + 1) * copies.BAND]
        buckets = hashes.sum(axis=1, dtype=np.int64)
        order = buckets.argsort()
        repeats = np.flatnonzero(np.diff(buckets[order]) == 0)
        neighbours = worded[order[repeats[:, None] + np.arange(2)]]
        copies.join_similar(neighbours, signatures, forest, round(SHARED * copies.HASHES), largest)

    roots = forest.parents
    while (roots != roots[roots]).any():
        roots = roots[roots]
    _, firsts, group = np.unique(roots, return_index=True, return_inverse=True)
    return firsts[group]
