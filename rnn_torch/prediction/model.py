"""What a classifier and a tagger have in common."""

import abc
import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from manual.words import Weights
from rnn_torch import terminal
from rnn_torch.data.examples import Examples, Request
from rnn_torch.errors import InputError
from rnn_torch.files import PathLike
from rnn_torch.prediction import model_file
from rnn_torch.prediction.metrics import Scores
from rnn_torch.text.encoded import Array
from rnn_torch.text.features import check_length


@dataclasses.dataclass(eq=False, repr=False)
class Model(abc.ABC):
    """A trained model. `weights` is keyed as its nn.Module's state_dict."""

    kind: str  # "elman", "softmax" or "window"
    weights: Weights
    features: Any
    labels: list[str]
    backend: str = "torch"  # "torch" predicts with its fused kernels, "manual" with the NumPy twin
    summary: dict[str, Any] | None = None  # what `train --json` prints, for a model just trained

    def __repr__(self) -> str:
        size = self.features.vocabulary.size - 1
        return f"<{self.kind} model: {size:,} features, labels {self.labels}>"

    @property
    def vocabulary(self) -> list[str]:
        """The feature of each row of the word table. A prefix ends in "-"; row 0 is unknown."""
        names = self.features.vocabulary.names()
        return [name.strip(" ") + "-" * (name[:1] == " " != name[-1]) for name in names]

    @abc.abstractmethod
    def predict_many(self, texts: list[str]) -> list[Any]: ...

    @abc.abstractmethod
    def targets(self, examples: Examples) -> Array:
        """The number of each text's or word's label, or an error for a label that is not ours."""

    @abc.abstractmethod
    def score(self, examples: Examples) -> Scores: ...

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """What the model file needs besides the labels and the tensors."""

    def predict(self, texts: str | Iterable[str]) -> Any:
        """One result for a text, or a list of them for several."""
        results = self.predict_many(as_texts(texts))
        return results[0] if isinstance(texts, str) else results

    def evaluate(self, data: Any, **reading: Any) -> Scores:
        """Scores on anything that `train` reads. Keywords: its columns, delimiter and encoding."""
        from rnn_torch.data import datasets
        from rnn_torch.options import Reading

        examples = datasets.part(
            data, Request(Reading(**reading), tagged=self.kind == "window"), "test"
        )
        for message in examples.notes:
            terminal.note(message)
        return self.score(examples)

    def encode(self, texts: Any) -> tuple[Array, Array, Array]:
        """(tokens, lengths, scale) as the twins take them. A tagger wants lists of words."""
        encoded = self.features.encode([texts] if isinstance(texts, str) else texts)
        steps = np.arange(encoded.lengths.max(initial=0))
        real = (steps < encoded.lengths[:, None])[..., None]
        tokens, lengths, scale = encoded.batch(slice(None), encoded.starts, steps)
        return tokens * real, lengths, scale * real

    def save(self, path: PathLike) -> None:
        header = {"model": self.kind, "labels": self.labels} | self.settings()
        model_file.save(path, self.weights, self.features, header)


def as_texts(texts: str | Iterable[str]) -> list[str]:
    if not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise InputError(f"expected a text or a list of texts, not {type(texts).__name__}")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for i, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"text {i + 1} is not a string: {text!r:.40}")
    check_length(listed, lambda i: f"text {i + 1}")
    return listed
