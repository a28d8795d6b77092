"""A few labelled rows teach a teacher, which then labels the other rows.

The teacher is linear heads on an encoder, joined with our own model. Each fold of validation has a
teacher of its own, which has not seen that fold, and so neither has the fold's student.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.data.examples import Examples, joined
from rnn_torch.distillation import head
from rnn_torch.training import calibration
from rnn_torch.training.fit import Fitted, fit
from rnn_torch.training.problem import Problem, Taught
from rnn_torch.training.validation import Validation

FOLDS = 5
CLEARLY = 2  # standard errors
SHARPER = 2  # times the teacher's logits; its true doubts are so wide that they teach less
PEOPLES_WEIGHT = 3.0  # of a row that a person has labelled, beside one of the teacher's


class Teaching(NamedTuple):
    """The student's problem, and what to hold the student against."""

    problem: Problem
    validation: Validation
    untaught: Problem
    untaught_logits: Array  # of the validation rows

    def is_clearly_worse(self, student: Fitted) -> bool:
        """Than our own model without a teacher, row by row on the people's labels."""
        task, truth = self.problem.task, self.validation.truth
        extra = task.errors(student.logits, truth) - task.errors(self.untaught_logits, truth)
        return bool(extra.sum() > CLEARLY * np.sqrt(np.square(extra).sum()))


def teach(
    problem: Problem,
    validation: Validation,
    unlabelled: Examples,
    vectors: Array,
    name: str,
    advance: Callable[[float], None],
) -> Teaching:
    """`vectors` are the encoder's, of the labelled rows, the unlabelled, and any of --valid."""
    task, train = problem.task, problem.train
    truth, everything = task.truth(train), np.arange(len(train))
    views = vectors, head.with_neighbours(vectors)
    others = len(train) + np.arange(len(unlabelled))

    def by_heads(rows: Array, asked: Array) -> list[Array]:
        return [head.logits(task, view[rows], truth.take(rows), view[asked]) for view in views]

    # For each fold, the logits of the teacher's members: on that fold, and on the unlabelled rows.
    on_the_fold, on_the_others = [], []
    for part in validation.split.parts:
        if problem.valid:
            rows, places, exam = everything, len(train) + len(others) + part, problem.valid
        else:
            rows, places, exam = np.delete(everything, part), part, train.take(part.tolist())
        own = fit(problem._replace(train=train.take(rows.tolist()), valid=exam))
        heads = by_heads(rows, np.append(places, others))
        on_the_fold.append([own.logits, *(each[: len(part)] for each in heads)])
        on_the_others.append(
            [own.model.logits(unlabelled.texts), *(each[len(part) :] for each in heads)]
        )
        advance(1 / len(validation.split.parts))

    # The teacher of the saved model has all the rows: new heads, and the mean of our folds' models.
    ours = np.mean([members[0] for members in on_the_others], axis=0)
    on_the_others.append([ours, *by_heads(everything, others)])
    held_out = [np.concatenate(each) for each in zip(*on_the_fold, strict=True)]
    joining = calibration.fitted(held_out, task, validation.truth, task.prior(truth))
    labelled = [task.probabilities(SHARPER * joining.applied(members)) for members in on_the_others]

    unlabelled = dataclasses.replace(unlabelled, labels=task.named(labelled[-1]))
    both = dataclasses.replace(joined([train, unlabelled]), source=train.source)
    both.weights = [PEOPLES_WEIGHT] * len(train) + [1.0] * len(unlabelled)
    targets = [np.vstack([task.wanted(truth), p], dtype=np.float32) for p in labelled]
    taught = problem._replace(train=both, taught=Taught(name, targets))
    return Teaching(taught, validation, problem, held_out[0])
