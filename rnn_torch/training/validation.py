"""Chooses the rows that judge a model, none of which it has been trained on."""

from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.data import splits
from rnn_torch.data.examples import Examples
from rnn_torch.data.splits import Split
from rnn_torch.tasks.task import Truth
from rnn_torch.text.copies import groups_of, originals_of
from rnn_torch.training.problem import Problem

SHORT_TEXT = 100  # characters


class Validation(NamedTuple):
    """The rows of the split's parts, one part after another."""

    split: Split
    examples: Examples
    truth: Truth
    groups: Array  # of copies and near-copies
    copies: int  # texts that repeat a training text, or nearly
    templated: int = 0  # texts that follow templates, and are not counted as copies


def validation_of(problem: Problem, once: bool, most_folds: int = splits.MAX_FOLDS) -> Validation:
    """With `once`, even small data has one part held out, and is not cross-validated."""
    found = (
        _given(problem, problem.valid)
        if problem.valid
        else _of_the_training_rows(problem, once, most_folds)
    )
    independent = splits.independent_share(found.groups)
    by_teacher = problem.taught is not None and problem.taught.validates
    return found._replace(
        truth=found.truth._replace(independent=independent, by_teacher=by_teacher)
    )


def _given(problem: Problem, valid: Examples) -> Validation:
    task, train = problem.task, problem.train
    groups = groups_of(task.plain_texts([*train.texts, *valid.texts]))[len(train) :]
    split = Split("given", [np.arange(len(valid))])
    return Validation(split, valid, task.truth(valid), groups, int((groups < len(train)).sum()))


def _of_the_training_rows(problem: Problem, once: bool, most_folds: int) -> Validation:
    task, train = problem.task, problem.train
    texts, truth = task.plain_texts(train.texts), task.truth(train)
    classes = task.classes(truth)
    groups, originals = groups_of(texts), originals_of(texts)
    templated = splits.templated(groups, originals, 0 * groups if classes is None else classes)
    groups = splits.parted(groups, originals, templated)

    work = max(len(truth.targets), problem.size.characters / SHORT_TEXT)
    split = splits.split(groups, classes, work, once, task.several, most_folds)
    held_out = sum(map(len, split.parts))
    split = splits.learnable(split, groups, truth.owners, truth.targets)
    rows = np.concatenate([np.empty(0, int), *split.parts])
    if not task.per_word:  # a sentence's other words would not be wrong for one rare tag
        truth = truth._replace(scored=len(rows) / max(held_out, 1))
    copies = len(train) - len(np.unique(groups))
    examples = train.take(rows.tolist())
    return Validation(split, examples, truth.take(rows), groups[rows], copies, int(templated.sum()))
