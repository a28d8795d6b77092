"""Classifying a text: the task, and the trained model."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples, counted, shortened
from rnn_torch.data.labels import class_numbers, find_classes
from rnn_torch.errors import require
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.models.recipes import Settings
from rnn_torch.options import Options
from rnn_torch.tasks.model import Model, as_texts
from rnn_torch.tasks.scores import Scores, class_scores, target_losses
from rnn_torch.tasks.task import Judgement, Task, Truth
from rnn_torch.text import corpus, tokenizer
from rnn_torch.text.features import WORDS, TextFeatures, check_length
from rnn_torch.text.pieces import PieceFeatures

LISTED_CLASSES = 12


@dataclasses.dataclass
class Classification(Task):
    name, takes, per_word = "classify", "labelled texts", False
    features = TextFeatures, PieceFeatures
    options = "tokenizer", "vocabulary", "exact_labels"

    labels: list[str]
    exact_labels: bool = False

    @classmethod
    def of(cls, examples: Examples, options: Options) -> tuple[Self, list[str]]:
        labels, notes = find_classes(examples, options.exact_labels)
        task = cls(labels, options.exact_labels)
        counts = np.bincount(task.truth(examples).targets).tolist()
        listed = [f"{shortened(label)} ({n:,})" for label, n in zip(labels, counts, strict=True)]
        if len(listed) > LISTED_CLASSES:
            listed[LISTED_CLASSES:] = [f"… {len(labels):,} classes in all"]
        return task, [f"{counted(len(examples), 'row')}: {', '.join(listed)}", *notes]

    def truth(self, examples: Examples) -> Truth:
        check_length(examples.texts, examples.where)
        classes = class_numbers(examples, self.labels, self.exact_labels)
        return Truth(classes, np.ones_like(classes))

    def plain_texts(self, texts: Sequence[str]) -> Sequence[str]:
        return texts

    def words(self, texts: Sequence[str], options: Options) -> list[list[str]]:
        return tokenizer.as_tokens(tokenizer.spaced(texts, options.tokenizer))

    def corpus(
        self, texts: Sequence[str], settings: Settings, options: Options, wanted: corpus.Wanted
    ) -> corpus.Corpus:
        sizes = settings.ngram_sizes if wanted.most else WORDS
        return corpus.of_texts(texts, options.tokenizer, sizes, settings.recipe.evidence, wanted)

    def judge(self, logits: Array, truth: Truth) -> Judgement:
        """The loss is less noisy than the accuracy."""
        return Judgement(self, target_losses(logits, truth.targets))

    def scores(self, logits: Array, truth: Truth) -> Scores:
        losses, predicted = target_losses(logits, truth.targets), logits.argmax(axis=1)
        return class_scores(losses, truth.targets, predicted, self.labels, truth.independent)

    def model(self, network: Network | Joined, backend: str) -> "Classifier":
        return Classifier(self, network, backend)

    def header(self) -> dict[str, Any]:
        return super().header() | {"exact_labels": self.exact_labels}

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Self:
        require(isinstance(header["exact_labels"], bool), "exact_labels")
        return cls(header["labels"], header["exact_labels"])


class Prediction(NamedTuple):
    label: str
    probability: float


class Classifier(Model[Prediction]):
    chunk = 1 << 17  # characters

    def _probabilities(self, texts: list[str]) -> Array:
        return np.exp(log_softmax(self.logits(texts).astype(float)))

    def predict_proba(self, texts: str | Iterable[str]) -> Array:
        """(N, C), with the columns in the order of `labels`."""
        return self._probabilities(as_texts(texts))

    def _predict(self, texts: list[str]) -> list[Prediction]:
        p = self._probabilities(texts)
        best = zip(p.argmax(axis=1).tolist(), p.max(axis=1).tolist(), strict=True)
        return [Prediction(self.labels[c], probability) for c, probability in best]
