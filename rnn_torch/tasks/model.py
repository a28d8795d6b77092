"""What a trained classifier and a trained tagger have in common."""

import abc
import copy
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, overload

from manual.words import Array, Weights
from rnn_torch import model_file, terminal
from rnn_torch.data import datasets
from rnn_torch.data.examples import Columns, Data, Examples, Request
from rnn_torch.errors import InputError
from rnn_torch.files import PathLike
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.options import Column, Reading
from rnn_torch.scores import Scores, Summary, without_large_matrices
from rnn_torch.tasks.counting import Record
from rnn_torch.tasks.task import Task
from rnn_torch.text.features import check_length
from rnn_torch.text.interface import Features, Header, Texts


@dataclasses.dataclass(eq=False, repr=False)
class Model[Result](abc.ABC):
    task: Task
    network: Network | Joined
    backend: str = "torch"  # "torch" predicts with its fused kernels, "manual" with the NumPy twin
    columns: Columns | None = None  # of the table that it was trained on
    summary: Summary = dataclasses.field(default=None)  # type: ignore[assignment]
    counting: list[Record] | None = None  # of each label, if these weights were validated

    chunk: ClassVar[int]  # the total length of the texts that one thread takes at a time

    def __repr__(self) -> str:
        size = len(self.features.scale) - 1
        return f"<{self.kind} model: {size:,} features, labels {self.labels}>"

    @property
    def kind(self) -> str:
        return self.network.architecture.name

    @property
    def labels(self) -> list[str]:
        return self.task.labels

    @property
    def features(self) -> Features:
        return self.network.features

    @property
    def weights(self) -> Weights:
        """Keyed as the nn.Module's state_dict."""
        return self.network.weights

    @weights.setter
    def weights(self, weights: Mapping[str, Any]) -> None:
        """Arrays, or a state_dict."""
        self.network.weights = {
            name: value.numpy(force=True).copy() if hasattr(value, "numpy") else value
            for name, value in weights.items()
        }
        self.counting = None

    @property
    def vocabulary(self) -> list[str]:
        """The feature of each row of the word table. A prefix ends in "-"; row 0 is unknown."""
        return self.features.names()

    def logits(self, texts: Texts) -> Array:
        return self.network.answers(texts, self.backend, self.chunk)[0]

    @abc.abstractmethod
    def _predict(self, texts: list[str]) -> list[Result]: ...

    @overload
    def predict(self, texts: str) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str]) -> list[Result]: ...
    def predict(self, texts: str | Iterable[str]) -> Result | list[Result]:
        """One result for a text, or a list of them for several."""
        results = self._predict(as_texts(texts))
        return results[0] if isinstance(texts, str) else results

    def score(self, examples: Examples) -> Scores:
        truth = self.task.truth(examples)
        return self.task.scores(self.logits(examples.texts), truth)

    def evaluate(
        self,
        data: Data,
        *,
        text_column: Column | Sequence[Column] | None = None,
        label_column: Column | Sequence[Column] | None = None,
        label_separator: str | None = None,
        delimiter: str | None = None,
        header: bool | None = None,
        encoding: str = Reading.encoding,
        sheet: str | None = None,
    ) -> Scores:
        """Scores on anything that `train` reads."""
        how = Reading(
            text_column, label_column, label_separator, delimiter, header, encoding, sheet
        )
        request = Request(
            how,
            tagged=self.task.per_word,
            several=self.task.several,
            trained_on=self.columns,
            exact_labels=True,
        )
        examples = datasets.part(data, request, "test")
        for message in examples.notes:
            terminal.note(message)
        return self.score(examples)

    def encode(self, texts: str | Texts) -> tuple[Array, ...]:
        """(tokens, lengths, scale) for each network."""
        return self.network.inputs([texts] if isinstance(texts, str) else texts)

    def to_module(self, impl: str = "auto", sparse: bool = False) -> Any:
        """An nn.Module with a copy of the weights. It takes `*encode(texts)`, and gives logits."""
        return copy.deepcopy(self.network.module(impl=impl, sparse=sparse))

    def save(self, path: PathLike) -> None:
        summary = self.summary and without_large_matrices(self.summary)
        header: Header = {"task": self.task.name, "columns": self.columns, "summary": summary}
        header |= {"counting": self.counting, **self.task.header()}
        model_file.save(path, header, [member.stored() for member in self.network.members])


AnyModel = Model[Any]


def as_texts(texts: str | Iterable[str]) -> list[str]:
    if not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise InputError(f"expected a text or a list of texts, not {type(texts).__name__}")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for i, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"text {i + 1} is not a string: {text!r:.40}")
    check_length(listed, lambda i: f"text {i + 1}")
    return listed
