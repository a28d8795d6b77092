"""Reads the inputs of a run with --teacher, and has the teacher label them."""

import dataclasses
import math
import random
from collections.abc import Sequence
from pathlib import Path

from manual.words import Array
from rnn_torch import terminal
from rnn_torch.data import datasets
from rnn_torch.data.examples import Data, Examples, Request, counted, shown
from rnn_torch.data.labels import class_key
from rnn_torch.distillation import few_labels, no_labels, pieces
from rnn_torch.distillation.few_labels import Teaching
from rnn_torch.distillation.teacher import MAX_TOKENS, Teacher
from rnn_torch.errors import InputError
from rnn_torch.models import registry
from rnn_torch.options import Options
from rnn_torch.runs import answers
from rnn_torch.runs.inputs import Say, read_problem
from rnn_torch.training.devices import pick_device
from rnn_torch.training.problem import Problem, Taught
from rnn_torch.training.validation import validation_of

SECONDS = 450  # after which a classifier's labelling stops, so that a run ends within ten minutes
MOST_UNLABELLED = 50_000  # rows for an encoder
FEW_UNLABELLED = 500  # rows; or fewer than are labelled
STUDENT = "lstm"  # of a classifier: its gates learn "not" and "but"


class TaughtRun:
    """`store` is a file for the teacher's answers."""

    def __init__(self, options: Options, store: Path | None, say: Say, talks: bool) -> None:
        assert options.teacher is not None
        device = pick_device(Options(device=options.device))
        self.teacher = Teacher(options.teacher, device)
        self.store, self.say, self.talks = store, say, talks
        if self.teacher.classifies and options.model is None:
            options = dataclasses.replace(options, model=STUDENT)
        if options.vectors is None and _takes_frozen_vectors(options):
            options = dataclasses.replace(options, vectors=self.teacher.vectors)
        self.options = options

    def problem(self, data: Data | None) -> tuple[Problem, Teaching | None]:
        if self.teacher.classifies:
            return self._from_no_labels(data), None
        return self._from_few_labels(data)

    def _ask(self, texts: Sequence[str], seconds: float = math.inf) -> Array:
        place = "the CPU" if self.teacher.device == "cpu" else "the GPU"
        self.say(f"{self.teacher.name} is reading {counted(len(texts), 'text')}, on {place}.")
        found = answers.ask(self.teacher, texts, self.store, seconds, self.talks)
        if len(found) < len(texts):
            self.say(f"Its time ran out after {len(found):,}, and the student learns from those.")
        return found

    def _texts_of(self, data: Data | None, like: Examples | None = None) -> Examples:
        columns = like.columns if like else None
        request = Request(self.options, labelled=False, tagged=False, trained_on=columns)
        examples = datasets.resolve(data, request).train
        for message in examples.notes:
            self.say(message)
        return examples

    def _from_no_labels(self, data: Data | None) -> Problem:
        options, teacher = self.options, self.teacher
        options.refuse("a teacher that has classes of its own", "label_column", "label_separator")
        examples = self._texts_of(data)
        if options.unlabelled is not None:
            examples.texts = [*examples.texts, *self._texts_of(options.unlabelled, examples).texts]
        self._check_peoples_labels()
        self.say(f"The labels are the teacher's, {shown(teacher.labels)}. None in DATA are used.")
        train, valid, labels, p = no_labels.labelled(
            examples,
            teacher,
            lambda texts: self._ask(texts, SECONDS),
            hold_out=options.valid is None,
            seed=options.seed,
        )
        problem = read_problem(train, options, self.say)
        if valid is None and options.valid is None:
            raise InputError(
                f"{examples.source} has too few texts to hold any out; give ten or more"
            )
        p = p[:, [labels.index(label) for label in problem.task.labels]]
        taught = Taught(teacher.name, [p], validates=valid is not None, from_pieces=True)
        train = dataclasses.replace(problem.train, columns=examples.columns)
        return problem._replace(
            train=train, valid=valid or problem.valid, taught=taught, rows=len(train)
        )

    def _check_peoples_labels(self) -> None:
        """Now, and not after minutes of labelling."""
        known = set(map(class_key, self.teacher.labels))
        request = Request(
            self.options, tagged=False, several=self.teacher.several, exact_labels=True
        )
        for split in "valid", "test":
            if (given := getattr(self.options, split)) is not None:
                part = datasets.part(given, request, split)
                own = {x for each in part.labels for x in (each if part.several else [each])}
                if unknown := sorted(label for label in own if class_key(label) not in known):
                    raise InputError(
                        f"{part.source} has the label {shown(unknown)}, but the teacher's are "
                        f"{shown(self.teacher.labels)}"
                    )

    def _from_few_labels(self, data: Data | None) -> tuple[Problem, Teaching | None]:
        problem = read_problem(data, self.options, self.say)
        if problem.task.per_word:
            raise InputError("--teacher labels whole texts, and does not go with tagged words")
        texts = list(problem.train.unlabelled)
        if self.options.unlabelled is not None:
            texts += self._texts_of(self.options.unlabelled, problem.train).texts
        texts = self._affordable(texts, problem.train.texts)
        if not texts:
            self.say(
                "There are no unlabelled rows, so the teacher gives only its vectors. Leave labels "
                "blank in DATA, or give --unlabelled."
            )
            return problem, None
        if len(texts) < max(FEW_UNLABELLED, len(problem.train)):
            self.say(
                f"With {counted(len(texts), 'unlabelled row')}, the teacher has too few to help "
                "much. It helps most with ten or more for each labelled one."
            )

        validation = validation_of(problem, once=False, most_folds=few_labels.FOLDS)
        if not validation.split.parts:
            raise InputError("--teacher needs at least two different labelled texts in some class")
        given = problem.valid.texts if problem.valid else []
        vectors = self._ask([*problem.train.texts, *texts, *given])
        unlabelled = Examples("the unlabelled rows", texts, [], range(1, len(texts) + 1))
        self.say(f"Labelling {counted(len(texts), 'row')} by it and by our own model.")
        with terminal.progress_bar("labelling", shown=self.talks) as advance:
            teaching = few_labels.teach(
                problem, validation, unlabelled, vectors, self.teacher.name, advance
            )
        return teaching.problem, teaching

    def _affordable(self, texts: list[str], labelled: Sequence[str]) -> list[str]:
        """Without blanks and repeats, and a random part of them if they are very many."""
        seen = set(labelled)
        texts = [text for text in dict.fromkeys(texts) if text.strip() and text not in seen]
        share = self.teacher.budget / max(sum(pieces.cost(x, MAX_TOKENS) for x in texts), 1)
        count = min(int(share * len(texts)), MOST_UNLABELLED)
        if count >= len(texts):
            return texts
        self.say(f"Taking {count:,} of the {len(texts):,} unlabelled rows, which is plenty.")
        return random.Random(self.options.seed).sample(texts, count)


def _takes_frozen_vectors(options: Options) -> bool:
    architecture = registry.find(options.model or "elman", "classify")
    recipes = architecture.recipes if architecture else ()
    fitting = [recipe.name for recipe in recipes if recipe.frozen_vectors]
    return bool(fitting) and options.recipe in (None, *fitting) and options.embedding_dim is None
