"""A classifier's input: at each token, the n-grams that end there and the token's prefixes."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from rnn_torch.errors import InputError
from rnn_torch.kernels import hashing, strings
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Array, Encoded
from rnn_torch.text.vocabulary import Vocabulary

Shapes = Sequence[Sequence[int]]  # see kernels.strings.find_features
WORDS: Shapes = ((1, 0),)
NGRAMS: Shapes = ((1, 0), (2, 0), (3, 0))
NGRAMS_AND_PREFIXES: Shapes = (*NGRAMS, (1, 4), (1, 6))
MAX_TEXT_CHARACTERS = 20_000_000


@dataclasses.dataclass
class TextFeatures:
    """Training and prediction both go through `scan` and `scaled`, so they cannot differ."""

    vocabulary: Vocabulary
    scale: Array  # (V,), and 0 for id 0
    tokenizer: str
    shapes: Shapes
    once: bool  # a feature counts only where it first appears in a text
    length_offset: float | None  # if set, a text of n tokens is scaled by 1 / √(n + offset)

    def scan(self, texts: Sequence[str]) -> tuple[Array, Array, Array, Array]:
        """The keys (N, K) and the lengths; then the spaced text and each key's stretch of it."""
        codes = tokenizer.spaced(texts, self.tokenizer)
        keys, spans, lengths = strings.find_features(codes, np.array(self.shapes))
        if self.once:
            hashing.drop_repeats(keys, lengths)
        return keys, lengths, codes, spans

    def scaled(self, ids: Array, lengths: Array) -> Encoded:
        offset = self.length_offset
        factors = np.ones(len(lengths)) if offset is None else (lengths + offset) ** -0.5
        return Encoded(ids, lengths, self.scale, factors.astype(np.float32))

    def encode(self, texts: Sequence[str]) -> Encoded:
        keys, lengths, _, _ = self.scan(texts)
        return self.scaled(self.vocabulary.find(keys), lengths)


def check_length(texts: Sequence[str], where: Callable[[int], str]) -> None:
    if max(map(len, texts), default=0) > MAX_TEXT_CHARACTERS:
        first = next(i for i, text in enumerate(texts) if len(text) > MAX_TEXT_CHARACTERS)
        raise InputError(f"{where(first)}: over the limit of {MAX_TEXT_CHARACTERS:,} characters")
