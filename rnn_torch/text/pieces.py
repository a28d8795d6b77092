"""A classifier's input in the word pieces of a pretrained model's own tokeniser."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rnn_torch.errors import needing, require
from rnn_torch.kernels.jit import Array
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.features import SIGNS

REMEMBERED_WORDS = 1 << 18
AT_ONCE = 256  # words that the tokeniser takes as one text, which is quicker
UNKNOWABLE = "𒀱"  # a cuneiform sign, which shows the piece for anything unknown


class Pieces:
    """A tokenizer.json. Each word is split alone, so that a word is split only once.

    Its piece i is our id i + 1, since id 0 stands for none.
    """

    def __init__(self, definition: str) -> None:
        with needing("pretrained"):
            import tokenizers
        try:
            self.tokenizer = tokenizers.Tokenizer.from_str(definition)
        except Exception as error:  # the library raises nothing narrower
            raise ValueError(f"bad tokenizer.json ({error})") from None
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.definition = definition
        self.size = 2 + max(self.tokenizer.get_vocab().values(), default=-1)
        self.known: dict[str, list[int]] = {}

    def of_words(self, words: Sequence[str]) -> tuple[Array, Array]:
        """All their ids, and how many each word has."""
        known = self.known = self.known if len(self.known) < REMEMBERED_WORDS else {}
        new = list(set(words).difference(known))
        known.update(zip(new, self._split(new), strict=True))
        by_word = list(map(known.__getitem__, words))
        counts = np.fromiter(map(len, by_word), np.int64, len(words))
        return np.fromiter(itertools.chain.from_iterable(by_word), np.int32) + 1, counts

    def _split(self, words: list[str]) -> list[list[int]]:
        # To GPT-2 and RoBERTa, the space before a word is a part of it.
        spaced = [" " + word.encode("utf-8", "replace").decode() for word in words]
        starts = range(0, len(words), AT_ONCE)
        lists = [spaced[start : start + AT_ONCE] for start in starts]
        how = {"is_pretokenized": True, "add_special_tokens": False}
        pieces: list[list[int]] = [[] for _ in words]
        for start, split in zip(
            starts, self.tokenizer.encode_batch(lists, **how) if lists else [], strict=True
        ):
            for piece, word in zip(split.ids, split.word_ids, strict=True):
                pieces[start + (word or 0)].append(piece)
        return pieces

    def of_texts(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """All their ids, and how many each text has."""
        by_text = [text.replace("<br />", " ").split() for text in texts]
        ids, counts = self.of_words(list(itertools.chain.from_iterable(by_text)))
        last_words = np.cumsum([0, *map(len, by_text)])
        ends = np.append(0, counts.cumsum())[last_words]
        return ids, ends[1:] - ends[:-1]

    def names(self) -> list[str]:
        return ["", *(self.tokenizer.id_to_token(i) or "" for i in range(self.size - 1))]


@dataclasses.dataclass
class PieceFeatures:
    kind = "pieces"

    pieces: Pieces
    scale: Array  # (V,), and 0 for id 0
    source: str  # the pretrained model's name

    def scaled(self, texts: Encoded) -> Encoded:
        return texts._replace(feature_scale=self.scale)

    def encode(self, texts: Sequence[str]) -> Encoded:
        ids, lengths = self.pieces.of_texts(texts)
        return Encoded.end_to_end(ids[:, None], lengths, self.scale)

    @functools.cached_property
    def _is_word(self) -> Array:
        is_word = self.scale != 0
        is_word[self.pieces.of_words([*SIGNS, UNKNOWABLE])[0]] = False
        return is_word

    def knows(self, texts: Encoded) -> Array:
        return texts.has_any(self._is_word, [True])

    def names(self) -> list[str]:
        return self.pieces.names()

    def stored(self) -> tuple[dict[str, Any], str]:
        return {"source": self.source}, self.pieces.definition

    @classmethod
    def from_stored(cls, header: dict[str, Any], text: str, scale: Array) -> "PieceFeatures":
        pieces = Pieces(text)
        require(pieces.size == len(scale) and isinstance(header["source"], str), "tokenizer.json")
        return cls(pieces, scale, header["source"])
