"""A text classifier labels the user's texts, and their sentences and clauses."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.data.examples import Examples, shown
from rnn_torch.distillation import pieces
from rnn_torch.distillation.teacher import MAX_TOKENS, Teacher
from rnn_torch.errors import InputError
from rnn_torch.tasks.classification import Classification, OfTexts
from rnn_torch.tasks.several_labels import SeveralLabels

TEMPERATURE = 2  # a fine-tuned teacher is sure of everything, and its doubts teach the most
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 5000  # of the texts
HELD_OUT_BUDGET = 0.03


class Labelled(NamedTuple):
    train: Examples
    valid: Examples | None  # from other texts than any piece of `train`
    labels: list[str]
    p: Array  # of `train`, for those labels


def labelled(
    examples: Examples,
    teacher: Teacher,
    ask: Callable[[Sequence[str]], Array],
    hold_out: bool,
    seed: int,
) -> Labelled:
    """`ask` gives the teacher's logits for as many of some texts as there is time for."""
    texts = list({text.strip().lower(): text for text in examples.texts if text.strip()}.values())
    if not texts:
        raise InputError(f"{examples.source} has no texts")
    rng = random.Random(seed)
    rng.shuffle(texts)
    held_out = min(int(HELD_OUT_SHARE * len(texts)), MOST_HELD_OUT) if hold_out else 0
    exam = pieces.chosen(texts[:held_out], HELD_OUT_BUDGET * teacher.budget, MAX_TOKENS)
    taken = set(map(str.lower, exam))
    made_up = pieces.swapped(texts[held_out:], rng)
    found = pieces.chosen(texts[held_out:], teacher.budget, MAX_TOKENS, made_up)
    lessons = [piece for piece in found if piece.lower() not in taken]
    rng.shuffle(lessons)  # so that a labelling that runs out of time has some of each kind

    task: OfTexts = (SeveralLabels if teacher.several else Classification)(teacher.labels)
    p = task.probabilities(ask([*exam, *lessons]) / TEMPERATURE)
    names = task.named(p)
    whole = Examples(
        examples.source, [*exam, *lessons][: len(p)], names, range(len(p)), unit="piece"
    )
    train = whole.take(range(len(exam), len(p)))

    used = np.unique(task.taught(p[len(exam) :]).targets)
    labels = [teacher.labels[i] for i in used]
    if len(labels) < 2:
        raise InputError(
            f"--teacher {teacher.name} gives these texts only the label {shown(labels) or 'none'}, "
            "and training needs two. Give more texts, or another teacher."
        )
    own = [name if teacher.several else [name] for name in names[: len(exam)]]
    valid = whole.take(row for row, each in enumerate(own) if {*each} <= {*labels})
    p = p[len(exam) :, used]
    if not teacher.several:
        p /= p.sum(axis=1, keepdims=True)
    return Labelled(train, valid or None, labels, p)
