"""`rnn-torch predict`."""

from collections.abc import Iterator

from rnn_torch import terminal
from rnn_torch.cli import display, inputs
from rnn_torch.cli.answers import Asked
from rnn_torch.data import writing
from rnn_torch.data.examples import Table, counted
from rnn_torch.options import Reading


def show(
    asked: Asked, texts: list[str] | None, file: str | None, how: Reading, as_json: bool
) -> None:
    for some in filter(None, inputs.texts_to_predict(texts, file, how, asked.model)):
        if asked.model.task.per_word:
            display.show_entities(some, asked.entities(some), as_json)
        else:
            display.show_lines(asked.lines(some, as_json))


def write(asked: Asked, file: str, how: Reading, out: str, apostrophe: bool) -> None:
    writing.check(out)
    rows = 0

    def answered() -> Iterator[Table]:
        nonlocal rows
        done = 0.0
        with terminal.progress_bar(out) as advance:
            for piece in inputs.file_to_predict(file, how, asked.model):
                assert piece.table is not None
                if piece.tagged:
                    terminal.note(
                        f"{out} gets a row for each sentence, without the tags of {file}."
                    )
                yield asked.added_to(piece.table, piece.texts)
                advance(piece.share_read - done)
                rows, done = rows + len(piece), piece.share_read

    for message in writing.write(answered(), out, apostrophe):
        terminal.note(message)
    terminal.note(f"Wrote {counted(rows, 'row')} to {out}.")
