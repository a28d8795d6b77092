"""A tagger's input: each word in lower case and as written, its shape and its affixes."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from rnn_torch.kernels import strings
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Array, Encoded
from rnn_torch.text.vocabulary import Vocabulary, as_name

KINDS = 8  # features a word
_POSSESSIVE = re.compile(r"(?=['’][sS]\b)")


@functools.cache
def _sign(character: str) -> str:
    signs = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Nd": "9"}
    return signs.get(unicodedata.category(character), character)


def feature_lines(word: str) -> str:
    """The word's KINDS feature names, a line each."""
    word = unicodedata.normalize("NFKC", word).replace("\n", " ")
    lower = tokenizer.normalize(word)
    shape = "".join([sign for sign, _ in itertools.groupby(map(_sign, word))])  # McCoy: XxXx
    return (
        f"{as_name(lower)}\ncased:{word}\nshape:{shape[:8]}\ncapital:{word[:1].isupper()}\n"
        f"first3:{lower[:3]}\nlast2:{lower[-2:]}\nlast3:{lower[-3:]}\nlast4:{lower[-4:]}\n"
    )


@dataclasses.dataclass
class WordFeatures:
    vocabulary: Vocabulary
    scale: Array  # (V,), and 0 for id 0
    syllables: bool  # raw text is split as the training data was: a CJK character a word, or not

    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoded:
        distinct: dict[str, int] = {}
        which = [distinct.setdefault(word, len(distinct)) for words in sentences for word in words]
        keys = strings.line_keys(tokenizer.to_codes("".join(map(feature_lines, distinct))))
        ids = self.vocabulary.find(keys).reshape(-1, KINDS).take(np.array(which, int), axis=0)
        lengths = np.array([*map(len, sentences)], np.int64)
        return Encoded(ids, lengths, self.scale, np.ones(len(lengths), np.float32))

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        """Raw texts as words, each a stretch of its text. "Anna's" is two, as in CoNLL files."""
        apart = [_POSSESSIVE.sub(" ", text) for text in texts]
        return tokenizer.as_tokens(tokenizer.split(apart, self.syllables))
