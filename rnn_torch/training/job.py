"""A training job's inputs, read and checked before any training starts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rnn_torch import files, terminal
from rnn_torch.data import datasets
from rnn_torch.data.examples import Examples, Request, counted, shown
from rnn_torch.data.labels import MAX_CLASSES, find_classes
from rnn_torch.data.reader import is_path
from rnn_torch.data.splits import hold_out
from rnn_torch.data.tags import types_of
from rnn_torch.data.vectors import read_vectors
from rnn_torch.errors import InputError
from rnn_torch.options import Options
from rnn_torch.prediction.classifier import Classifier
from rnn_torch.prediction.model import Model
from rnn_torch.prediction.tagger import Tagger, tag_set
from rnn_torch.text import fitting
from rnn_torch.text.encoded import Array, Encoded
from rnn_torch.text.features import WORDS
from rnn_torch.training.initial import own_width
from rnn_torch.training.processes import Processes
from rnn_torch.training.recipes import Recipe, Size

MAX_TABLE_NUMBERS = 1 << 30


class Job:
    """`everything` is all of DATA. `train` is the same, less any rows held out as `valid`."""

    def __init__(self, data: Any, options: Options, processes: Processes) -> None:
        self.options, self.processes = options, processes
        self.talks = processes.rank == 0 and not options.quiet
        self.everything, valid, test = datasets.resolve(
            data, Request(options, tagged=options.model == "window")
        )
        self.rows = len(self.everything) + sum(len(p or []) for p in (valid, test) if data is None)
        tagged = self.everything.tagged
        self._tell(self.everything)
        self.blank = self._blank_model(self.everything)
        targets = self.blank.targets(self.everything)
        if not tagged:
            counts = zip(self.blank.labels, np.bincount(targets).tolist(), strict=True)
            listed = [f"{label[:40]} ({count:,})" for label, count in counts]
            more = ", …" * (len(listed) > 12)
            self.say(f"{counted(len(targets), 'row')}: {', '.join(listed[:12])}{more}")

        if options.valid is not None:
            valid = self._tell(
                datasets.part(options.valid, Request(options, tagged=tagged), "valid")
            )
        if options.test is not None:
            test = self._tell(datasets.part(options.test, Request(options, tagged=tagged), "test"))
        for part in filter(None, (valid, test)):
            self.blank.targets(part)  # an unknown label is refused now, not after training
        self.test, self.validation = test, "given"
        self.train, self.valid = (self.everything, valid) if valid else self._held_out()
        self.size = Size(len(self.train), sum(map(len, self.train.texts)), len(self.blank.labels))

        self.known = _ready_names(options.vocabulary)
        self.vectors = None if options.vectors is None else read_vectors(options.vectors)

    def say(self, message: str) -> None:
        if self.talks:
            terminal.note(message)

    def _tell(self, examples: Examples) -> Examples:
        for message in examples.notes:
            self.say(message)
        return examples

    def _blank_model(self, examples: Examples) -> Model:
        """The model without weights or features."""
        options = self.options
        kind = options.model or ("window" if examples.tagged else "elman")
        if (kind == "window") != examples.tagged:
            holds = "tagged words" if examples.tagged else "labelled texts"
            raise InputError(f"{examples.source} holds {holds}, which --model {kind} does not take")
        options.check_fit(kind)
        if not examples.tagged:
            return Classifier(kind, {}, None, find_classes(examples)[0], options.backend)
        types = types_of([*{tag for tags in examples.labels for tag in tags}])
        if not 0 < 2 * len(types) < MAX_CLASSES:
            raise InputError(f"{examples.source} has {counted(len(types), 'entity type')}")
        if options.entity and options.entity not in types:
            raise InputError(f"--entity {options.entity!r} is not among the types {shown(types)}")
        tags = tag_set([options.entity] if options.entity else types, bool(options.entity))
        return Tagger(kind, {}, None, tags, options.backend, activation=options.activation)

    def _held_out(self) -> tuple[Examples, Examples]:
        rows = len(self.everything)
        train, valid = hold_out(self.everything, min(rows // 10, max(1000, rows // 50)))
        if len(valid) >= 2 and train:
            self.validation = "held out"
            self.say(f"Held out {len(valid):,} of {rows:,} for validation.")
            return train, valid
        self.validation = "training data"
        self.say("Too few different texts to hold any out: validation scores are training scores.")
        return self.everything, self.everything

    def features(
        self, recipe: Recipe, examples: Examples, targets: Array
    ) -> tuple[Any, Encoded, Array | None]:
        """The recipe's features of these examples, the encoded examples, and any vectors."""
        options, vectors = self.options, self.vectors
        names = fitting.word_names(vectors.words) if vectors else []
        width = own_width(recipe, options, len(self.blank.labels))
        width += vectors.values.shape[1] if vectors else 0
        closed = self.known or (options.freeze_vectors and not examples.tagged)
        most = 0 if closed else recipe.most_features(width)
        known = self.known or names
        if len(known) * width > MAX_TABLE_NUMBERS:
            raise InputError(f"the word table would be over {MAX_TABLE_NUMBERS:,} numbers")
        features: Any
        if examples.tagged:
            features, texts = fitting.fit_word_features(examples.texts, most, known)
        else:
            shapes = recipe.shapes if most else WORDS
            features, texts = fitting.fit_text_features(
                examples.texts, targets, options.tokenizer, shapes, recipe.weighted, most, known
            )
        if not texts.ids.any():
            raise InputError(f"{examples.source}: the texts are empty, or have no known word")
        if vectors is None:
            return features, texts, None
        pretrained = np.zeros((features.vocabulary.size, vectors.values.shape[1]), np.float32)
        # Backwards, so that of "The" and "the" the one that comes first in the file stays.
        pretrained[features.vocabulary.ids_of(names)[::-1]] = vectors.values[::-1]
        pretrained[0] = 0
        return features, texts, pretrained


def _ready_names(vocabulary: Any) -> list[str]:
    if vocabulary is None:
        return []
    if is_path(vocabulary):
        vocabulary = files.read_text(vocabulary).split()
    listed = getattr(vocabulary, "itos", vocabulary)
    tokens = list(listed) if isinstance(listed, Iterable) else []
    if not tokens or not all(isinstance(token, str) for token in tokens):
        raise InputError("--vocabulary must be a file or a list with at least one token")
    return fitting.word_names(tokens)
