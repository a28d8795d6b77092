"""What `rnn-torch predict` answers for some texts: as lines, or as further columns of a table.

There is a class for each kind of model.
"""

import abc
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.cli import display
from rnn_torch.errors import InputError
from rnn_torch.prediction import NO_KNOWN_WORD, Entity, Labels
from rnn_torch.tasks import ratings
from rnn_torch.tasks.classification import Classifier
from rnn_torch.tasks.counting import Share
from rnn_torch.tasks.model import AnyModel
from rnn_torch.tasks.several_labels import MultiLabelClassifier
from rnn_torch.tasks.tagging import Tagger
from rnn_torch.terminal import printable

UNSURE = "under the threshold"
DECIMALS = 4
SEPARATORS = ",", ";", "|", "\n"  # for a cell's labels: the first that no label holds
NewColumns = dict[str, Sequence[object]]


class Asked(NamedTuple):
    top: int | None = None
    threshold: float | None = None
    probabilities: bool = False


class Answers(abc.ABC):
    @abc.abstractmethod
    def show(self, texts: Sequence[str], as_json: bool) -> None: ...

    @abc.abstractmethod
    def columns(self, texts: Sequence[str], with_lists: bool) -> NewColumns:
        """`with_lists` says that the file can hold a list in a cell."""

    def shares(self) -> tuple[int, list[Share]]:
        """How many of the texts so far had a known word, and each label's share of them."""
        return 0, []


def answers_of(model: AnyModel, asked: Asked) -> Answers:
    if (asked.top is not None and asked.top < 1) or not 0 <= (asked.threshold or 0) <= 1:
        raise InputError("--top must be at least 1, and --threshold from 0 to 1")
    if isinstance(model, Classifier):
        return OneLabel(model, asked)
    if isinstance(model, MultiLabelClassifier):
        return SeveralLabels(model, asked)
    assert isinstance(model, Tagger)
    return Entities(model, asked)


class Entities(Answers):
    def __init__(self, model: Tagger, asked: Asked) -> None:
        if (asked.top or 1) > 1 or asked.probabilities:
            raise InputError("--top and --probabilities are for a classifier, not a tagger")
        self.model, self.least = model, asked.threshold or 0

    def _found(self, texts: Sequence[str]) -> list[list[Entity]]:
        found = self.model.predict(texts)
        return [[entity for entity in some if entity.probability >= self.least] for some in found]

    def show(self, texts: Sequence[str], as_json: bool) -> None:
        display.show_entities(texts, self._found(texts), as_json)

    def columns(self, texts: Sequence[str], with_lists: bool) -> NewColumns:
        return {"entities": [[entity._asdict() for entity in some] for some in self._found(texts)]}


class OfTexts(Answers):
    model: Classifier | MultiLabelClassifier

    def __init__(self, model: Classifier | MultiLabelClassifier, asked: Asked) -> None:
        self.model, self.asked = model, asked
        self.rows, self.sums = 0, np.zeros(len(model.labels))

    def answers(self, texts: Sequence[str]) -> tuple[Array, Array]:
        p, known = self.model.answers(texts)
        self.rows += int(known.sum())
        self.sums += p.sum(axis=0, where=known[:, None])
        return p, known

    def shares(self) -> tuple[int, list[Share]]:
        if not self.rows or self.model.counting is None:
            return 0, []
        return self.rows, self.model.shares_of(self.sums / self.rows, self.rows)

    def each_probability(self, p: Array, known: Array) -> NewColumns:
        if not self.asked.probabilities:
            return {}
        pairs = zip(self.model.labels, p.T, strict=True)
        return {f"p({label})": _cells(column, known) for label, column in pairs}


def _cells(numbers: Array, known: Array) -> Any:
    """Blank for a text with no known word, or a blank row would be counted as an answer."""
    import polars

    return polars.Series(np.where(known, numbers.round(DECIMALS), np.nan), nan_to_null=True)


def _line(labels: Sequence[str | None], shares: list[float], p: list[float], note: str) -> str:
    cells = [f"{printable(a or '')}\t{b:.{DECIMALS}f}" for a, b in zip(labels, shares, strict=True)]
    cells += [f"{share:.{DECIMALS}f}" for share in p]
    return "\t".join([*cells, note] if note else cells)


class OneLabel(OfTexts):
    model: Classifier

    def _ranked(self, p: Array, known: Array) -> tuple[Array, Array, Array]:
        """Labels (N, k), None under the threshold; their probabilities; and notes."""
        labels, shares = self.model.likeliest(p, self.asked.top or 1)
        notes = np.full(len(p), "", object)
        if least := self.asked.threshold:
            labels[(shares < least) | ~known[:, None]] = None
            notes[shares[:, 0] < least] = UNSURE
        notes[~known] = NO_KNOWN_WORD
        return labels, shares, notes

    def show(self, texts: Sequence[str], as_json: bool) -> None:
        p, known = self.answers(texts)
        labels, shares, notes = self._ranked(p, known)
        everything = p.tolist() if self.asked.probabilities else [[]] * len(p)
        rows = zip(labels.tolist(), shares.tolist(), everything, notes, strict=True)
        display.show_lines([(self._json if as_json else _line)(*row) for row in rows])

    def _json(
        self, labels: Sequence[str | None], shares: list[float], p: list[float], note: str
    ) -> str:
        ranked = [{"label": a, "probability": b} for a, b in zip(labels, shares, strict=True)]
        result: dict[str, object] = dict(ranked[0])
        if len(ranked) > 1:
            result["top"] = ranked
        if p:
            result["probabilities"] = dict(zip(self.model.labels, p, strict=True))
        if note:
            result["note"] = note
        return json.dumps(result)

    def columns(self, texts: Sequence[str], with_lists: bool) -> NewColumns:
        p, known = self.answers(texts)
        labels, shares, notes = self._ranked(p, known)
        labels[~known] = None
        columns: NewColumns = {}
        for rank in range(labels.shape[1]):
            suffix = f"_{rank + 1}" if rank else ""
            columns[f"predicted{suffix}"] = labels[:, rank].tolist()
            columns[f"probability{suffix}"] = _cells(shares[:, rank], known)
        columns |= self.each_probability(p, known)
        columns["note"] = notes.tolist()
        if (values := ratings.values_of(self.model.labels)) is not None:
            columns["expected_rating"] = _cells(p @ values, known)
            columns["median_rating"] = _cells(ratings.median(p, values), known)
        return columns


class SeveralLabels(OfTexts):
    model: MultiLabelClassifier

    def _chosen(self, p: Array, known: Array) -> list[Labels]:
        top, threshold, _ = self.asked
        if top is None and threshold is None:
            return self.model.chosen(p, known, self.model.thresholds)
        return self.model.chosen(p, known, threshold or 0, top)

    def show(self, texts: Sequence[str], as_json: bool) -> None:
        p, known = self.answers(texts)
        everything = p.tolist() if self.asked.probabilities else [[]] * len(p)
        lines = []
        for (labels, shares, knows), each in zip(self._chosen(p, known), everything, strict=True):
            note = "" if knows else NO_KNOWN_WORD
            lines.append((self._json if as_json else self._line)(labels, shares, each, note))
        display.show_lines(lines)

    def _line(self, labels: list[str], shares: list[float], p: list[float], note: str) -> str:
        """Beside every label's probability the labels share one field, so that those line up."""
        if not p:
            return _line(labels, shares, p, note)
        return f"{printable(self._separator().join(labels))}\t{_line([], [], p, note)}"

    def _json(self, labels: list[str], shares: list[float], p: list[float], note: str) -> str:
        pairs = zip(self.model.labels, p, strict=True) if p else zip(labels, shares, strict=True)
        result = {"labels": labels, "probabilities": dict(pairs)}
        return json.dumps(result | {"note": note} if note else result)

    def _separator(self) -> str:
        trained_with = self.model.columns and self.model.columns.separator
        held = "".join(self.model.labels)
        return trained_with or next((sign for sign in SEPARATORS if sign not in held), "\t")

    def columns(self, texts: Sequence[str], with_lists: bool) -> NewColumns:
        p, known = self.answers(texts)
        as_cell = list if with_lists else self._separator().join
        found = self._chosen(p, known)
        predicted = [as_cell(each.labels) if each.known else None for each in found]
        notes = ["" if each.known else NO_KNOWN_WORD for each in found]
        return {"predicted": predicted, **self.each_probability(p, known), "note": notes}
