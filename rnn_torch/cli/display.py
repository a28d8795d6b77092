"""Results for a terminal. Users' text goes in as `Text`, so that rich reads no markup in it."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from rnn_torch.data.examples import shortened
from rnn_torch.tasks.classification import Prediction
from rnn_torch.tasks.scores import Scores, headline
from rnn_torch.tasks.tagging import Entity
from rnn_torch.terminal import printable

MAX_MATRIX = 20  # labels; a larger confusion matrix is left to --json
BAR = 20  # characters, for the strongest word
UNLIMITED = 10_000  # columns; a wide table is better wrapped by the terminal than cut by us


def _console() -> Console:
    return Console(width=UNLIMITED, highlight=False)


def show_table(
    head: Sequence[Any], rows: Iterable[Sequence[Any]], left: Sequence[int] = (0,)
) -> None:
    """After a blank line. The columns in `left` are flush left."""
    from rich.table import Table

    def text(cell: Any) -> Text:
        return cell if isinstance(cell, Text) else Text(printable(str(cell)))

    table = Table(box=None, pad_edge=False)
    for i, title in enumerate(head):
        table.add_column(text(title), justify="left" if i in left else "right")
    for row in rows:
        table.add_row(*map(text, row))
    _console().print("", table)


def show_scores(scores: Scores) -> None:
    print(headline(scores))
    rows = [
        [label, f"{of['precision']:.1%}", f"{of['recall']:.1%}", f"{of['f1']:.1%}", of["support"]]
        for label, of in scores["per_class"].items()
    ]
    show_table(["", "precision", "recall", "f1", "support"], rows)
    if len(labels := scores["labels"]) <= MAX_MATRIX:
        counts = zip(labels, scores["confusion"], strict=True)
        show_table(["true \\ predicted", *labels], ([label, *row] for label, row in counts))


def _line(prediction: Prediction) -> str:
    return f"{printable(prediction.label)}\t{prediction.probability:.4f}"


def _marked(text: str, entities: Sequence[Entity]) -> Text:
    line, end = Text(), 0
    for entity in entities:
        line.append(printable(text[end : entity.start]))
        line.append(printable(f"[{entity.text} {entity.type}]"), "bold black on yellow")
        end = entity.end
    return line.append(printable(text[end:]))


def show_predictions(texts: Sequence[str], results: Sequence[Any], as_json: bool) -> None:
    """A line each: a label and its probability, or the text with its entities marked."""
    if not results:
        return
    if isinstance(results[0], Prediction):
        lines = [json.dumps(result._asdict()) if as_json else _line(result) for result in results]
    elif as_json:
        lines = [json.dumps({"entities": [e._asdict() for e in found]}) for found in results]
    elif sys.stdout.isatty():
        _console().print(*map(_marked, texts, results), sep="\n", soft_wrap=True)
        return
    else:
        lines = [line.plain for line in map(_marked, texts, results)]
    print("\n".join(lines), flush=True)


def show_explanation(explained: Any) -> None:
    """A line a word: green where it speaks for the final label, red where against."""
    influence = explained.influence.tolist()
    strongest, rows = max(map(abs, influence), default=0) or 1, []
    for word, p, pull in zip(explained.words, explained.running, influence, strict=True):
        sign, colour = ("+", "green") if pull > 0 else ("-", "red")
        bar = Text(sign * round(BAR * abs(pull) / strongest), colour)
        rows.append(
            [shortened(word), explained.labels[p.argmax()], f"{p.max():.3f}", f"{pull:+.3f}", bar]
        )
    show_table(["word", "so far", "p", "influence", ""], rows, left=(0, 1, 4))
    print(f"\n{_line(explained.prediction)}")
