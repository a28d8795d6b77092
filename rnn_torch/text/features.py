"""A classifier's input: at each token, the n-grams that end there and the token's prefixes."""

import dataclasses
import functools
import math
import string
from collections.abc import Callable, Sequence

import numpy as np

from manual.words import Array
from rnn_torch.errors import InputError, require
from rnn_torch.kernels.cpu import hashing, strings
from rnn_torch.options import TOKENIZERS
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.interface import Features, Header
from rnn_torch.text.vocabulary import Vocabulary, as_name

# (n, cut) is the last n tokens or, if cut is not 0, the token's first `cut` characters.
NgramSizes = Sequence[Sequence[int]]
WORDS: NgramSizes = ((1, 0),)
NGRAMS: NgramSizes = ((1, 0), (2, 0), (3, 0))
PREFIXES: NgramSizes = ((1, 4), (1, 6))
SIGNS = string.punctuation + "…“”‘’«»–—¿¡。、▁"  # these are no words
MAX_NGRAM_SIZE = 32  # in a model file: of n, of cut, and of how many there are
MAX_TEXT_CHARACTERS = 20_000_000


@dataclasses.dataclass
class TextFeatures(Features):
    """Training and prediction both go through `scan` and `scaled`, so they cannot differ."""

    kind = "n-grams"

    vocabulary: Vocabulary
    scale: Array  # (V,), and 0 for id 0
    tokenizer: str
    ngram_sizes: NgramSizes
    once: bool  # a feature counts only where it first appears in a text
    length_offset: float | None = None  # if set, a text of n tokens is scaled by 1 / √(n + offset)
    folded: bool = True  # see `tokenizer.normalize`

    def tokens(self, text: str) -> list[str]:
        return tokenizer.as_tokens(tokenizer.spaced([text], self.tokenizer, self.folded))[0]

    def scan(self, texts: Sequence[str]) -> tuple[strings.Found, Array]:
        """The features' keys, and the spaced text that they are stretches of."""
        codes = tokenizer.spaced(texts, self.tokenizer, self.folded)
        found = strings.find_features(codes, np.array(self.ngram_sizes))
        if self.once:
            hashing.drop_repeats(found.keys, found.lengths)
        return found, codes

    def scaled(self, texts: Encoded) -> Encoded:
        texts = texts._replace(feature_scale=self.scale)
        if self.length_offset is None:
            return texts
        factors = (texts.lengths + self.length_offset) ** -0.5
        return texts._replace(text_scale=factors.astype(np.float32))

    def encode(self, texts: Sequence[str]) -> Encoded:
        keys, _, lengths = self.scan(texts)[0]
        return self.scaled(Encoded.end_to_end(self.vocabulary.find(keys), lengths, self.scale))

    @functools.cached_property
    def _is_word(self) -> Array:
        is_word = self.scale != 0
        is_word[self.vocabulary.ids_of(map(as_name, SIGNS))] = False
        return is_word

    def knows(self, texts: Encoded) -> Array:
        """Whether each text has a word that was learned, whole or by its beginning."""
        return texts.has_any(self._is_word, [n == 1 for n, _ in self.ngram_sizes])

    def names(self) -> list[str]:
        return self.vocabulary.readable_names()

    def stored(self) -> tuple[Header, str]:
        header = {"tokenizer": self.tokenizer, "shapes": self.ngram_sizes, "once": self.once}
        header |= {"length_offset": self.length_offset, "folded": self.folded}
        return header, self.vocabulary.text()

    @classmethod
    def from_stored(cls, header: Header, text: str, scale: Array) -> "TextFeatures":
        vocabulary = Vocabulary.from_text(text, len(scale))
        sizes, offset = header["shapes"], header["length_offset"]
        require(header["tokenizer"] in TOKENIZERS and isinstance(header["once"], bool), "settings")
        require(isinstance(header["folded"], bool), "folded")
        require(offset is None or 0 < offset < math.inf, "length_offset")
        require(0 < len(sizes) <= MAX_NGRAM_SIZE, "shapes")
        for n, cut in sizes:
            require(type(n) is int and 1 <= n <= MAX_NGRAM_SIZE, "shapes")
            require(type(cut) is int and 0 <= cut <= MAX_NGRAM_SIZE, "shapes")
        return cls(
            vocabulary, scale, header["tokenizer"], sizes, header["once"], offset, header["folded"]
        )


def check_length(texts: Sequence[str], where: Callable[[int], str]) -> None:
    if max(map(len, texts), default=0) > MAX_TEXT_CHARACTERS:
        first = next(i for i, text in enumerate(texts) if len(text) > MAX_TEXT_CHARACTERS)
        raise InputError(f"{where(first)}: over the limit of {MAX_TEXT_CHARACTERS:,} characters")
