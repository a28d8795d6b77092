"""Splits texts into tokens. Training and prediction, one text or a million, all come here."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rnn_torch.kernels.cpu import strings

Codes = NDArray[np.uint32]

# Scripts in which a character is a token: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_SYLLABIC = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u115f\u1780-\u17ff\u3005\u3040-\u30ff\u3130-\u318f"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
# Marks by use: zero-width joiners, skin tones, flag tags, and the tail of a decomposed syllable.
_ATTACHED = re.compile("[\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f\u1160-\u11ff]")

# What a word may be written with or without: Arabic's vowel marks and stretched letters, Hebrew's
# points, the soft hyphen, and the selectors of a sign's style.
_OPTIONAL = re.compile(
    "[\u064b-\u065f\u0670\u0640\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u00ad\ufe0e\ufe0f]"
)
# Turkish ı has the capital I, Greek capitals have no accents, and Arabic's alef often no hamza.
_VARIANTS = dict(zip("ıάέήίόύώأإآٱ", "iαεηιουωاااا", strict=True))
_HAS_VARIANT = re.compile(f"[{''.join(_VARIANTS)}]")


def _kind(character: str, syllables: bool) -> int:
    category = unicodedata.category(character)
    if character == "\n":
        return strings.END
    if category[0] == "M" or _ATTACHED.match(character):
        return strings.MARK
    if character.isspace() or category in ("Cc", "Cf", "Cs"):
        return strings.BLANK
    if character in "'’":
        return strings.JOINER
    if category[0] in "LN":
        return strings.SYLLABLE if syllables and _SYLLABIC.match(character) else strings.LETTER
    return strings.SYMBOL


# By code point, without and with syllables as tokens. Past ASCII they fill as characters turn up.
_KINDS = np.zeros((2, 0x110000), np.uint8)
_KINDS[:, :128] = [_kind(chr(code), False) for code in range(128)]


def to_codes(text: str) -> Codes:
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.uint32)


def from_codes(codes: Codes) -> str:
    return str(codes.data, "utf-32-le", "surrogatepass")


def without_marks(text: str) -> str:
    return text if text.isascii() else _OPTIONAL.sub("", text)


def caseless(text: str) -> str:
    """The same for a word in capitals and in small letters, whatever its language."""
    if text.isascii():
        return text.lower()
    text = without_marks(text).casefold().replace("i\u0307", "i")  # Turkish İ, in lower case
    return _HAS_VARIANT.sub(lambda letter: _VARIANTS[letter[0]], text)


def normalize(text: str, folded: bool = True) -> str:
    """Models of file formats 1 and 2 are not `folded`: they only have their words in lower case."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    return caseless(text) if folded else text.lower()


def split(texts: Sequence[str], syllables: bool = True, gaps: bool = False) -> Codes:
    """The texts as they stand, as spaced text (see `kernels.strings`)."""
    joined = "".join([text.replace("\n", " ") + "\n" for text in texts])
    codes, kinds = to_codes(joined), _KINDS[int(syllables)]
    if not joined.isascii():
        wide = codes[codes > 127]
        for code in set(wide[kinds[wide] == strings.UNSEEN].tolist()):
            kinds[code] = _kind(chr(code), syllables)
    return strings.space_out(codes, kinds, gaps)


def _basic_english(text: str) -> list[str]:
    text = text.lower().replace("'", " ' ").replace('"', "").replace("<br />", " ")
    for mark in ".,()!?":
        text = text.replace(mark, f" {mark} ")
    return text.replace(";", " ").replace(":", " ").split()


def spaced(texts: Sequence[str], tokenizer: str, folded: bool = True) -> Codes:
    """The texts' normalised tokens as spaced text."""
    if tokenizer == "basic_english":
        return to_codes("".join([" ".join(["", *_basic_english(text), "\n"]) for text in texts]))
    plain = [normalize(text, folded).replace("<br />", " ").strip() for text in texts]
    return split(plain, gaps=True)


def as_tokens(codes: Codes) -> list[list[str]]:
    return [line.split(" ")[1:-1] for line in from_codes(codes).split("\n")[:-1]]


def tokenize(text: str, tokenizer: str = "unicode") -> list[str]:
    """The tokens that a classifier sees."""
    return as_tokens(spaced([text], tokenizer))[0]


def is_letter(codes: Codes) -> NDArray[np.bool_]:
    """For characters that `split` has seen. ASCII digits are not letters."""
    kinds = _KINDS[1].take(codes)
    return ((kinds == strings.LETTER) | (kinds == strings.SYLLABLE)) & (codes > ord("9"))


def is_syllable(character: str) -> bool:
    return bool(_SYLLABIC.match(character))
