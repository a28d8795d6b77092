"""Scores, shaped as `rnn-torch eval --json` prints them."""

import math
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from manual.losses import log_softmax
from manual.words import Array

Z_95 = 1.96  # deviations that hold 95% of a normal distribution
MAX_STORED_MATRIX = 200  # labels


class Figures(TypedDict):
    precision: float
    recall: float
    f1: float
    support: int


class Scores(TypedDict):
    """For a tagger `n` counts sentences, F1 and `per_class` entities, and the rest words.

    With several labels on a text, accuracy asks for all of them, and `confusion` is empty.
    """

    n: int
    loss: float
    accuracy: float
    accuracy_interval: list[float]  # 95%
    f1: float
    majority: float
    labels: list[str]
    per_class: dict[str, Figures]
    confusion: list[list[int]]  # rows are the truth
    micro_f1: NotRequired[float]  # with several labels
    mae: NotRequired[float]  # of ratings: the mean absolute error of the median
    constant_mae: NotRequired[float]  # and of the best constant
    by_teacher: NotRequired[bool]  # the labels were a teacher's
    words: NotRequired[int]
    precision: NotRequired[float]
    recall: NotRequired[float]
    support: NotRequired[int]
    f1_interval: NotRequired[list[float]]


class Epoch(TypedDict):
    epoch: int
    loss: float
    valid_loss: NotRequired[float]
    valid_accuracy: NotRequired[float]
    valid_f1: NotRequired[float]


class Progress(Epoch):
    """What `on_epoch` is given."""

    recipe: str


class Summary(TypedDict):
    """What `train --json` prints."""

    examples: int
    labels: list[str]
    model: str
    backend: str  # "torch" or "manual"
    device: str
    recipe: str
    teacher: str | None  # the model that labelled rows for this one
    best_epoch: int
    refit: bool
    history: list[Epoch]
    validation: str
    valid: Scores | None
    test: Scores | None


def without_large_matrices(summary: Summary) -> Summary:
    """For the model file, whose header must stay quick to read."""
    if len(summary["labels"]) <= MAX_STORED_MATRIX:
        return summary
    short: Any = dict(summary)
    for part in "valid", "test":
        short[part] = short[part] and short[part] | {"confusion": []}
    return short


def never_predicted(scores: Scores) -> list[str]:
    """The classes that occur, and that the model never answered, or of several never found."""
    if "micro_f1" in scores:
        return [name for name, of in scores["per_class"].items() if of["support"] and not of["f1"]]
    answered = np.any(scores["confusion"], axis=0)
    if "words" in scores:  # a type's tags are B- and I-
        found = {tag[2:] for tag, used in zip(scores["labels"], answered, strict=True) if used}
    else:
        found = {label for label, used in zip(scores["labels"], answered, strict=True) if used}
    return [name for name, of in scores["per_class"].items() if of["support"] and name not in found]


def interval(share: float, trials: float) -> list[float]:
    """Wilson's 95% interval, which stays between 0 and 1 even for a few trials."""
    prior = Z_95**2 / max(trials, 1)
    centre = (share + prior / 2) / (1 + prior)
    radius = math.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return [max(centre - radius, 0.0), min(centre + radius, 1.0)]


def f1_interval(right: int, predicted: int, true: int, independent: float) -> list[float]:
    """F1 is 2s / (1 + s), where s is the right share of the entities that are true or predicted."""
    either = predicted + true - right
    return [2 * s / (1 + s) for s in interval(right / max(either, 1), independent * either)]


def target_losses(logits: Array, targets: Array) -> Array:
    return -log_softmax(logits)[np.arange(len(targets)), targets].astype(float)


def figures(right: int, predicted: int, true: int) -> Figures:
    return {
        "precision": right / predicted if predicted else 0.0,
        "recall": right / true if true else 0.0,
        "f1": 2 * right / (predicted + true) if right else 0.0,
        "support": true,
    }


def class_scores(
    losses: Array, true: Array, predicted: Array, labels: Sequence[str], independent: float = 1
) -> Scores:
    """F1 is the mean over the classes that occur or are predicted.

    With copies among the rows, the interval counts only the `independent` share of them.
    """
    pairs = np.bincount(true * len(labels) + predicted, minlength=len(labels) ** 2)
    confusion = pairs.reshape(len(labels), -1)
    counts = np.stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)], axis=1)
    by_class = [figures(*row) for row in counts.tolist()]
    accuracy = float((true == predicted).mean())
    return {
        "n": len(true),
        "loss": float(losses.mean()),
        "accuracy": accuracy,
        "accuracy_interval": interval(accuracy, independent * len(true)),
        "f1": float(np.mean([by_class[c]["f1"] for c in np.flatnonzero(counts.any(axis=1))])),
        "majority": float(counts[:, 2].max() / len(true)),
        "labels": list(labels),
        "per_class": dict(zip(labels, by_class, strict=True)),
        "confusion": confusion.tolist(),
    }


def label_scores(
    losses: Array,
    true: Array,
    found: Array,
    labels: Sequence[str],
    commonest: int,
    independent: float,
) -> Scores:
    """`true` and `found` are (N, C). `commonest` counts the rows of the usual set of labels."""
    counts = np.stack([(true & found).sum(axis=0), found.sum(axis=0), true.sum(axis=0)], axis=1)
    by_label = [figures(*row) for row in counts.tolist()]
    present = [by_label[c]["f1"] for c in np.flatnonzero(counts.any(axis=1))]
    accuracy = float((true == found).all(axis=1).mean())
    return {
        "n": len(true),
        "loss": float(losses.mean()),
        "accuracy": accuracy,
        "accuracy_interval": interval(accuracy, independent * len(true)),
        "f1": float(np.mean(present or [0])),
        "micro_f1": figures(*counts.sum(axis=0).tolist())["f1"],
        "majority": commonest / len(true),
        "labels": list(labels),
        "per_class": dict(zip(labels, by_label, strict=True)),
        "confusion": [],
    }


def per_class_rows(scores: Scores) -> list[list[str]]:
    """Each class's name, precision, recall, F1 and count, for a table."""
    return [
        [
            label,
            f"{of['precision']:.1%}",
            f"{of['recall']:.1%}",
            f"{of['f1']:.1%}",
            f"{of['support']:,}",
        ]
        for label, of in scores["per_class"].items()
    ]


def _with_interval(value: float, bounds: list[float]) -> str:
    return f"{value:.1%} (95% interval {100 * bounds[0]:.1f} to {100 * bounds[1]:.1f})"


def main_figure(scores: Scores) -> str:
    name = "agreement with the teacher" if "by_teacher" in scores else "accuracy"
    if "micro_f1" in scores:
        both = f"macro F1 {scores['f1']:.1%}, micro F1 {scores['micro_f1']:.1%}"
        return f"{name}: {both}" if "by_teacher" in scores else both
    if "f1_interval" in scores:
        return f"entity F1 {_with_interval(scores['f1'], scores['f1_interval'])}"
    return f"{name} {_with_interval(scores['accuracy'], scores['accuracy_interval'])}"


def headline(scores: Scores) -> str:
    if "micro_f1" in scores:
        return (
            f"{main_figure(scores)}, all labels right {scores['accuracy']:.1%}, "
            f"loss {scores['loss']:.4f} on {scores['n']:,} texts"
        )
    if "words" in scores:
        return (
            f"{main_figure(scores)}, precision {scores['precision']:.1%}, "
            f"recall {scores['recall']:.1%} on {scores['n']:,} sentences"
        )
    error = ""
    if "mae" in scores:
        error = f"; if the labels are ratings, mean absolute error {scores['mae']:.2f}, "
        error += f"a constant's {scores['constant_mae']:.2f}"
    return (
        f"{main_figure(scores)}, majority baseline {scores['majority']:.1%}, "
        f"macro F1 {scores['f1']:.1%}, loss {scores['loss']:.4f} on {scores['n']:,} texts{error}"
    )
