"""Labelled texts or tagged sentences, where each came from, and what a reader is asked for."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from rnn_torch.options import Reading

SHOWN_CHARACTERS = 40  # of one value in a message


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...


# A path or a data set's name, a frame, or records, (label, text) pairs or (tags, words) pairs.
Data = str | os.PathLike[str] | Frame | Iterable[Any]


class Columns(NamedTuple):
    """Where a table had its texts and labels: by name or, with no header, by number from 1."""

    text: str
    label: str
    unnamed: int = 0  # how many columns a table with no header had


class Request(NamedTuple):
    how: Reading
    labelled: bool = True  # or else texts to predict, of which no row may be left out
    tagged: bool = False  # insists on tagged words
    trained_on: Columns | None = None  # a model's columns, which come before any guess


@dataclasses.dataclass
class Examples:
    """For a classifier a text and its label are strings; for a tagger, lists of words and tags."""

    source: str
    texts: list[Any]
    labels: list[Any]
    lines: Sequence[int]
    notes: list[str] = dataclasses.field(default_factory=list)
    tagged: bool = False
    unit: str = "line"
    columns: Columns | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def where(self, index: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[index]}"

    def take(self, indices: Iterable[int]) -> "Examples":
        chosen = list(indices)
        return dataclasses.replace(
            self,
            texts=[self.texts[i] for i in chosen],
            labels=[self.labels[i] for i in chosen],
            lines=[self.lines[i] for i in chosen],
            notes=[],
        )


def counted(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…"


def shown(values: Iterable[Any], most: int = 12) -> str:
    """A short list for a message."""
    items = [repr(shortened(str(value))) for value in values]
    listed = ", ".join(items[:most])
    return listed if len(items) <= most else f"{listed} and {len(items) - most:,} more"
