"""What a report finds out about a trained model and its data."""

import os

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.pages.report import Findings, Mistakes
from rnn_torch.tasks.model import AnyModel
from rnn_torch.tasks.task import Task
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.features import TextFeatures
from rnn_torch.training.fit import Fitted

FEATURES, MISTAKES, SUSPECTS = 12, 20, 50  # that are listed
MAX_LOGITS = 1 << 23  # features times classes that are looked at; the commonest come first
CONTEXT = 10  # words shown on each side of a mistagged one


def findings_of(fitted: Fitted, test: Examples | None) -> Findings:
    model, task = fitted.model, fitted.model.task
    return Findings(
        features=None if task.per_word else strongest_features(model, FEATURES),
        suspects=surest_mistakes(task, fitted.valid, fitted.logits, SUSPECTS)
        if fitted.valid
        else None,
        mistakes=surest_mistakes(task, test, model.logits(test.texts), MISTAKES) if test else None,
    )


def strongest_features(model: AnyModel, count: int) -> list[list[str]]:
    """For each class, the words and phrases that on their own most lift it over all others."""
    network = model.network.members[-1]  # of a joined model, the one that reads n-grams
    names = network.features.names()[: MAX_LOGITS // len(model.labels)]
    rows = np.flatnonzero(network.features.scale[: len(names)])
    if isinstance(network.features, TextFeatures):  # a prefix would only repeat its word
        stored = network.features.vocabulary.names()
        rows = rows[[stored[row].endswith(" ") for row in rows]]
    ids = np.append(0, rows).astype(np.int32)[:, None]
    alone = Encoded.end_to_end(ids, np.ones(len(ids), np.int64), network.features.scale)
    logits = network.logits_of_encoded(alone, model.backend)
    lift = logits[1:] - logits[0]
    second, best = np.partition(lift, -2, axis=1)[:, -2:].T
    order = np.argsort(second - best, kind="stable")
    classes = lift.argmax(axis=1)[order]
    return [[names[r] for r in rows[order[classes == c][:count]]] for c in range(len(model.labels))]


def surest_mistakes(task: Task, examples: Examples, logits: Array, count: int) -> Mistakes:
    """Those whose own label the model finds least likely."""
    truth, log_p = task.truth(examples), log_softmax(logits)
    rows = np.arange(len(examples)).repeat(truth.lengths)
    firsts = truth.lengths.cumsum() - truth.lengths
    wrong = np.flatnonzero(log_p.argmax(axis=1) != truth.targets)
    mistakes = []
    for i in wrong[np.argsort(log_p[wrong, truth.targets[wrong]], kind="stable")][:count]:
        text = examples.texts[rows[i]]
        if task.per_word:
            t = i - firsts[rows[i]]
            before, after = text[max(t - CONTEXT, 0) : t], text[t + 1 : t + 1 + CONTEXT]
            text = " ".join([*before, f"[{text[t]}]", *after])
        label, predicted = task.labels[truth.targets[i]], task.labels[log_p[i].argmax()]
        where = examples.lines[rows[i]]
        place = os.path.basename(examples.where(rows[i])) if examples.sources else str(where)
        mistakes.append((place, label, predicted, f"{np.exp(log_p[i].max()):.3f}", text))
    return Mistakes(examples.unit, mistakes)
