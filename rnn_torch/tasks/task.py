"""What every task knows, whichever model does it."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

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
    targets: Array  # the number of each text's label, or each word's
    lengths: Array  # how many targets each text has
    independent: float = 1  # less, if some texts are copies of others
    weights: Array | None = None  # of each text, with a mean of about 1

    def take(self, rows: Array) -> "Truth":
        lengths, firsts = self.lengths[rows], (self.lengths.cumsum() - self.lengths)[rows]
        targets = self.targets[positions(firsts, lengths)]
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(targets=targets, lengths=lengths, weights=weights)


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

    @abc.abstractmethod
    def judge(self, logits: Array, truth: Truth) -> Judgement: ...

    @abc.abstractmethod
    def scores(self, logits: Array, truth: Truth) -> Scores: ...

    @abc.abstractmethod
    def model(self, network: Network | Joined, backend: str) -> Any:
        """The trained model that users get."""

    def header(self) -> Header:
        """What the model file keeps."""
        return {"labels": self.labels}

    @classmethod
    @abc.abstractmethod
    def from_header(cls, header: Header) -> Self: ...
