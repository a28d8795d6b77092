"""A tagger's input with a pretrained model's vectors: each word's own features, and its pieces."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from manual.words import Array
from rnn_torch.errors import require
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.interface import Header
from rnn_torch.text.pieces import Pieces, stored_pieces
from rnn_torch.text.word_features import WordFeatures

SLOTS = 4  # a word's pieces are spread evenly over so many features, which makes about their mean


@dataclasses.dataclass
class WordAndPieceFeatures(WordFeatures):
    """The pieces' rows follow the vocabulary's."""

    kind = "words and pieces"

    pieces: Pieces
    source: str  # the pretrained model's name

    def piece_ids(self, sentences: Sequence[Sequence[str]]) -> Array:
        """(N, SLOTS). A word is split as it is written, so a cased model sees its case."""
        distinct: dict[str, int] = {}
        which = [distinct.setdefault(word, len(distinct)) for words in sentences for word in words]
        ids, counts = self.pieces.of_words(list(distinct))
        places = (counts.cumsum() - counts)[:, None] + counts[:, None] * np.arange(SLOTS) // SLOTS
        places[counts == 0] = len(ids)
        return np.append(ids + self.vocabulary.size, np.int32(0))[places][which]

    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoded:
        own = super().encode(sentences)
        return own._replace(ids=np.hstack([own.ids, self.piece_ids(sentences)]))

    def names(self) -> list[str]:
        return [*super().names(), *(f"piece:{name}" for name in self.pieces.names())]

    def stored(self) -> tuple[Header, str]:
        header, lines = super().stored()
        header |= {"source": self.source, "own_features": self.vocabulary.size - 1}
        header["space_before"] = self.pieces.space_before
        return header, lines + self.pieces.definition

    @classmethod
    def from_stored(cls, header: Header, text: str, scale: Array) -> "WordAndPieceFeatures":
        count = header["own_features"]
        require(type(count) is int and count > 0, "own_features")
        definition = text.split("\n", count)[-1]
        own = WordFeatures.from_stored(header, text.removesuffix(definition), scale[: count + 1])
        pieces = stored_pieces(header, definition, len(scale) - count - 1)
        return cls(
            own.vocabulary, scale, own.syllables, pieces, header["source"], folded=own.folded
        )
