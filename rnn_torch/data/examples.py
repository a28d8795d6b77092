"""Labelled texts or tagged sentences, and where each came from."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any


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
    return f"{n:,} {noun}{'s' * (n != 1)}"


def shown(values: Iterable[Any], most: int = 12) -> str:
    """A short list for a message."""
    items = [repr(value if len(value) <= 40 else value[:39] + "…") for value in map(str, values)]
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))
