"""The texts of `rnn-torch predict`, a chunk at a time."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

from rnn_torch import files, terminal
from rnn_torch.data.datasets import DATA_FILE
from rnn_torch.data.examples import Examples, Request
from rnn_torch.data.reader import pieces
from rnn_torch.errors import InputError
from rnn_torch.options import Reading
from rnn_torch.tasks.model import Model
from rnn_torch.text.features import MAX_TEXT_CHARACTERS, check_length

READ_AT_ONCE = 1 << 20  # bytes


def texts_to_predict(
    texts: list[str] | None, file: str | None, how: Reading, model: Model[Any]
) -> Iterator[list[str]]:
    if file is not None and file != "-":
        return (piece.texts for piece in FileToPredict(file, how, model))
    if how.text_column or how.delimiter or how.header or how.sheet:
        raise InputError("a table's columns and header need --file; without it a line is a text")
    if texts:
        for text in filter(_names_a_file, texts):
            raise InputError(
                f"{text} looks like a file's name. For the texts in it, give --file {text}; to "
                "predict the name itself, send it to standard input."
            )
        return iter([texts])
    if sys.stdin.isatty():
        terminal.note("Type one text a line; end with Ctrl-D.")
    return _arriving_lines(how.encoding)


class FileToPredict:
    """Its pieces, as often as they are asked for. Each note is said once."""

    def __init__(self, file: str, how: Reading, model: Model[Any]) -> None:
        tagged = None if model.task.per_word else False  # a tagger takes plain texts too
        self.file = file
        self.request = Request(how, labelled=False, tagged=tagged, trained_on=model.columns)
        self.said: set[str] = set()
        # A pipe can be read only once, and comes in one piece.
        self.kept = [] if os.path.isfile(file) else list(pieces(file, self.request))

    def __iter__(self) -> Iterator[Examples]:
        for piece in self.kept or pieces(self.file, self.request):
            for message in piece.notes:
                if message not in self.said:
                    terminal.note(message)
            self.said.update(piece.notes)
            check_length(piece.texts, piece.where)
            yield piece


def _names_a_file(text: str) -> bool:
    """A word like "README" or "test" stays a text, whatever files there are."""
    is_path = ("." in text or os.sep in text) and os.path.isfile(text)
    return is_path or bool(DATA_FILE.fullmatch(text))


def _arriving_lines(encoding: str) -> Iterator[list[str]]:
    """Whatever whole lines have come in, so that a slow pipe gets each answer at once."""
    decoder, stream = codecs.getincrementaldecoder(encoding)(), sys.stdin.buffer
    assert isinstance(stream, io.BufferedIOBase)
    rest, line = "", 1
    while True:
        block = stream.read1(READ_AT_ONCE)
        try:
            *lines, rest = (rest + decoder.decode(block, final=not block)).split("\n")
        except UnicodeError as error:
            raise files.undecodable(error, encoding, "standard input", line) from None
        lines += [rest] if rest and not block else []
        line += len(lines)
        yield [text.removesuffix("\r").removeprefix("\ufeff") for text in lines]
        if len(rest) > MAX_TEXT_CHARACTERS:
            check_length([rest], lambda _, line=line: f"standard input, line {line}")  # type: ignore[misc]
        if not block:
            return
