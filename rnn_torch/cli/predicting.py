"""`rnn-torch predict`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rnn_torch import terminal
from rnn_torch.cli import display
from rnn_torch.cli.answers import Answers, NewColumns
from rnn_torch.data import writing
from rnn_torch.data.examples import Examples, Table, counted


def write(
    answers: Answers,
    pieces: Iterable[Examples],
    out: str,
    model_name: str,
    apostrophe: bool,
    ranks: Mapping[int, int] | None,
) -> None:
    """The file's own table with the answers, and then each label's share of it.

    `ranks` are those of the rows to label next.
    """
    rows, with_lists = 0, Path(out).suffix.lower() == ".jsonl"

    def answered() -> Iterator[Table]:
        nonlocal rows
        done = 0.0
        with terminal.progress_bar(out) as advance:
            for piece in pieces:
                assert piece.table is not None
                if piece.tagged:
                    terminal.note(
                        f"{out} gets a row for each sentence, without the tags of {piece.source}."
                    )
                new = answers.columns(piece.texts, with_lists)
                if ranks is not None:
                    new["label_next"] = list(map(ranks.get, range(rows, rows + len(piece))))
                yield _added(piece.table, new, model_name)
                advance(piece.share_read - done)
                rows, done = rows + len(piece), piece.share_read

    for message in writing.write(answered(), out, apostrophe):
        terminal.note(message)
    terminal.note(f"Wrote {counted(rows, 'row')} to {out}.")
    known, shares = answers.shares()
    if shares:
        display.show_shares(shares, known)


def _added(table: Table, new: NewColumns, model_name: str) -> Table:
    """A new name that is taken gets the model's before it. In a second pass they all do."""
    taken = {name.strip().casefold() for name in table.names}
    is_second_pass = next(iter(new)) in taken
    clashing = {name for name in new if is_second_pass or name.casefold() in taken}
    numbered = (f"{model_name}_{n}" for n in itertools.count(2))
    for prefix in itertools.chain([model_name], numbered):
        names = [f"{prefix}_{name}" if name in clashing else name for name in new]
        if taken.isdisjoint(map(str.casefold, names)):
            break
    return table._replace(names=[*table.names, *names], columns=[*table.columns, *new.values()])
