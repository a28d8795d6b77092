"""How often each feature occurs, and how unevenly over the classes."""

import numpy as np

from rnn_torch.kernels.jit import kernel
from rnn_torch.kernels.strings import fetch_home, home
from rnn_torch.kernels.tiles import Array


@kernel
def tally(sketch: Array, keys: Array) -> None:
    """Count keys in one-byte buckets. Keys share buckets, so a count is never too low."""
    for i, key in enumerate(keys):
        fetch_home(sketch, keys, i)
        bucket = home(sketch, key)
        sketch[bucket] += (key != 0) & (sketch[bucket] < 255)


@kernel
def drop_rare(keys: Array, sketch: Array, least: int) -> None:
    for i in range(len(keys)):
        fetch_home(sketch, keys, i)
        keys[i] *= sketch[home(sketch, keys[i])] >= least


@kernel
def renumber(ids: Array, new_ids: Array) -> None:
    for i in range(len(ids)):
        ids[i] = new_ids[ids[i]]


@kernel
def occurrences(ids: Array, size: int) -> Array:
    """np.bincount, without its 64-bit copy of the ids."""
    counts = np.zeros(size, np.int32)
    for feature in ids:
        counts[feature] += 1
    return counts


@kernel
def class_spread(
    ids: Array, bounds: Array, by_class: Array, ends: Array, shares: Array, size: int
) -> Array:
    """Each feature's standard deviation, over the classes c, of ln(1 + count[c] / shares[c]).

    Text i is ids[bounds[i] : bounds[i + 1]]; class c has the texts by_class[ends[c] : ends[c + 1]].
    Only the counts that are not 0 are visited, so many classes cost no more than few.
    """
    sums, squares = np.zeros(size), np.zeros(size)
    counts, met = np.zeros(size, np.int32), np.empty(size + 1, np.int32)
    for c in range(len(shares)):
        distinct = 0
        for text in by_class[ends[c] : ends[c + 1]]:
            for feature in ids[bounds[text] : bounds[text + 1]]:
                met[distinct] = feature
                distinct += counts[feature] == 0
                counts[feature] += 1
        for feature in met[:distinct]:
            value = np.log1p(counts[feature] / shares[c])
            sums[feature] += value
            squares[feature] += value * value
            counts[feature] = 0
    for feature in range(size):
        variance = squares[feature] / len(shares) - (sums[feature] / len(shares)) ** 2
        sums[feature] = np.sqrt(max(variance, 0.0))
    return sums
