"""What every task knows, whichever model does it."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.models.recipes import Settings
from rnn_torch.options import Options
from rnn_torch.scores import Scores
from rnn_torch.text.corpus import Corpus, Wanted
from rnn_torch.text.encoded import positions
from rnn_torch.text.interface import Features, Header, Texts

CLEARLY = 2  # standard errors


class Truth(NamedTuple):
    targets: Array  # the numbers of each text's labels, or of its words' tags
    lengths: Array  # how many targets each text has
    independent: float = 1  # less, if some texts are copies of others
    weights: Array | None = None  # of each text, with a mean of about 1
    soft: Array | None = None  # (N, C): a teacher's probabilities, to learn in place of the targets
    by_teacher: bool = False  # so a score is only agreement with it
    scored: float = 1  # the share of the held-out rows that these are; see `splits.learnable`

    @property
    def owners(self) -> Array:
        """The text of each target."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def take(self, rows: Array) -> "Truth":
        lengths, firsts = self.lengths[rows], (self.lengths.cumsum() - self.lengths)[rows]
        targets = self.targets[positions(firsts, lengths)]
        weights = None if self.weights is None else self.weights[rows]
        soft = None if self.soft is None else self.soft[rows]
        return self._replace(targets=targets, lengths=lengths, weights=weights, soft=soft)


class Judgement(NamedTuple):
    task: "Task"  # with whatever it tunes on validation data
    costs: Array  # what validation minimises: one for each target, or one for all
    slack: float = 0  # a difference in their mean that tells nothing

    def is_clearly_worse_than(self, other: "Judgement") -> bool:
        """By more than chance would give, in a paired comparison."""
        extra = self.costs - other.costs
        return bool(extra.mean() > self.slack + CLEARLY * extra.std() / len(extra) ** 0.5)


class Task(abc.ABC):
    name: ClassVar[str]
    family: ClassVar[str]  # the `task` of the architectures that do it
    several: ClassVar[bool] = False  # whether each output is a label that applies or does not
    takes: ClassVar[str]  # the kind of data, for messages
    per_word: ClassVar[bool]
    options: ClassVar[tuple[str, ...]]  # those that only this task takes
    features: ClassVar[
        tuple[type[Features], ...]
    ]  # the classes of features that its networks may read
    labels: list[str]

    @property
    def outputs(self) -> int:
        return len(self.labels)

    @classmethod
    @abc.abstractmethod
    def of(cls, examples: Examples, options: Options) -> tuple[Self, list[str]]:
        """The task that these training examples set, and notes on their labels."""

    @abc.abstractmethod
    def truth(self, examples: Examples) -> Truth:
        """Or an error, for a label that is not ours."""

    @abc.abstractmethod
    def plain_texts(self, texts: Texts) -> Sequence[str]: ...

    @abc.abstractmethod
    def words(self, texts: Texts, options: Options) -> list[list[str]]:
        """Each text's words, as they are looked up among pretrained vectors."""

    @abc.abstractmethod
    def corpus(
        self, texts: Texts, settings: Settings, options: Options, wanted: Wanted
    ) -> Corpus: ...

    def classes(self, truth: Truth) -> Array | None:
        """One for each text, to be spread evenly over the folds."""
        return None if self.per_word else truth.targets

    def wanted(self, truth: Truth) -> Array:
        """The probabilities of a perfect model."""
        return truth.targets[:, None] == np.arange(self.outputs)

    def probabilities(self, logits: Array) -> Array:
        return np.exp(log_softmax(logits))

    def taught(self, p: Array) -> Truth:
        """A teacher's probabilities for each text, with the labels that they favour."""
        marks = p > 0.5 if self.several else p.argmax(axis=1)[:, None] == np.arange(self.outputs)
        return Truth(marks.nonzero()[1], marks.sum(axis=1), soft=p)

    def named(self, p: Array) -> list[Any]:
        """Those labels, as `Examples` hold them."""
        truth = self.taught(p)
        names = np.array(self.labels, object)[truth.targets]
        if not self.several:
            return names.tolist()
        return list(map(tuple, np.split(names, truth.lengths.cumsum()[:-1])))

    def prior(self, truth: Truth, extra: float = 0) -> Array:
        """The logits of a model that knows only how common each label is."""
        counts = np.bincount(truth.targets, truth.weights, self.outputs) + extra
        return np.log(counts / counts.sum())

    def errors(self, logits: Array, truth: Truth) -> Array:
        """How many wrong answers each text has."""
        wrong = logits.argmax(axis=1) != truth.targets
        return np.bincount(truth.owners, wrong, len(truth.lengths))

    def errors_of_a_guess(self, truth: Truth) -> int:
        return len(truth.targets) - int(np.bincount(truth.targets).max())

    @abc.abstractmethod
    def judge(self, logits: Array, truth: Truth) -> Judgement: ...

    @abc.abstractmethod
    def scores(self, logits: Array, truth: Truth) -> Scores: ...

    def validation_scores(self, logits: Array, truth: Truth) -> Scores:
        """Of the rows that `judge` was given."""
        scores = self._unflattered_scores(logits, truth)
        scores["accuracy_interval"][0] *= truth.scored  # the others might all be wrong
        if truth.by_teacher:
            scores["by_teacher"] = True
        return scores

    def _unflattered_scores(self, logits: Array, truth: Truth) -> Scores:
        return self.scores(logits, truth)

    @abc.abstractmethod
    def model(self, network: Network | Joined, backend: str) -> Any:
        """The trained model that users get."""

    def header(self) -> Header:
        """What the model file keeps."""
        return {"labels": self.labels}

    @classmethod
    @abc.abstractmethod
    def from_header(cls, header: Header) -> Self: ...
