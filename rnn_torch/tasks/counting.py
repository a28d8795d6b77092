"""Estimates each label's share of a file, which counting the predicted labels gets wrong.

A model that is unsure names the commonest label too often. But validation shows the mean
probability that it gives a label where the label is true, and where it is not. A file's mean
probability lies between those two, in proportion to the label's share.
"""

from typing import NamedTuple

import numpy as np

from manual.losses import sigmoid
from manual.words import Array

LOG_ODDS = np.linspace(-10, 10, 4001)  # of the shares that are considered
SHARES = sigmoid(LOG_ODDS)
SAME_MIX = 0.5  # the chance that a file has the mix of the validation data
OTHER_MIX = 1.1  # or else the deviation of a label's log-odds from there
DOUBT = 2.5  # times the means' variance: the saved model is not quite the one that was validated
LEAST_ROWS = 2  # with the label, and without it


class Record(NamedTuple):
    """What validation showed of one label's probability."""

    rows_with: int
    rows_without: int
    mean_with: float
    mean_without: float
    variance: float  # around those means


class Share(NamedTuple):
    label: str
    share: float
    low: float  # of a 95% interval
    high: float


def records(p: Array, true: Array) -> list[Record]:
    """From the probabilities and the truth of validation, both (N, C)."""
    found = []
    for own, applies in zip(p.T, true.T, strict=True):
        groups = own[applies], own[~applies]
        means = [float(group.sum()) / max(len(group), 1) for group in groups]
        variance = float(np.square(own - np.where(applies, *means)).mean())
        found.append(Record(len(groups[0]), len(groups[1]), means[0], means[1], variance))
    return found


def estimates(
    labels: list[str], seen: list[Record], means: Array, rows: int, add_up: bool
) -> list[Share]:
    """From each label's mean probability over so many rows. Classes' shares `add_up` to 1."""
    found = [_estimate(record, mean, rows) for record, mean in zip(seen, means, strict=True)]
    total = sum(share for share, _, _ in found) if add_up else 1
    return [
        Share(label, share / total, min(low, share / total), max(high, share / total))
        for label, (share, low, high) in zip(labels, found, strict=True)
    ]


def _estimate(record: Record, mean: float, rows: int) -> tuple[float, float, float]:
    """Bayes' rule, on a grid. With a weak model, the estimate stays near validation's share."""
    n_with, n_without, mean_with, mean_without, variance = record
    if min(n_with, n_without) < LEAST_ROWS:
        return float(mean), 0, 1
    expected = mean_without + SHARES * (mean_with - mean_without)
    of_the_means = SHARES**2 / n_with + (1 - SHARES) ** 2 / n_without
    noise = variance * (DOUBT * of_the_means + 1 / rows) + np.gradient(expected) ** 2
    likelihood = _log_normal(mean, expected, noise + np.finfo(float).eps)

    usual = np.log(n_with / n_without)
    by_chance = (1 / n_with + 1 / n_without) * (1 + (n_with + n_without) / rows)
    same = _log_normal(LOG_ODDS, usual, by_chance) + np.log(SAME_MIX)
    other = _log_normal(LOG_ODDS, usual, by_chance + OTHER_MIX**2) + np.log(1 - SAME_MIX)
    (share,) = _quantiles(likelihood + np.logaddexp(same, other), [0.5])
    low, high = _quantiles(likelihood + other, [0.025, 0.975])  # which does not count on the mix
    return share, low, high


def _log_normal(x: Array | float, mean: Array | float, variance: Array | float) -> Array:
    return -(np.square(x - mean) / variance + np.log(variance)) / 2


def _quantiles(log_density: Array, levels: list[float]) -> list[float]:
    below = np.exp(log_density - log_density.max()).cumsum()
    return SHARES[np.searchsorted(below / below[-1], levels)].tolist()
