"""A trained window tagger."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from manual import window
from manual.losses import log_softmax
from rnn_torch.data.examples import Examples, shown
from rnn_torch.data.tags import spans, types_of
from rnn_torch.errors import InputError
from rnn_torch.kernels.decoding import best_tags
from rnn_torch.prediction import forward
from rnn_torch.prediction.metrics import Scores, class_scores, entity_scores
from rnn_torch.prediction.model import Model, as_texts
from rnn_torch.text.chunks import over_chunks
from rnn_torch.text.encoded import Array
from rnn_torch.text.word_features import stretches

Sentences = Sequence[Sequence[str]]
PENALTIES = (0.0, 1.0, 2.0, 3.0, 4.0, 5.0)


class Entity(NamedTuple):
    """`text` is the input's [start:end]."""

    text: str
    type: str
    start: int
    end: int


def tag_set(types: Sequence[str], yes_no: bool) -> list[str]:
    if yes_no:
        return ["O", f"I-{types[0]}"]
    return ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "BI")]


@dataclasses.dataclass(eq=False, repr=False)
class Tagger(Model):
    activation: str = "tanh"
    outside_penalty: float = 0.0  # taken from ln p(O) when decoding, to trade precision for recall

    @property
    def yes_no(self) -> bool:
        """Whether there is one score, for one entity type."""
        return len(self.labels) == 2

    def _scores(self, sentences: Sentences) -> Array:
        def twin(tokens: Array, lengths: Array, scale: Array) -> Array:
            return window.forward(self.weights, tokens, lengths, scale, self.activation)[0]

        encoded = self.features.encode(sentences)
        if self.backend == "manual":
            return forward.by_twin(twin, encoded, self.weights["U"].shape[1], per_word=True)
        return forward.tagger(self.weights, encoded, self.activation)

    def log_p(self, sentences: Sentences) -> tuple[Array, Array]:
        """(words, tags), and the sentences' lengths."""
        none = np.empty((0, self.weights["U"].shape[1]))
        s = np.concatenate([none, *over_chunks(self._scores, sentences, size=1 << 14)])
        if self.yes_no:  # a sigmoid is the softmax of (0, s)
            s = np.hstack([np.zeros_like(s), s])
        return log_softmax(s), np.array([*map(len, sentences)], np.int64)

    def _decode(self, log_p: Array, lengths: Array) -> Array:
        log_p = log_p - self.outside_penalty * (np.arange(len(self.labels)) == 0)
        return log_p.argmax(axis=1) if self.yes_no else best_tags(log_p, lengths)

    def _names(self, numbers: Array, lengths: Array) -> list[list[str]]:
        names, ends = [self.labels[i] for i in numbers.tolist()], lengths.cumsum().tolist()
        return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def tag(self, sentences: Sentences) -> list[list[str]]:
        """A tag for each word of sentences that are already split."""
        if any(isinstance(words, str) for words in sentences):
            raise InputError("tag() takes lists of words; predict() takes raw text")
        log_p, lengths = self.log_p(sentences)
        return self._names(self._decode(log_p, lengths), lengths)

    def predict_proba(self, texts: str | Iterable[str]) -> list[Array]:
        """For each text (words, tags), with the columns in the order of `labels`."""
        log_p, lengths = self.log_p(self.features.split(as_texts(texts)))
        return np.split(np.exp(log_p), lengths.cumsum())[:-1]

    def predict_many(self, texts: list[str]) -> list[list[Entity]]:
        sentences = self.features.split(texts)
        return list(map(_entities, texts, sentences, self.tag(sentences)))

    def settings(self) -> dict[str, Any]:
        own = {"activation": self.activation, "outside_penalty": self.outside_penalty}
        return own | {"syllables": self.features.syllables}

    def _true_tags(self, examples: Examples) -> list[list[str]]:
        if not self.yes_no:
            return examples.labels
        kind = self.labels[1][2:]
        return [[tag if tag[2:] == kind else "O" for tag in tags] for tags in examples.labels]

    def targets(self, examples: Examples) -> Array:
        number = {tag: i for i, tag in enumerate(self.labels)}
        number |= {"B" + self.labels[1][1:]: 1}
        sentences = self._true_tags(examples)
        for i, tags in enumerate(sentences):
            if unknown := set(tags) - number.keys():
                raise InputError(
                    f"{examples.where(i)}: this sentence has the type "
                    f"{shown(types_of([*unknown]))}, which was not in the training data "
                    f"({shown(types_of(self.labels))})"
                )
        return np.array([number[tag] for tags in sentences for tag in tags], np.int64)

    def score(self, examples: Examples) -> Scores:
        """Precision, recall and F1 count entities. Loss, accuracy and confusion count words."""
        true = self.targets(examples)
        log_p, lengths = self.log_p(examples.texts)
        tags = self._decode(log_p, lengths)
        entities = entity_scores(self._true_tags(examples), self._names(tags, lengths))
        by_word = class_scores(log_p, true, tags, self.labels)
        return by_word | entities | {"n": len(examples), "words": len(true)}

    def tune(self, examples: Examples) -> None:
        """Set the penalty with the best F1 on validation data, unless 1 is as good but for luck."""
        log_p, lengths = self.log_p(examples.texts)
        true = self._true_tags(examples)

        def merit(penalty: float) -> float:
            self.outside_penalty = penalty
            scores = entity_scores(true, self._names(self._decode(log_p, lengths), lengths))
            return float(scores["f1"] + (penalty == 1) * 0.5 / math.sqrt(scores["support"] + 1))

        self.outside_penalty = max(PENALTIES, key=merit)


def _entities(text: str, words: Sequence[str], tags: Sequence[str]) -> list[Entity]:
    found = spans(tags)
    where = stretches(text, words) if found else []
    places = [(kind, where[first][0], where[after - 1][1]) for first, after, kind in found]
    return [Entity(text[start:end], kind, start, end) for kind, start, end in places]
