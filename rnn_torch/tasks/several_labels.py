"""Giving a text several labels, or none: the task, and the trained model."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from typing import Self

import numpy as np

from manual.losses import sigmoid
from manual.words import Array
from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.data.labels import class_key, class_numbers, find_classes
from rnn_torch.errors import InputError, require
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.options import Options
from rnn_torch.pages.explanation import Explanation
from rnn_torch.prediction import Labels
from rnn_torch.scores import Scores, label_scores
from rnn_torch.tasks import thresholds
from rnn_torch.tasks.classification import Classification, Classifier, OfTexts, TextModel, listing
from rnn_torch.tasks.explanation import explain
from rnn_torch.tasks.task import Judgement, Truth
from rnn_torch.text.features import check_length
from rnn_torch.text.interface import Header


@dataclasses.dataclass
class SeveralLabels(OfTexts):
    """A `Truth` has each text's labels as its targets, however many those are."""

    name, several = "several labels", True

    thresholds: list[float] = dataclasses.field(default_factory=list)  # of each label's probability

    @classmethod
    def of(cls, examples: Examples, options: Options) -> tuple[Self, list[str]]:
        options.refuse("several labels on a text, whose thresholds do its job", "balance")
        pairs = _one_label_a_row(examples)
        if len(set(map(class_key, pairs.labels))) < 2:
            raise InputError(
                f"{examples.source} has only the labels {shown(set(pairs.labels)) or 'none'}. To "
                "learn one label, give each text a class such as yes or no."
            )
        labels, notes = find_classes(pairs, options.exact_labels)
        task = cls(labels, options.exact_labels, [thresholds.USUAL] * len(labels))
        truth = task.truth(examples)
        none, several = int((truth.lengths == 0).sum()), int((truth.lengths > 1).sum())
        rows = f"{counted(len(examples), 'row')}, {several:,} with several labels"
        return task, [f"{rows} and {none:,} with none: {listing(labels, truth)}", *notes]

    def truth(self, examples: Examples) -> Truth:
        check_length(examples.texts, examples.where)
        numbers = class_numbers(_one_label_a_row(examples), self.labels, self.exact_labels)
        owners = np.arange(len(examples)).repeat(list(map(len, examples.labels)))
        owners, numbers = np.divmod(np.unique(owners * self.outputs + numbers), self.outputs)
        lengths = np.bincount(owners, minlength=len(examples))
        return Truth(numbers, lengths, weights=examples.relative_weights())

    def classes(self, truth: Truth) -> Array:
        """Each text's rarest label, or one past the last for none."""
        counts = np.bincount(truth.targets, minlength=self.outputs)
        commonest_first = np.argsort(-counts[truth.targets], kind="stable")
        found = np.full(len(truth.lengths), self.outputs)
        found[truth.owners[commonest_first]] = truth.targets[commonest_first]  # the last one stays
        return found

    def wanted(self, truth: Truth) -> Array:
        marks = np.zeros((len(truth.lengths), self.outputs), bool)
        marks[truth.owners, truth.targets] = True
        return marks

    def probabilities(self, logits: Array) -> Array:
        return sigmoid(logits)

    def prior(self, truth: Truth, extra: float = 0) -> Array:
        weights = np.ones(len(truth.lengths)) if truth.weights is None else truth.weights
        counts = np.bincount(truth.targets, weights[truth.owners], self.outputs)
        return np.log((counts + 1) / (weights.sum() - counts + 1))

    def errors(self, logits: Array, truth: Truth) -> Array:
        return ((logits > 0) != self.wanted(truth)).sum(axis=1)

    def errors_of_a_guess(self, truth: Truth) -> int:
        return len(truth.targets)

    def losses(self, logits: Array, truth: Truth) -> Array:
        own = logits[truth.owners, truth.targets]
        every = np.logaddexp(0, logits).sum(axis=1, dtype=float)
        return every - np.bincount(truth.owners, own, len(logits))

    def judge(self, logits: Array, truth: Truth) -> Judgement:
        chosen = thresholds.best(self.probabilities(logits), self.wanted(truth))
        task = dataclasses.replace(self, thresholds=chosen.tolist())
        return super().judge(logits, truth)._replace(task=task)

    def scores(self, logits: Array, truth: Truth) -> Scores:
        return self._scores(self.probabilities(logits) >= self.thresholds, logits, truth)

    def _unflattered_scores(self, logits: Array, truth: Truth) -> Scores:
        found = thresholds.cross_validated(self.probabilities(logits), self.wanted(truth))
        return self._scores(found, logits, truth)

    def _scores(self, found: Array, logits: Array, truth: Truth) -> Scores:
        true = self.wanted(truth)
        commonest = max(Counter(map(bytes, np.packbits(true, axis=1))).values())
        losses = self.losses(logits, truth)
        return label_scores(losses, true, found, self.labels, commonest, truth.independent)

    def model(self, network: Network | Joined, backend: str) -> "MultiLabelClassifier":
        return MultiLabelClassifier(self, network, backend)

    def header(self) -> Header:
        return super().header() | {"thresholds": self.thresholds}

    @classmethod
    def from_header(cls, header: Header) -> Self:
        found = header["thresholds"]
        require(len(found) == len(header["labels"]), "thresholds")
        require(all(0 <= value <= 1 for value in found), "thresholds")
        return dataclasses.replace(super().from_header(header), thresholds=found)


def _one_label_a_row(examples: Examples) -> Examples:
    pairs = examples.take(row for row, own in enumerate(examples.labels) for _ in own)
    pairs.labels = [label for own in examples.labels for label in own]
    return pairs


class MultiLabelClassifier(TextModel[Labels]):
    """Each label has a probability of its own, and applies if that reaches its threshold."""

    task: SeveralLabels

    @property
    def thresholds(self) -> list[float]:
        """In the order of `labels`. A change to this list is used, and saved."""
        return self.task.thresholds

    def _predict(self, texts: list[str]) -> list[Labels]:
        return self.chosen(*self.answers(texts), self.thresholds)

    def top(self, texts: str | Iterable[str], k: int) -> list[Labels]:
        """For each text, its k likeliest labels, whatever their thresholds."""
        return self.chosen(*self.answers(texts), 0, k)

    def chosen(
        self, p: Array, known: Array, least: float | list[float], most: int | None = None
    ) -> list[Labels]:
        """Each row's labels whose probability is at least `least`, the likeliest first."""
        if most is not None and most < 1:
            raise InputError(f"the number of labels must be at least 1, not {most}")
        rows, columns = np.nonzero(p >= least)
        order = np.lexsort([-p[rows, columns], rows])
        names = np.array(self.labels, object)[columns[order]].tolist()
        shares = p[rows, columns][order].tolist()
        starts = np.searchsorted(rows, np.arange(len(p) + 1)).tolist()
        return [
            Labels(names[start:end][:most], shares[start:end][:most], knows)
            for start, end, knows in zip(starts, starts[1:], known.tolist(), strict=False)
        ]

    def explain(self, text: str, label: str | None = None) -> Explanation:
        """What spoke for and against one label, by default the likeliest."""
        if label is None:
            label = self.top(text, 1)[0].labels[0]
        # A label's sigmoid is the softmax of two classes, one of whose logits is 0.
        members = [member.yes_or_no(self.number_of(label)) for member in self.network.members]
        network = Joined(members) if len(members) > 1 else members[0]
        task = Classification([f"not {label}", label])
        return explain(Classifier(task, network, self.backend), text, label=1)
