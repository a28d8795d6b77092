"""Scores, shaped as `rnn-torch eval --json` prints them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from rnn_torch.data.tags import spans
from rnn_torch.text.encoded import Array

Scores = dict[str, Any]


def _figures(right: int, predicted: int, true: int) -> Scores:
    return {
        "precision": right / predicted if predicted else 0.0,
        "recall": right / true if true else 0.0,
        "f1": 2 * right / (predicted + true) if right else 0.0,
        "support": true,
    }


def class_scores(log_p: Array, true: Array, predicted: Array, labels: Sequence[str]) -> Scores:
    """F1 is the mean over the classes that occur or are predicted. Confusion rows are the truth."""
    confusion = np.bincount(true * len(labels) + predicted, minlength=len(labels) ** 2)
    confusion = confusion.reshape(len(labels), -1)
    counts = np.stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)], axis=1)
    figures = [_figures(*row) for row in counts.tolist()]
    return {
        "n": len(true),
        "loss": float(-log_p[np.arange(len(true)), true].mean()),
        "accuracy": float((true == predicted).mean()),
        "f1": float(np.mean([figures[c]["f1"] for c in np.flatnonzero(counts.any(axis=1))])),
        "majority": float(counts[:, 2].max() / len(true)),
        "labels": list(labels),
        "per_class": dict(zip(labels, figures, strict=True)),
        "confusion": confusion.tolist(),
    }


def entity_scores(true: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> Scores:
    """An entity is right when its type and both its ends are."""
    gold, found = (
        {(i, *span) for i, tags in enumerate(sentences) for span in spans(tags)}
        for sentences in (true, predicted)
    )
    by_type = [Counter(entity[-1] for entity in group) for group in (gold & found, found, gold)]
    types = sorted(by_type[1] | by_type[2])
    per_class = {kind: _figures(*(count[kind] for count in by_type)) for kind in types}
    return _figures(len(gold & found), len(found), len(gold)) | {"per_class": per_class}
