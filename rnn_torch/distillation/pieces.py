"""Chooses what a classifying teacher labels: whole texts, and their sentences and clauses.

A whole review does not show what "not" or "but" does to its neighbours. A short piece does, and
costs the teacher little.
"""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n|<br ?/?>")
_CLAUSE_END = re.compile(r"[.!?,;:()。！？，、；\"]| -+ |--")
SENTENCE_WORDS, CLAUSE_WORDS = 40, 7  # at most
CHARACTERS_A_TOKEN, TOKENS_AROUND = 4.2, 2
# Of the budget, for whole texts, sentences, clauses and made-up clauses. What one kind cannot use
# up goes to those after it.
SHARES = 0.1, 0.6, 0.2, 0.1
MADE_UP_AT_MOST = 1.0  # times the rest
MAX_CLAUSES = 500_000  # that are counted
BEGINNINGS, ENDINGS = 600, 300


def cost(text: str, most_tokens: int) -> float:
    return min(len(text) / CHARACTERS_A_TOKEN + TOKENS_AROUND, most_tokens)


def _sentences(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        for sentence in map(str.strip, _SENTENCE_END.split(text)):
            if len(sentence.split()) <= SENTENCE_WORDS and any(map(str.isalpha, sentence)):
                yield sentence


def _clauses(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        for clause in map(str.strip, _CLAUSE_END.split(_SENTENCE_END.sub(".", text))):
            if len(clause.split()) <= CLAUSE_WORDS and any(map(str.isalpha, clause)):
                yield clause


def swapped(texts: Iterable[str], rng: random.Random) -> Iterator[str]:
    """The commonest beginnings of clauses, with each other's commonest last words.

    People write "it is not good" far more often than "it is not bad", and a student needs both.
    """
    clauses = itertools.islice(_clauses(texts), MAX_CLAUSES)
    pairs = dict.fromkeys(each.lower().rpartition(" ")[::2] for each in clauses if " " in each)
    beginnings = dict(Counter(beginning for beginning, _ in pairs).most_common(BEGINNINGS))
    endings = Counter(word for beginning, word in pairs if beginning in beginnings)
    grid = list(itertools.product(beginnings, dict(endings.most_common(ENDINGS))))
    rng.shuffle(grid)
    return map(" ".join, grid)


def chosen(
    texts: Sequence[str], budget: float, most_tokens: int, made_up: Iterable[str] = ()
) -> list[str]:
    """Different pieces of each kind, from the first of the texts, for about `budget` tokens."""
    sources = iter(texts), _sentences(texts), _clauses(texts), made_up
    found: dict[str, str] = {}
    left = 0.0
    for source, share in zip(sources, SHARES, strict=True):
        left += share * budget
        if source is made_up:  # which must not drown the real text
            left = min(left, MADE_UP_AT_MOST * sum(cost(x, most_tokens) for x in found))
        for piece in source:
            if left <= 0:
                break
            if piece.lower() not in found:
                found[piece.lower()] = piece
                left -= cost(piece, most_tokens)
    return list(found.values())
