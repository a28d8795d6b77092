"""What every kind of features does: it turns texts into numbered, scaled rows of a word table."""

import abc
import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from manual.words import Array
from rnn_torch.text.encoded import Encoded

Header = dict[str, Any]  # a part of a model file's JSON
Texts = Sequence[Any]  # strings or, for a tagger, lists of words


class Features(abc.ABC):
    kind: ClassVar[str]  # its name in a model file
    scale: Array  # (V,), and 0 for id 0

    @abc.abstractmethod
    def encode(self, texts: Texts, /) -> Encoded: ...

    def scaled(self, texts: Encoded) -> Encoded:
        """Texts that were encoded by the same ids, with these scales."""
        return texts._replace(feature_scale=self.scale)

    def with_scale(self, scale: Array) -> Self:
        changed = copy.copy(self)
        changed.scale = scale
        return changed

    def knows(self, texts: Encoded) -> Array:
        """Whether each text has a word that was learned."""
        return texts.lengths > 0

    @abc.abstractmethod
    def names(self) -> list[str]:
        """Of the table's rows."""

    @abc.abstractmethod
    def stored(self) -> tuple[Header, str]:
        """What the model file keeps besides the scales: a part of its header, and a long text."""

    @classmethod
    @abc.abstractmethod
    def from_stored(cls, header: Header, text: str, scale: Array) -> "Features": ...
