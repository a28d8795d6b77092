"""Labelled texts or tagged sentences, where each came from, and what a reader is asked for."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from manual.words import Array
from rnn_torch.errors import InputError
from rnn_torch.options import Reading

SHOWN_CHARACTERS = 40  # of one value in a message


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...


# Paths or a data set's name, a frame, or records, (label, text) pairs or (tags, words) pairs.
Data = str | os.PathLike[str] | Frame | Iterable[Any]


class Columns(NamedTuple):
    """Where a table had its texts and labels: by name or, with no header, by number from 1."""

    text: str | Sequence[str]  # several are joined
    label: str | tuple[str, ...]  # several hold 0 or 1
    unnamed: int = 0  # how many columns a table with no header had
    separator: str | None = None  # between the labels of one cell


class Table(NamedTuple):
    """Rows as they stood in a file, to be written back."""

    names: Sequence[str]
    columns: Sequence[Sequence[Any]]
    has_header: bool = True
    title: Sequence[Sequence[str]] = ()  # the rows above the header
    separator: str = ","
    sheet: str | None = None  # its name in a workbook
    has_bom: bool = False  # without one, Excel does not read a CSV as UTF-8

    @property
    def top(self) -> list[Sequence[str]]:
        return [*self.title, self.names] if self.has_header else []


ABSENT = "\0absent"  # in a column, for a field that its record lacks


class Records(NamedTuple):
    """A table whose values have types."""

    source: str
    columns: dict[str, list[Any]]
    lines: Sequence[int]
    unit: str = "line"

    def take(self, rows: Sequence[int]) -> "Records":
        columns = {name: [column[i] for i in rows] for name, column in self.columns.items()}
        return self._replace(columns=columns, lines=[self.lines[i] for i in rows])

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.lines[index]}: {problem}")


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


class PieceSize(NamedTuple):
    """A piece of a file ends when it has so many rows, or so many characters."""

    rows: int
    characters: int

    def cut[T](self, rows: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
        piece, characters = [], 0
        for row in rows:
            piece.append(row)
            characters += length(row)
            if len(piece) == self.rows or characters >= self.characters:
                yield piece
                piece, characters = [], 0
        if piece:
            yield piece


EVIDENCE = PieceSize(20_000, 16 << 20)  # the start of a file in pieces, which tells its layout


class Request(NamedTuple):
    how: Reading
    labelled: bool = True  # or else texts to predict, of which no row may be left out
    tagged: bool | None = None  # whether tagged words are wanted, once the task is known
    several: bool | None = None  # whether a text may have several labels, likewise
    trained_on: Columns | None = None  # a model's columns, which come before any guess
    exact_labels: bool = False  # the labels are classes, whatever they look like
    keeps_unlabelled: bool = False  # for a teacher, where they would be skipped
    piece: PieceSize | None = None  # or else the file is read whole

    def pieces[T](self, rows: Iterable[T], length: Callable[[T], int]) -> Iterable[list[T]]:
        return self.piece.cut(rows, length) if self.piece else [list(rows)]

    def evidence[T](self, rows: Iterator[T], length: Callable[[T], int]) -> list[T]:
        """All the rows or, of a file in pieces, the first."""
        return next(EVIDENCE.cut(rows, length), []) if self.piece else list(rows)


@dataclasses.dataclass
class Examples:
    """For a classifier a text and its label are strings; for a tagger, lists of words and tags.

    Where a text may have several labels, they are a tuple.
    """

    source: str
    texts: list[Any]
    labels: list[Any]
    lines: Sequence[int]
    notes: list[str] = dataclasses.field(default_factory=list)
    tagged: bool = False
    unit: str = "line"
    columns: Columns | None = None
    table: Table | None = None  # of texts to predict
    share_read: float = 1  # of the file, if it comes in pieces
    sources: Sequence[str] = ()  # of each row, if they come from several files
    weights: Sequence[float] = ()  # of each row in the loss, if not all 1
    unlabelled: Sequence[str] = ()  # the texts of further rows, which have no label
    spans_within_words: Sequence[int] = ()  # the line of each span that cuts between two letters

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def several(self) -> bool:
        return not self.tagged and any(isinstance(label, tuple) for label in self.labels[:1])

    def relative_weights(self) -> Array | None:
        return np.array(self.weights) / np.mean(self.weights) if self.weights else None

    def where(self, index: int) -> str:
        source = self.sources[index] if self.sources else self.source
        return f"{source}, {self.unit} {self.lines[index]}"

    def take(self, indices: Iterable[int]) -> "Examples":
        chosen = list(indices)
        return dataclasses.replace(
            self,
            texts=[self.texts[i] for i in chosen],
            labels=[self.labels[i] for i in chosen],
            lines=[self.lines[i] for i in chosen],
            notes=[],
            sources=[self.sources[i] for i in chosen] if self.sources else (),
            weights=[self.weights[i] for i in chosen] if self.weights else (),
        )


def joined(parts: Sequence[Examples]) -> Examples:
    """Several files' examples as one."""
    first, *others = parts
    for part in others:
        if part.tagged != first.tagged:
            raise InputError(f"only one of {first.source} and {part.source} holds tagged words")
    labels = [label for part in parts for label in part.labels]
    if any(part.several for part in parts):
        labels = [label if isinstance(label, tuple) else (label,) for label in labels]
    return dataclasses.replace(
        first,
        source=f"{first.source} and {counted(len(others), 'more file')}",
        texts=[text for part in parts for text in part.texts],
        labels=labels,
        lines=[line for part in parts for line in part.lines],
        notes=[note for part in parts for note in part.notes],
        unlabelled=[text for part in parts for text in part.unlabelled],
        sources=[part.source for part in parts for _ in part.texts],
    )


def counted(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def shortened(text: str, most: int = SHOWN_CHARACTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def shown(values: Iterable[object], most: int = 12) -> str:
    """A short list for a message."""
    items = [repr(shortened(str(value))) for value in values]
    listed = ", ".join(items[:most])
    return listed if len(items) <= most else f"{listed} and {len(items) - most:,} more"
