"""Classes that are numbers, such as stars. A near miss is then better than a far one."""

from collections.abc import Sequence

import numpy as np

from manual.words import Array
from rnn_torch.data.labels import numbers_of

LEAST_RATINGS = 3


def values_of(labels: Sequence[str]) -> Array | None:
    """Each class's number, if the classes are ratings."""
    values = numbers_of(labels)
    return None if values is None or len(set(values)) < LEAST_RATINGS else np.array(values)


def median(p: Array, values: Array) -> Array:
    """For each row of probabilities, the rating whose expected absolute error is least."""
    order = values.argsort(kind="stable")
    return values[order][(p[:, order].cumsum(axis=1) >= 0.5).argmax(axis=1)]


def mean_absolute_errors(p: Array, values: Array, targets: Array) -> tuple[float, float]:
    """Of the model's median, and of the best constant."""
    true = values[targets]
    of_the_model = np.abs(median(p, values) - true).mean()
    return float(of_the_model), float(np.abs(np.median(true) - true).mean())
