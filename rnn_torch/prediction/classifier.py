"""A trained text classifier, Elman or softmax."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from manual import elman, softmax
from manual.losses import log_softmax
from rnn_torch.data.examples import Examples
from rnn_torch.data.labels import class_numbers
from rnn_torch.prediction import forward
from rnn_torch.prediction.metrics import Scores, class_scores
from rnn_torch.prediction.model import Model, as_texts
from rnn_torch.text.chunks import over_chunks
from rnn_torch.text.encoded import Array
from rnn_torch.text.features import check_length


class Prediction(NamedTuple):
    label: str
    probability: float


class Classifier(Model):
    def _logits(self, texts: Sequence[str]) -> Array:
        encoded = self.features.encode(texts)
        if self.backend != "manual":
            return (forward.elman if self.kind == "elman" else forward.softmax)(
                self.weights, encoded
            )
        twin = elman.forward if self.kind == "elman" else softmax.forward
        columns = len(self.labels)
        return forward.by_twin(
            lambda *batch: twin(self.weights, *batch)[0], encoded, columns, False
        )

    def _log_p(self, texts: list[str]) -> Array:
        none = np.empty((0, len(self.labels)))
        return log_softmax(np.concatenate([none, *over_chunks(self._logits, texts)]))

    def predict_proba(self, texts: str | Iterable[str]) -> Array:
        """(N, C), with the columns in the order of `labels`."""
        return np.exp(self._log_p(as_texts(texts)))

    def predict_many(self, texts: list[str]) -> list[Prediction]:
        p = np.exp(self._log_p(texts))
        best = zip(p.argmax(axis=1).tolist(), p.max(axis=1).tolist(), strict=True)
        return [Prediction(self.labels[c], probability) for c, probability in best]

    def settings(self) -> dict[str, Any]:
        names = "tokenizer", "shapes", "once", "length_offset"
        return {name: getattr(self.features, name) for name in names}

    def targets(self, examples: Examples) -> Array:
        check_length(examples.texts, examples.where)
        return class_numbers(examples, self.labels)

    def score(self, examples: Examples) -> Scores:
        true = self.targets(examples)
        log_p = self._log_p(examples.texts)
        return class_scores(log_p, true, log_p.argmax(axis=1), self.labels)
