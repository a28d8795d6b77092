"""A tagger's input: each word's spellings, shape and affixes, and the ends of its name."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from manual.words import Array
from rnn_torch.errors import require
from rnn_torch.kernels.cpu import strings
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.interface import Features, Header
from rnn_torch.text.vocabulary import Vocabulary, as_name

OWN, LENT = 8, 3  # features that a word has itself, and that it lends to a run of capitalised words
_LINKS = {"of", "and", "&", "de", "the", "'s"}  # these do not break such a run
_POSSESSIVE = re.compile(r"(?=['’][sS]\b)")
_INSIDE_A_WORD = re.compile(  # Coca-Cola, 3.5, 1,000, U.S., @user, #tag, 's
    r"[-.&_](?<=\w.)(?=\w)|,(?<=\d,)(?=\d)|\.(?<=\.[A-Z]\.)|[@#](?<!\w.)(?=\w)|['’](?=[sS]\b)"
)


@functools.cache
def _sign(character: str) -> str:
    signs = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Nd": "9"}
    return signs.get(unicodedata.category(character), character)


def feature_lines(word: str, folded: bool = True) -> str:
    """The word's OWN and LENT feature names, a line each."""
    word = unicodedata.normalize("NFKC", word).replace("\n", " ")
    if folded:
        word = tokenizer.without_marks(word)
    lower = tokenizer.normalize(word, folded)
    shape = "".join([sign for sign, _ in itertools.groupby(map(_sign, word))])  # McCoy: XxXx
    return (
        f"{as_name(lower)}\ncased:{word}\nshape:{shape[:8]}\ncapital:{word[:1].isupper()}\n"
        f"first3:{lower[:3]}\nlast2:{lower[-2:]}\nlast3:{lower[-3:]}\nlast4:{lower[-4:]}\n"
        f"opens:{lower}\ncloses:{lower}\nprecedes:{lower}\n"
    )


def scan(sentences: Sequence[Sequence[str]], folded: bool = True) -> tuple[str, Array, Array]:
    """The distinct words' feature lines, which of them each word has (-1: none), and the lengths.

    "Bank of New South Wales" is longer than a window, so each word in a run of capitalised words
    also gets the run's first and last word, and the word before it.
    """
    distinct: dict[str, int] = {}
    numbers = [distinct.setdefault(word, len(distinct)) for words in sentences for word in words]
    which, lengths = np.array(numbers, int), np.array([*map(len, sentences)], np.int64)
    capital = np.array([word[:1].isupper() for word in distinct], bool)[which]
    link = np.array([word in _LINKS for word in distinct], bool)[which]
    follows = np.ones(len(which), bool)  # another word of the same sentence
    follows[(lengths.cumsum() - lengths)[lengths > 0]] = False

    def before(flags: Array) -> Array:
        return np.roll(flags, 1) & follows

    def after(flags: Array) -> Array:
        return np.roll(flags & follows, -1)

    in_run = capital | (link & before(capital) & after(capital))
    firsts, lasts = (np.flatnonzero(in_run & ~beside(in_run)) for beside in (before, after))
    lenders = np.stack([firsts, lasts, firsts - 1], axis=1)
    lent = which[lenders] * (OWN + LENT) + OWN + np.arange(LENT)
    lent[~follows[firsts], 2] = -1

    places = which[:, None] * (OWN + LENT) + np.arange(OWN + LENT)
    places[:, OWN:] = -1
    places[in_run, OWN:] = lent.repeat(lasts - firsts + 1, axis=0)
    return "".join([feature_lines(word, folded) for word in distinct]), places, lengths


@dataclasses.dataclass
class WordFeatures(Features):
    kind = "words"

    vocabulary: Vocabulary
    scale: Array  # (V,), and 0 for id 0
    syllables: bool  # raw text is split as the training data was: a CJK character a word, or not
    folded: bool = dataclasses.field(default=True, kw_only=True)  # see `tokenizer.normalize`

    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoded:
        lines, places, lengths = scan(sentences, self.folded)
        found = self.vocabulary.find(strings.line_keys(tokenizer.to_codes(lines)))
        ids = np.append(found, np.int32(0)).take(places)
        return Encoded.end_to_end(ids, lengths, self.scale)

    def names(self) -> list[str]:
        return self.vocabulary.readable_names()

    def stored(self) -> tuple[Header, str]:
        return {"syllables": self.syllables, "folded": self.folded}, self.vocabulary.text()

    @classmethod
    def from_stored(cls, header: Header, text: str, scale: Array) -> "WordFeatures":
        vocabulary = Vocabulary.from_text(text, len(scale))
        for name in "syllables", "folded":
            require(isinstance(header[name], bool), name)
        return cls(vocabulary, scale, header["syllables"], folded=header["folded"])

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        return split_words(texts, self.syllables)


def split_words(texts: Sequence[str], syllables: bool) -> list[list[str]]:
    """Raw texts as words, each a stretch of its text, split as CoNLL files split them."""
    apart = [_POSSESSIVE.sub(" ", text) for text in texts]
    masked = [_INSIDE_A_WORD.sub("x", text) for text in apart]
    sentences = tokenizer.as_tokens(tokenizer.split(masked, syllables))
    for words, text, mask in zip(sentences, apart, masked, strict=True):
        if text != mask:
            words[:] = [text[start:end] for start, end in stretches(mask, words)]
    return sentences


def stretches(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Where each of the text's words starts and ends."""
    found, end = [], 0
    for word in words:
        start = text.index(word, end)
        end = start + len(word)
        found.append((start, end))
    return found
