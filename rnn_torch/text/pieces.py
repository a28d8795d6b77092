"""A classifier's input in the word pieces of a pretrained model's own tokeniser."""

import contextlib
import dataclasses
import functools
import itertools
import json
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from manual.words import Array
from rnn_torch.errors import LibraryError, needing, require
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.interface import Features, Header

REMEMBERED_WORDS = 1 << 18
AT_ONCE = 256  # words that the tokeniser takes as one text, which is quicker
# A table covers a script if it has so many pieces in it, or such a share. An English one has the
# Cyrillic and Korean letters too, but no words in them.
SCRIPT_PIECES, SCRIPT_SHARE = 1000, 0.1
FIRST_EMOJI = "\U0001f300"


class Pieces:
    """A tokenizer.json. Each word is split alone, so that a word is split only once.

    Its piece i is our id i + 1, since id 0 stands for none.
    """

    def __init__(self, definition: str, space_before: bool | None = None) -> None:
        """Unless `space_before` says so, the tokeniser shows whether a word needs a space."""
        self.tokenizer = _parsed(definition)
        with _by_the_library():
            self.tokenizer.no_truncation()
            self.tokenizer.no_padding()
            self.size = 2 + max(self.tokenizer.get_vocab().values(), default=-1)
            self.space_before = self._needs_a_space() if space_before is None else space_before
        self.definition = definition
        self.known: dict[str, list[int]] = {}

    def _needs_a_space(self) -> bool:
        """To GPT-2, the space before a word is a part of it. LLaMA's tokeniser adds its own."""
        one, two = (
            self.tokenizer.encode(t, add_special_tokens=False).ids for t in ("the", "the the")
        )
        with_space, without = self._split([" the", "the"])
        return with_space == two[len(one) :] or without != two[len(one) :]

    def of_words(self, words: Sequence[str]) -> tuple[Array, Array]:
        """All their ids, and how many each word has."""
        known = self.known = self.known if len(self.known) < REMEMBERED_WORDS else {}
        new = list(set(words).difference(known))
        space = " " if self.space_before else ""
        with _by_the_library():
            split = self._split([space + word.encode("utf-8", "replace").decode() for word in new])
        known.update(zip(new, split, strict=True))
        by_word = list(map(known.__getitem__, words))
        counts = np.fromiter(map(len, by_word), np.int64, len(words))
        return np.fromiter(itertools.chain.from_iterable(by_word), np.int32) + 1, counts

    def _split(self, words: list[str]) -> list[list[int]]:
        starts = range(0, len(words), AT_ONCE)
        lists = [words[start : start + AT_ONCE] for start in starts]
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

    def rows_needed(self) -> int:
        """Of a table. Tokens that were added to the tokeniser later, as Gemma's, may have none."""
        added = self.tokenizer.get_added_tokens_decoder()
        return 1 + max(set(self.tokenizer.get_vocab().values()).difference(added), default=0)

    def names(self) -> list[str]:
        return ["", *(self.tokenizer.id_to_token(i) or "" for i in range(self.size - 1))]

    def are_words(self) -> Array:
        """Marks the pieces that mean something: not signs, lone letters or unknown characters."""
        with _by_the_library():
            spelt = self.tokenizer.decode_batch([[i] for i in range(self.size - 1)])
        scripts = [None, *(_script(piece.strip(" ▁")) for piece in spelt)]
        counts = Counter(filter(None, scripts))
        least = min(SCRIPT_PIECES, SCRIPT_SHARE * counts.total())
        covered = {script for script, count in counts.items() if count >= least} | {"EMOJI"}
        return np.array([script in covered for script in scripts])


def _script(piece: str) -> str | None:
    first = piece[:1]
    if not first.isalpha():
        return "EMOJI" if first >= FIRST_EMOJI else None
    is_word = len(piece) > 1 or tokenizer.is_syllable(first)
    return unicodedata.name(first, "").partition(" ")[0] if is_word else None


@contextlib.contextmanager
def _by_the_library() -> Iterator[Any]:
    with needing("pretrained"):
        import tokenizers
    try:
        yield tokenizers
    except Exception as error:  # it raises nothing narrower
        raise LibraryError(
            f"tokenizers {tokenizers.__version__} failed on this tokeniser ({error}). It needs "
            f'the latest release below 1: pip install --upgrade "tokenizers<1"'
        ) from None


def _parsed(definition: str) -> Any:
    try:
        with _by_the_library() as tokenizers:
            return tokenizers.Tokenizer.from_str(definition)
    except LibraryError:
        require("model" in json.loads(definition), "tokenizer.json")  # else a newer one may read it
        raise


def stored_pieces(header: Header, definition: str, size: int) -> Pieces:
    require(isinstance(header["space_before"], bool), "space_before")
    pieces = Pieces(definition, header["space_before"])
    require(pieces.size == size and isinstance(header["source"], str), "tokenizer.json")
    return pieces


@dataclasses.dataclass
class PieceFeatures(Features):
    kind = "pieces"

    pieces: Pieces
    scale: Array  # (V,), and 0 for id 0
    source: str  # the pretrained model's name
    skips_unknown: bool = True  # a text with no known word is read as empty

    def encode(self, texts: Sequence[str]) -> Encoded:
        ids, lengths = self.pieces.of_texts(texts)
        encoded = Encoded.end_to_end(ids[:, None], lengths, self.scale)
        if not self.skips_unknown or (known := self.knows(encoded)).all():
            return encoded
        return Encoded.end_to_end(encoded.ids[known.repeat(lengths)], lengths * known, self.scale)

    @functools.cached_property
    def _is_word(self) -> Array:
        return self.pieces.are_words() & (self.scale != 0)

    def knows(self, texts: Encoded) -> Array:
        return texts.has_any(self._is_word, [True])

    def names(self) -> list[str]:
        return self.pieces.names()

    def stored(self) -> tuple[Header, str]:
        header = {"space_before": self.pieces.space_before, "skips_unknown": self.skips_unknown}
        return {"source": self.source, **header}, self.pieces.definition

    @classmethod
    def from_stored(cls, header: Header, text: str, scale: Array) -> "PieceFeatures":
        require(isinstance(header["skips_unknown"], bool), "skips_unknown")
        pieces = stored_pieces(header, text, len(scale))
        return cls(pieces, scale, header["source"], header["skips_unknown"])
