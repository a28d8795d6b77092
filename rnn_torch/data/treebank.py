"""The Stanford Sentiment Treebank's trees, such as (3 (2 It) (4 shines)). Ratings run 0 to 4."""

import re
from collections.abc import Iterator

_NODE = re.compile(r"\((\d) (?:([^()]+)\))?|\)")
_AS_TYPED = [
    (re.compile(r" (?=(n't|'s|'re|'ve|'ll|'d|'m)\b|[.,!?;:%)])"), ""),
    (re.compile(r"(?<=\() "), ""),
    (re.compile(r"`` ?| ?''"), '"'),
]


def phrases(tree: str) -> Iterator[tuple[int, str]]:
    """Each node's rating and words, children first."""
    words: list[str] = []
    opened: list[tuple[int, int]] = []  # each rating, and its first word
    for rating, word in _NODE.findall(tree):
        if rating:
            opened.append((int(rating), len(words)))
        if word:
            words.append(_as_word(word))
        if word or not rating:
            closed, first = opened.pop()
            yield closed, " ".join(words[first:])


def sentence(tree: str) -> tuple[int, str]:
    words = [_as_word(word) for _, word in _NODE.findall(tree) if word]
    return int(tree[1]), " ".join(words)


def _as_word(leaf: str) -> str:
    return leaf.replace("-LRB-", "(").replace("-RRB-", ")").replace("\\", "")


def as_typed(text: str) -> str:
    """The trees have "do n't" and "( it )"; people write "don't" and "(it)"."""
    for pattern, replacement in _AS_TYPED:
        text = pattern.sub(replacement, text)
    return text
