"""How often each feature occurs, and how unevenly over the classes."""

import math
from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, kernel


class Classes(NamedTuple):
    """Some texts, class by class. Text i is ids[starts[i] : ends[i]]."""

    starts: Array
    ends: Array
    bounds: Array  # class c has the texts from bounds[c] up to bounds[c + 1]
    sizes: Array  # each class's, over the mean size


@kernel
def _tally_by_class(ids: Array, classes: Classes, work: Array, sums: Array) -> None:
    """Only the counts that are not 0 are visited, so many classes cost no more than few."""
    counts, met = work[0], work[1]
    for c in range(len(classes.sizes)):
        distinct = 0
        for text in range(classes.bounds[c], classes.bounds[c + 1]):
            for i in range(classes.starts[text], classes.ends[text]):
                met[distinct] = ids[i]
                distinct += counts[ids[i]] == 0
                counts[ids[i]] += 1
        for i in range(distinct):
            feature = met[i]
            value = math.log1p(counts[feature] / classes.sizes[c])
            sums[feature, 0] += counts[feature]
            sums[feature, 1] += value
            sums[feature, 2] += value * value
            counts[feature] = 0


def class_spread(ids: Array, classes: Classes, features: int) -> tuple[Array, Array]:
    """Each feature's count, and the deviation over the classes of ln(1 + count[c] / sizes[c])."""
    sums = np.zeros((features, 3))
    _tally_by_class(ids.reshape(-1), classes, np.zeros((2, features + 1), np.int32), sums)
    mean, mean_square = sums[:, 1] / len(classes.sizes), sums[:, 2] / len(classes.sizes)
    return sums[:, 0], np.sqrt((mean_square - mean**2).clip(min=0))
