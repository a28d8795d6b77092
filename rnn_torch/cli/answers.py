"""What `rnn-torch predict` answers for some texts: as lines, or as further columns of a table."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from rnn_torch.data.examples import Table
from rnn_torch.errors import InputError
from rnn_torch.prediction import NO_KNOWN_WORD, Entity
from rnn_torch.terminal import printable

UNSURE = "under the threshold"
DECIMALS = 4


@dataclasses.dataclass
class Asked:
    model: Any
    top: int = 1
    threshold: float = 0
    probabilities: bool = False

    def __post_init__(self) -> None:
        if self.top < 1 or not 0 <= self.threshold <= 1:
            raise InputError("--top must be at least 1, and --threshold from 0 to 1")
        if self.model.task.per_word and (self.top > 1 or self.probabilities):
            raise InputError("--top and --probabilities are for a classifier, not a tagger")

    def entities(self, texts: Sequence[str]) -> list[list[Entity]]:
        found = self.model.predict(texts)
        return [
            [entity for entity in some if entity.probability >= self.threshold] for some in found
        ]

    def _ranked(self, texts: Sequence[str]) -> tuple[Any, ...]:
        """Labels (N, k), None under the threshold; their probabilities; notes; and all of p."""
        p, known = self.model.answers(texts)
        labels, shares = self.model.likeliest(p, self.top)
        if self.threshold:
            labels[(shares < self.threshold) | ~known[:, None]] = None
        notes = np.full(len(p), "", object)
        notes[shares[:, 0] < self.threshold] = UNSURE
        notes[~known] = NO_KNOWN_WORD
        return labels, shares, notes, p

    def lines(self, texts: Sequence[str], as_json: bool) -> list[str]:
        labels, shares, notes, p = self._ranked(texts)
        everything = p.tolist() if self.probabilities else [[]] * len(p)
        rows = zip(labels.tolist(), shares.tolist(), everything, notes, strict=True)
        return [(self._as_json if as_json else _as_line)(*row) for row in rows]

    def _as_json(self, labels: list[Any], shares: list[float], p: list[float], note: str) -> str:
        ranked = [{"label": a, "probability": b} for a, b in zip(labels, shares, strict=True)]
        result: dict[str, Any] = dict(ranked[0])
        if self.top > 1:
            result["top"] = ranked
        if p:
            result["probabilities"] = dict(zip(self.model.labels, p, strict=True))
        if note:
            result["note"] = note
        return json.dumps(result)

    def added_to(self, table: Table, texts: Sequence[str]) -> Table:
        """The new columns take other names than hers."""
        added, names = self._columns(texts), list(table.names)
        for name in added:
            while name.casefold() in (taken.strip().casefold() for taken in names):
                name = f"new_{name}"
            names.append(name)
        return table._replace(names=names, columns=[*table.columns, *added.values()])

    def _columns(self, texts: Sequence[str]) -> dict[str, list[Any]]:
        if self.model.task.per_word:
            return {"entities": [[e._asdict() for e in some] for some in self.entities(texts)]}
        labels, shares, notes, p = self._ranked(texts)
        unknown = notes == NO_KNOWN_WORD  # blank, or a blank row would be counted as an answer
        shares, p = (values.round(DECIMALS).astype(object) for values in (shares, p))
        labels[unknown] = shares[unknown] = p[unknown] = None
        columns = {}
        for rank in range(labels.shape[1]):
            suffix = f"_{rank + 1}" if rank else ""
            columns[f"predicted{suffix}"] = labels[:, rank].tolist()
            columns[f"probability{suffix}"] = shares[:, rank].tolist()
        if self.probabilities:
            for label, column in zip(self.model.labels, p.T, strict=True):
                columns[f"p({label})"] = column.tolist()
        return columns | {"note": notes.tolist()}


def _as_line(labels: list[Any], shares: list[float], p: list[float], note: str) -> str:
    cells = [f"{printable(a or '')}\t{b:.{DECIMALS}f}" for a, b in zip(labels, shares, strict=True)]
    cells += [f"{share:.{DECIMALS}f}" for share in p]
    return "\t".join([*cells, note] if note else cells)
