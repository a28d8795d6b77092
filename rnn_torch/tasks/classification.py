"""Classifying a text: the task, and the trained model."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples, counted, shortened
from rnn_torch.data.labels import class_numbers, find_classes
from rnn_torch.errors import InputError, require
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.models.recipes import Settings
from rnn_torch.options import Options
from rnn_torch.pages.explanation import Explanation
from rnn_torch.prediction import Guess, Prediction
from rnn_torch.scores import Scores, class_scores, target_losses
from rnn_torch.tasks.explanation import explain
from rnn_torch.tasks.model import Model, as_texts
from rnn_torch.tasks.task import Judgement, Task, Truth
from rnn_torch.text import corpus, tokenizer
from rnn_torch.text.features import WORDS, TextFeatures, check_length
from rnn_torch.text.interface import Header
from rnn_torch.text.pieces import PieceFeatures

LISTED_CLASSES = 12


@dataclasses.dataclass
class Classification(Task):
    name, takes, per_word = "classify", "labelled texts", False
    features = TextFeatures, PieceFeatures
    options = "tokenizer", "vocabulary", "exact_labels", "balance"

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
        weights = (
            np.array(examples.weights) / np.mean(examples.weights) if examples.weights else None
        )
        return Truth(classes, np.ones_like(classes), weights=weights)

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
        losses = target_losses(logits, truth.targets)
        return Judgement(self, losses if truth.weights is None else losses * truth.weights)

    def scores(self, logits: Array, truth: Truth) -> Scores:
        losses, predicted = target_losses(logits, truth.targets), logits.argmax(axis=1)
        return class_scores(losses, truth.targets, predicted, self.labels, truth.independent)

    def model(self, network: Network | Joined, backend: str) -> "Classifier":
        return Classifier(self, network, backend)

    def header(self) -> Header:
        return super().header() | {"exact_labels": self.exact_labels}

    @classmethod
    def from_header(cls, header: Header) -> Self:
        require(isinstance(header["exact_labels"], bool), "exact_labels")
        return cls(header["labels"], header["exact_labels"])


class Classifier(Model[Prediction]):
    chunk = 1 << 17  # characters

    def answers(self, texts: str | Iterable[str]) -> tuple[Array, Array]:
        """`predict_proba`, and whether each text has a word that the model knows."""
        logits, known = self.network.answers(as_texts(texts), self.backend, self.chunk)
        return np.exp(log_softmax(logits.astype(float))), known

    def predict_proba(self, texts: str | Iterable[str]) -> Array:
        """(N, C), with the columns in the order of `labels`."""
        return self.answers(texts)[0]

    def _predict(self, texts: list[str]) -> list[Prediction]:
        p, known = self.answers(texts)
        best = zip(p.argmax(axis=1).tolist(), p.max(axis=1).tolist(), known.tolist(), strict=True)
        labels = self.labels
        return [(Prediction if knows else Guess)(labels[c], share) for c, share, knows in best]

    def top(self, texts: str | Iterable[str], k: int) -> list[list[Prediction]]:
        """For each text, its k likeliest labels, the likeliest first."""
        p, known = self.answers(texts)
        labels, shares = self.likeliest(p, k)
        rows = zip(known.tolist(), labels.tolist(), shares.tolist(), strict=True)
        return [list(map(Prediction if knows else Guess, *row)) for knows, *row in rows]

    def likeliest(self, p: Array, k: int) -> tuple[Array, Array]:
        """Each row's k likeliest labels, or all if there are fewer, and their probabilities."""
        if k < 1:
            raise InputError(f"the number of labels must be at least 1, not {k}")
        ranks = p.argmax(axis=1)[:, None] if k == 1 else (-p).argsort(axis=1, kind="stable")[:, :k]
        return np.array(self.labels, object)[ranks], np.take_along_axis(p, ranks, axis=1)

    def explain(self, text: str) -> Explanation:
        """The prediction after each word, and what spoke for it. A notebook draws it."""
        return explain(self, text)
