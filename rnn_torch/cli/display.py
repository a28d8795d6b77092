"""Results as lines of text, in colour when they go to a terminal."""

import json
import os
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

from rnn_torch.prediction.classifier import Prediction
from rnn_torch.prediction.metrics import Scores
from rnn_torch.terminal import printable

MAX_MATRIX = 20  # labels; a larger confusion matrix is left to --json


def _coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if _coloured() else text


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def table(rows: Sequence[Sequence[Any]], left: int = 1) -> list[str]:
    """Aligned lines. The first `left` columns are flush left."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(i: int, cell: str) -> str:
        gap = " " * (widths[i] - _width(cell))
        return cell + gap if i < left else gap + cell

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells]


def headline(scores: Scores) -> str:
    if "words" in scores:
        return (
            f"entity F1 {scores['f1']:.2%} (precision {scores['precision']:.2%}, "
            f"recall {scores['recall']:.2%}) on {scores['n']:,} sentences"
        )
    return (
        f"accuracy {scores['accuracy']:.2%} (majority baseline {scores['majority']:.2%}), "
        f"macro F1 {scores['f1']:.2%}, loss {scores['loss']:.4f} on {scores['n']:,} texts"
    )


def scores(scores: Scores) -> str:
    shares = "precision", "recall", "f1"
    rows = [
        [label, *(f"{figures[name]:.2%}" for name in shares), figures["support"]]
        for label, figures in scores["per_class"].items()
    ]
    lines = [headline(scores), "", *table([["", *shares, "support"], *rows])]
    if len(labels := scores["labels"]) <= MAX_MATRIX:
        rows = [[label, *row] for label, row in zip(labels, scores["confusion"], strict=True)]
        lines += ["", *table([["true \\ predicted", *labels], *rows])]
    return "\n".join(lines)


def as_json(text: str, result: Any) -> str:
    if isinstance(result, Prediction):
        return json.dumps(result._asdict())
    return json.dumps({"entities": [entity._asdict() for entity in result]})


def prediction(text: str, result: Any) -> str:
    """A label and its probability, or the text with its entities marked."""
    if isinstance(result, Prediction):
        return f"{printable(result.label)}\t{result.probability:.4f}"
    pieces, end = [], 0
    for entity in result:
        marked = printable(f"[{entity.text} {entity.type}]")
        pieces += [printable(text[end : entity.start]), _paint(marked, "1;30;43")]
        end = entity.end
    return "".join([*pieces, printable(text[end:])])


def explanation(explained: Any) -> str:
    """A line a word: green where it speaks for the final label, red where against."""
    influence = explained.influence.tolist()
    strongest = max(map(abs, influence), default=0) or 1
    rows = [
        [word[:40], explained.labels[p.argmax()], f"{p.max():.3f}", f"{pull:+.3f}"]
        for word, p, pull in zip(explained.words, explained.running, influence, strict=True)
    ]
    header, *lines = table([["word", "so far", "p", "influence"], *rows], left=2)
    for i, pull in enumerate(influence):
        if bar := ("+" if pull > 0 else "-") * round(20 * abs(pull) / strongest):
            lines[i] = _paint(f"{lines[i]}  {bar}", "32" if pull > 0 else "31")
    return "\n".join([header, *lines, "", prediction("", explained.prediction)])
