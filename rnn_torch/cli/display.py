"""Results for a terminal. Users' text goes in as `Text`, so that rich reads no markup in it."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from rnn_torch.data.examples import counted, shortened
from rnn_torch.pages.explanation import Explanation
from rnn_torch.prediction import NO_KNOWN_WORD, Entity
from rnn_torch.scores import Scores, Summary, headline, per_class_rows
from rnn_torch.tasks.counting import Share
from rnn_torch.terminal import printable

MAX_MATRIX = 20  # labels; a larger confusion matrix is left to --json
BAR = 20  # characters, for the strongest word
UNLIMITED = 10_000  # columns; a wide table is better wrapped by the terminal than cut by us


def _console() -> Console:
    return Console(width=UNLIMITED, highlight=False)


def show_table(
    head: Sequence[object], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)
) -> None:
    """After a blank line. The columns in `left` are flush left."""
    from rich.table import Table

    def text(cell: object) -> Text:
        return cell if isinstance(cell, Text) else Text(printable(str(cell)))

    table = Table(box=None, pad_edge=False)
    for i, title in enumerate(head):
        table.add_column(text(title), justify="left" if i in left else "right")
    for row in rows:
        table.add_row(*map(text, row))
    _console().print("", table)


def show_classes(scores: Scores) -> None:
    show_table(["", "precision", "recall", "f1", "count"], per_class_rows(scores))


def show_summary(summary: Summary) -> None:
    parts = {"valid": summary["valid"], "test": summary["test"]}
    if last := parts["test"] or parts["valid"]:
        show_classes(last)
        print()
    for part, scores in parts.items():
        if scores:
            print(f"{part}: {headline(scores)}")


def show_scores(scores: Scores) -> None:
    print(headline(scores))
    show_classes(scores)
    if scores["confusion"] and len(labels := scores["labels"]) <= MAX_MATRIX:
        counts = zip(labels, scores["confusion"], strict=True)
        show_table(["true \\ predicted", *labels], ([label, *row] for label, row in counts))


def show_shares(shares: Sequence[Share], rows: int) -> None:
    print(f"Estimated shares of the {counted(rows, 'text')} with a known word.")
    print("They are corrected by validation, and are truer than a count of the predicted labels.")
    cells = [[s.label, f"{s.share:.1%}", f"{s.low:.1%} to {s.high:.1%}"] for s in shares]
    show_table(["", "share", "95% interval"], cells)


def _marked(text: str, entities: Sequence[Entity]) -> Text:
    line, end = Text(), 0
    for entity in entities:
        line.append(printable(text[end : entity.start]))
        line.append(printable(f"[{entity.text} {entity.type}]"), "bold black on yellow")
        end = entity.end
    return line.append(printable(text[end:]))


def show_entities(texts: Sequence[str], found: Sequence[Sequence[Entity]], as_json: bool) -> None:
    """A line each: the text with its entities marked."""
    if as_json:
        show_lines([json.dumps({"entities": [e._asdict() for e in some]}) for some in found])
    elif sys.stdout.isatty():
        _console().print(*map(_marked, texts, found), sep="\n", soft_wrap=True)
    else:
        show_lines([line.plain for line in map(_marked, texts, found)])


def show_lines(lines: Sequence[str]) -> None:
    print("\n".join(lines), flush=True)


def show_explanation(explained: Explanation) -> None:
    influence = explained.influence.tolist()
    strongest = max(abs(pull) for pull in [*influence, *dict(explained.phrases).values()]) or 1

    def pull_cells(pull: float) -> list[object]:
        sign, colour = ("+", "green") if pull > 0 else ("-", "red")
        return [f"{pull:+.3f}", Text(sign * round(BAR * abs(pull) / strongest), colour)]

    label, other = map(printable, (explained.prediction.label, explained.runner_up))
    print(f"+ speaks for {label}, and - for {other}. Influence is in log-odds.")
    rows = [
        [shortened(word), explained.labels[p.argmax()], f"{p.max():.3f}", *pull_cells(pull)]
        for word, p, pull in zip(explained.words, explained.running, influence, strict=True)
    ]
    show_table(["word", "so far", "p", "influence", ""], rows, left=(0, 1, 4))
    if explained.phrases:
        rows = [[shortened(phrase), *pull_cells(pull)] for phrase, pull in explained.phrases]
        show_table(["phrase, counted in its words above", "influence", ""], rows, left=(0, 2))
    note = "" if explained.prediction.known else f"\t{NO_KNOWN_WORD}"
    print(f"\n{label}\t{explained.prediction.probability:.4f}{note}")
