"""What a report finds out about a trained model and its data."""

import os

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.models.joined import Joined
from rnn_torch.pages.report import Findings, Mistakes
from rnn_torch.tasks.model import AnyModel
from rnn_torch.tasks.several_labels import SeveralLabels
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
        is_ensemble=isinstance(model.network, Joined),
        features=None if task.per_word else strongest_features(model, FEATURES),
        suspects=surest_mistakes(task, fitted.valid, fitted.logits, SUSPECTS)
        if fitted.valid and model.summary["validation"] != "teacher"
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
    if model.task.several:  # the labels are not rivals
        strongest = np.argsort(-lift, axis=0, kind="stable")[:count]
        return [[names[row] for row in rows[own]] for own in strongest.T]
    second, best = np.partition(lift, -2, axis=1)[:, -2:].T
    order = np.argsort(second - best, kind="stable")
    classes = lift.argmax(axis=1)[order]
    return [[names[r] for r in rows[order[classes == c][:count]]] for c in range(len(model.labels))]


def surest_mistakes(task: Task, examples: Examples, logits: Array, count: int) -> Mistakes:
    """Those whose own label the model finds least likely."""
    if isinstance(task, SeveralLabels):
        return _surest_wrong_labels(task, examples, logits, count)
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
        place = _place(examples, rows[i])
        mistakes.append((place, label, predicted, f"{np.exp(log_p[i].max()):.3f}", text))
    return Mistakes(examples.unit, mistakes)


def _surest_wrong_labels(
    task: SeveralLabels, examples: Examples, logits: Array, count: int
) -> Mistakes:
    """By each text's worst label, which it has and the model denies, or the reverse."""
    true, p = task.wanted(task.truth(examples)), task.probabilities(logits)
    found = p >= task.thresholds
    sureness = (np.abs(p - true) * (found != true)).max(axis=1)
    names, mistakes = np.array(task.labels, object), []
    for row in np.argsort(-sureness, kind="stable")[: min(count, np.count_nonzero(sureness))]:
        label, predicted = (", ".join(names[marks[row]]) or "(none)" for marks in (true, found))
        place, text = _place(examples, row), examples.texts[row]
        mistakes.append((place, label, predicted, f"{sureness[row]:.3f}", text))
    return Mistakes(examples.unit, mistakes)


def _place(examples: Examples, row: int) -> str:
    return os.path.basename(examples.where(row)) if examples.sources else str(examples.lines[row])
