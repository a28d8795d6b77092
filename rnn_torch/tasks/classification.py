"""Classifying a text: the task, and the trained model."""

import abc
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from manual.words import Array
from rnn_torch.data.examples import Examples, counted, shortened, shown
from rnn_torch.data.labels import class_numbers, find_classes
from rnn_torch.errors import InputError, require
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.models.recipes import Settings
from rnn_torch.options import Options
from rnn_torch.pages.explanation import Explanation
from rnn_torch.prediction import Guess, Prediction
from rnn_torch.scores import Scores, class_scores, target_losses
from rnn_torch.tasks import counting, ratings, shortlist
from rnn_torch.tasks.explanation import explain
from rnn_torch.tasks.model import Model, as_texts
from rnn_torch.tasks.task import Judgement, Task, Truth
from rnn_torch.text import corpus, tokenizer
from rnn_torch.text.features import WORDS, TextFeatures, check_length
from rnn_torch.text.interface import Header
from rnn_torch.text.pieces import PieceFeatures

LISTED_CLASSES = 12


@dataclasses.dataclass
class OfTexts(Task):
    """What the tasks share whose labels are for a whole text."""

    family, takes, per_word = "classify", "labelled texts", False
    features = TextFeatures, PieceFeatures
    options = "tokenizer", "vocabulary", "exact_labels", "balance"

    labels: list[str]
    exact_labels: bool = False

    def plain_texts(self, texts: Sequence[str]) -> Sequence[str]:
        return texts

    def words(self, texts: Sequence[str], options: Options) -> list[list[str]]:
        return tokenizer.as_tokens(tokenizer.spaced(texts, options.tokenizer))

    def corpus(
        self, texts: Sequence[str], settings: Settings, options: Options, wanted: corpus.Wanted
    ) -> corpus.Corpus:
        sizes = settings.ngram_sizes if wanted.most else WORDS
        return corpus.of_texts(texts, options.tokenizer, sizes, settings.recipe.evidence, wanted)

    @abc.abstractmethod
    def losses(self, logits: Array, truth: Truth) -> Array:
        """Each text's."""

    def judge(self, logits: Array, truth: Truth) -> Judgement:
        """The loss is less noisy than the accuracy."""
        losses = self.losses(logits, truth)
        return Judgement(self, losses if truth.weights is None else losses * truth.weights)

    def header(self) -> Header:
        return super().header() | {"exact_labels": self.exact_labels}

    @classmethod
    def from_header(cls, header: Header) -> Self:
        require(isinstance(header["exact_labels"], bool), "exact_labels")
        return cls(header["labels"], header["exact_labels"])


def listing(labels: list[str], truth: Truth) -> str:
    counts = np.bincount(truth.targets).tolist()
    listed = [f"{shortened(label)} ({n:,})" for label, n in zip(labels, counts, strict=True)]
    if len(listed) > LISTED_CLASSES:
        listed[LISTED_CLASSES:] = [f"… {len(labels):,} classes in all"]
    return ", ".join(listed)


class Classification(OfTexts):
    name = "classify"

    @classmethod
    def of(cls, examples: Examples, options: Options) -> tuple[Self, list[str]]:
        labels, notes = find_classes(examples, options.exact_labels)
        task = cls(labels, options.exact_labels)
        rows = counted(len(examples), "row")
        return task, [f"{rows}: {listing(labels, task.truth(examples))}", *notes]

    def truth(self, examples: Examples) -> Truth:
        check_length(examples.texts, examples.where)
        classes = class_numbers(examples, self.labels, self.exact_labels)
        return Truth(classes, np.ones_like(classes), weights=examples.relative_weights())

    def losses(self, logits: Array, truth: Truth) -> Array:
        return target_losses(logits, truth.targets)

    def scores(self, logits: Array, truth: Truth) -> Scores:
        losses, predicted = self.losses(logits, truth), logits.argmax(axis=1)
        scores = class_scores(losses, truth.targets, predicted, self.labels, truth.independent)
        if (values := ratings.values_of(self.labels)) is not None:
            errors = ratings.mean_absolute_errors(self.probabilities(logits), values, truth.targets)
            scores["mae"], scores["constant_mae"] = errors
        return scores

    def model(self, network: Network | Joined, backend: str) -> "Classifier":
        return Classifier(self, network, backend)


class TextModel[Result](Model[Result]):
    chunk = 1 << 17  # characters

    def answers(self, texts: str | Iterable[str]) -> tuple[Array, Array]:
        """`predict_proba`, and whether each text has a word that the model knows."""
        logits, known = self.network.answers(as_texts(texts), self.backend, self.chunk)
        return self.task.probabilities(logits.astype(float)), known

    def predict_proba(self, texts: str | Iterable[str]) -> Array:
        """(N, C), with the columns in the order of `labels`."""
        return self.answers(texts)[0]

    def shares(self, texts: Iterable[str]) -> list[counting.Share]:
        """Each label's estimated share of the texts that have a known word, with its interval."""
        p, known = self.answers(texts)
        if not known.any():
            raise InputError("none of the texts has a word that the model knows")
        return self.shares_of(p[known].mean(axis=0), int(known.sum()))

    def shares_of(self, means: Array, rows: int) -> list[counting.Share]:
        """From each label's mean probability over so many texts."""
        if self.counting is None:
            raise InputError("this model has no validation results to correct its counts by")
        return counting.estimates(self.labels, self.counting, means, rows, not self.task.several)

    def doubts(self, texts: Iterable[str]) -> Array:
        return shortlist.doubts(*self.answers(texts), self.task.several)

    def label_next(self, texts: Iterable[str], n: int) -> list[int]:
        """The places of the n texts that are most worth labelling, the best first."""
        listed, best = as_texts(texts), shortlist.Shortlist(n)
        best.consider(range(len(listed)), listed, self.doubts(listed))
        return best.rows

    def number_of(self, label: str) -> int:
        if label not in self.labels:
            raise InputError(f"the model has no label {label!r}; it has {shown(self.labels)}")
        return self.labels.index(label)


class Classifier(TextModel[Prediction]):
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

    def expected_ratings(self, texts: str | Iterable[str]) -> Array:
        """(N,): the labels' mean by their probabilities, if the labels are numbers."""
        values = ratings.values_of(self.labels)
        if values is None:
            raise InputError(f"ratings are three or more numbers, not {shown(self.labels)}")
        return self.predict_proba(texts) @ values

    def likeliest(self, p: Array, k: int) -> tuple[Array, Array]:
        """Each row's k likeliest labels, or all if there are fewer, and their probabilities."""
        if k < 1:
            raise InputError(f"the number of labels must be at least 1, not {k}")
        ranks = p.argmax(axis=1)[:, None] if k == 1 else (-p).argsort(axis=1, kind="stable")[:, :k]
        return np.array(self.labels, object)[ranks], np.take_along_axis(p, ranks, axis=1)

    def explain(self, text: str, label: str | None = None) -> Explanation:
        """The prediction after each word, and what spoke for it or for another `label`.

        A notebook draws it.
        """
        return explain(self, text, None if label is None else self.number_of(label))
