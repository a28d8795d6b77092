"""Chooses the rows that judge a model, none of which it has been trained on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.data import splits
from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.data.splits import Split
from rnn_torch.tasks.task import Truth
from rnn_torch.text.copies import groups_of, originals_of
from rnn_torch.training.problem import Problem

SHORT_TEXT = 100  # characters
Say = Callable[[str], None]


class Validation(NamedTuple):
    """The rows of the split's parts, one part after another."""

    split: Split
    examples: Examples
    truth: Truth
    groups: Array  # of copies and near-copies


def validation_of(problem: Problem, once: bool, say: Say) -> Validation:
    """With `once`, even small data has one part held out, and is not cross-validated."""
    if problem.valid is None:
        split, examples, truth, groups = _of_the_training_rows(problem, once, say)
    else:
        split, examples, truth, groups = _given(problem, problem.valid, say)
    truth = truth._replace(independent=splits.independent_share(groups))
    return Validation(split, examples, truth, groups)


def _given(problem: Problem, valid: Examples, say: Say) -> Validation:
    task, train = problem.task, problem.train
    groups = groups_of(task.plain_texts([*train.texts, *valid.texts]))[len(train) :]
    if seen := int((groups < len(train)).sum()):
        say(f"{seen:,} of the validation texts are copies or near-copies of training texts.")
    return Validation(Split("given", [np.arange(len(valid))]), valid, task.truth(valid), groups)


def _of_the_training_rows(problem: Problem, once: bool, say: Say) -> Validation:
    task, train = problem.task, problem.train
    truth = task.truth(train)
    classes = None if task.per_word else truth.targets
    groups = _groups(problem, classes, say)
    work = max(len(truth.targets), problem.size.characters / SHORT_TEXT)
    owners = np.arange(len(train)).repeat(truth.lengths)
    split = splits.learnable(
        splits.split(groups, classes, work, once), groups, owners, truth.targets
    )
    rows = np.concatenate([np.empty(0, int), *split.parts])

    say(_described(split, len(train)))
    unscored = np.setdiff1d(truth.targets, truth.take(rows).targets)
    if split.parts and classes is not None and len(unscored):
        names = shown(task.labels[number] for number in unscored)
        say(f"Validation leaves out {names}: such a class has no second text to learn it from.")
    return Validation(split, train.take(rows.tolist()), truth.take(rows), groups[rows])


def _groups(problem: Problem, classes: Array | None, say: Say) -> Array:
    texts = problem.task.plain_texts(problem.train.texts)
    groups = groups_of(texts)
    if (groups == np.arange(len(texts))).all():
        return groups
    originals = originals_of(texts)
    templated = splits.templated(groups, originals, 0 * groups if classes is None else classes)
    if templated.any():
        groups = splits.parted(groups, originals, templated)
        say(f"{templated.sum():,} texts follow a few templates. The score is for more of those.")
    if copies := len(texts) - len(np.unique(groups)):
        say(f"{counted(copies, 'text')} repeat another, or nearly. No split parts them.")
    return groups


def _described(split: Split, rows: int) -> str:
    if split.kind == "training data":
        return "No class has two different texts, so the model cannot be validated."
    if split.kind == "held out":
        beside = ", beside the model of all the rows" if split.refit else ""
        return f"Held out {len(split.parts[0]):,} of {rows:,} for validation{beside}."
    return f"Cross-validating in {len(split.parts)} folds, beside the model of all {rows:,} rows."
