"""`predict --label-next`: which rows of a file a person should label."""

from collections.abc import Iterable, Sequence

import numpy as np

from manual.words import Array
from rnn_torch import terminal
from rnn_torch.data import values
from rnn_torch.data.columns import called
from rnn_torch.data.examples import ABSENT, Columns, Examples, counted
from rnn_torch.errors import InputError
from rnn_torch.tasks.classification import TextModel
from rnn_torch.tasks.model import AnyModel
from rnn_torch.tasks.shortlist import Shortlist


def ranks_of(pieces: Iterable[Examples], model: AnyModel, count: int) -> dict[int, int]:
    """The rank of each chosen row, from 1."""
    if not isinstance(model, TextModel):
        raise InputError("--label-next is for a classifier, not a tagger")
    unlabelled, labelled = Shortlist(count), Shortlist(count)
    first_row = 0
    for piece in pieces:
        doubts, has_label = model.doubts(piece.texts), _has_label(piece, model.columns)
        for shortlist, is_own in (unlabelled, ~has_label), (labelled, has_label):
            own = np.flatnonzero(is_own)
            texts = [piece.texts[i] for i in own]
            shortlist.consider((first_row + own).tolist(), texts, doubts[own])
        first_row += len(piece)

    rows = unlabelled.rows or labelled.rows
    terminal.note(f"The column label_next ranks the {counted(len(rows), 'row')} to label next.")
    if labelled.rows and not unlabelled.rows:
        terminal.note("Every row has a label already, so those are the ones to check.")
    return {row: rank for rank, row in enumerate(rows, 1)}


def _has_label(piece: Examples, trained_on: Columns | None) -> Array:
    """For each row, whether a column that the model learned its labels from is filled in."""
    table, found = piece.table, np.zeros(len(piece), bool)
    if table is None or trained_on is None or trained_on.label in _listed(trained_on.text):
        return found
    if trained_on.unnamed not in (0, len(table.names)):  # so its numbers mean other columns
        return found
    for name in _listed(trained_on.label):
        for i in called(table.names, name):
            found |= np.array(list(map(_is_filled, values.listed(table.columns[i]))), bool)
    return found


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _is_filled(cell: object) -> bool:
    return cell is not None and cell is not ABSENT and str(cell).strip() not in ("", "nan")
