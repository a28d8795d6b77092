"""Several labels on a text: as a list, in one cell, or in a 0/1 column for each label.

A text's labels become a tuple, which is empty if none applies.
"""

import ast
import contextlib
import dataclasses
import json
import re
import warnings
from collections.abc import Sequence

from rnn_torch.data import tags
from rnn_torch.data.examples import Examples, Request, shown
from rnn_torch.data.labels import class_key
from rnn_torch.errors import InputError

Labels = tuple[str, ...]

SEPARATORS = ",;|\n"  # that are recognised without a flag
LEAST_COMBINATIONS = 2  # of labels that also stand alone; just one may be the name of a class
MAX_PARSED = 10_000  # characters of a cell
_DECIMAL_COMMA = re.compile(r"\s*-?\d+(,\d+)?\s*")
_ITEM = r"""'[^']*'|"[^"]*"|\d+"""
_AS_NUMPY_PRINTS = re.compile(rf"\[\s*(?:{_ITEM})(?:\s+(?:{_ITEM}))+\]")  # with no commas
_YES, _NO = {"1", "true", "yes", "y", "x", "✓"}, {"0", "false", "no", "n"}
_UNKNOWN = "-1"  # in every column of a row that was not labelled


def read(examples: Examples, request: Request) -> Examples:
    """The examples with a tuple for each text's labels, if the evidence for that is firm.

    They come with a string for each row, or a tuple where the file had a list. A row that is left
    with a blank string has not been labelled.
    """
    if request.several is False:
        return _one_each(examples)
    separator = request.how.label_separator
    if not any(isinstance(label, tuple) for label in examples.labels):
        may_infer = separator is None and (request.several or not request.exact_labels)
        lists = _written_lists(examples.labels) if may_infer else None
        if lists is not None:
            examples = dataclasses.replace(examples, labels=lists)
        elif may_infer:
            trained_with = request.trained_on and request.trained_on.separator
            separator = trained_with or _firm_separator(list(dict.fromkeys(examples.labels)))
    if separator:
        return _split(examples, separator, request.keeps_unlabelled)
    if not (request.several or any(isinstance(label, tuple) for label in examples.labels)):
        return examples
    labels = [(x,) if isinstance(x, str) and x.strip() else x for x in examples.labels]
    return dataclasses.replace(examples, labels=_by_place(labels) or labels)


def as_read(items: Sequence[str]) -> str | Labels:
    """Labelling tools list even a single label, so such a list is no evidence of several."""
    labels = tuple(item for item in items if item.strip())
    return labels[0] if len(labels) == 1 else labels


def _one_each(examples: Examples) -> Examples:
    for row, label in enumerate(examples.labels):
        if isinstance(label, tuple) and label:
            raise InputError(
                f"{examples.where(row)}: several labels, but the model is for one label a text"
            )
    return dataclasses.replace(examples, labels=[label or "" for label in examples.labels])


def parsed(cell: str) -> object:
    """JSON, or a value as Python prints it, if the cell holds a list or the like. Or else None."""
    cell = cell.strip()
    if not cell.startswith(("[", "{", "('")) or len(cell) >= MAX_PARSED:
        return None
    if _AS_NUMPY_PRINTS.fullmatch(cell):
        cell = f"[{', '.join(re.findall(_ITEM, cell))}]"
    unparsed = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
    for parse in json.loads, ast.literal_eval:
        with contextlib.suppress(*unparsed), warnings.catch_warnings(action="ignore"):
            return parse(cell)
    return None


def _written_lists(cells: list[str]) -> list[str | Labels] | None:
    """If every cell that is not blank is a list of labels, as a data frame writes it to a CSV."""
    found: dict[str, str | Labels] = {}
    for cell in filter(str.strip, dict.fromkeys(cells)):
        items = parsed(cell)
        if not isinstance(items, list | tuple | set):
            return None
        if not all(isinstance(item, str | int) for item in items):
            return None
        found[cell] = as_read(list(map(str, items)))
    return [found.get(cell, cell) for cell in cells] if found else None


def _firm_separator(cells: list[str]) -> str | None:
    """The sign that combines labels, most of which also stand alone in other rows."""
    for separator in SEPARATORS:
        split = [_parts(cell, separator) for cell in cells]
        sets = [frozenset(map(class_key, parts)) for parts in split if parts]
        alone = frozenset().union(*(labels for labels in sets if len(labels) == 1))
        every = frozenset().union(*sets)
        combinations = {labels for labels in sets if len(labels) > 1 and labels <= alone}
        if len(combinations) < LEAST_COMBINATIONS or 2 * len(alone) < len(every):
            continue
        might_be_decimals = all(map(_DECIMAL_COMMA.fullmatch, filter(str.strip, cells)))
        if not might_be_decimals and not tags.is_tagging([x for parts in split for x in parts]):
            return separator
    return None


def _parts(cell: str, separator: str) -> Labels:
    return tuple(filter(None, map(str.strip, cell.split(separator))))


def _split(examples: Examples, separator: str, keep_blank: bool) -> Examples:
    """A blank cell says that no label applies, unless blanks are for a teacher to fill."""
    labels: list[str | Labels] = [
        _parts(x, separator) if isinstance(x, str) else x for x in examples.labels
    ]
    if keep_blank:
        pairs = zip(examples.labels, labels, strict=True)
        labels = ["" if isinstance(cell, str) and not cell.strip() else own for cell, own in pairs]
    note = f"{examples.source}: a cell holds several labels, with {separator!r} between them."
    return dataclasses.replace(
        examples,
        labels=labels,
        notes=[*examples.notes, note],
        columns=examples.columns and examples.columns._replace(separator=separator),
    )


def _by_place(labels: list[str | Labels]) -> list[str | Labels] | None:
    """Lists of one length such as [0, 1, 1] have a place for each label, which counts from 0."""
    lists = {row for row in labels if isinstance(row, tuple)}
    if len(set(map(len, lists))) > 1 or not all({*row} <= {"0", "1"} for row in lists):
        return None
    marked = {row: tuple(str(i) for i, x in enumerate(row) if x == "1") for row in lists}
    is_vector = any(len(row) > 1 for row in lists)
    return [marked[x] if isinstance(x, tuple) else x for x in labels] if is_vector else None


# A column for each label.


def _keys(column: Sequence[str]) -> dict[str, str]:
    return {cell: class_key(cell) for cell in set(column)}


def holds_zeros_and_ones(column: Sequence[str]) -> bool:
    keys = set(_keys(column).values())
    return keys <= {"0", "1", "true", "false", "", _UNKNOWN} and bool(keys & _YES)


def from_columns(columns: dict[str, Sequence[str]], examples: Examples) -> list[str | Labels]:
    """Each row's labels are the names of the columns that say yes."""
    said = []
    for name, column in columns.items():
        keys = _keys(column)
        answers = [keys[cell] for cell in column]
        for answer in {*keys.values()} - _YES - _NO - {"", _UNKNOWN}:
            row = answers.index(answer)
            raise InputError(
                f"{examples.where(row)}: {shown([column[row]])} in column {name!r} is not 0 or 1. "
                "Of several label columns, each says whether its label applies."
            )
        said.append(answers)

    # People who type only the ones leave the rest blank. Beside zeros, a blank row was left out.
    has_zeros = any(not _NO.isdisjoint(answers) for answers in said)
    unlabelled = {"", _UNKNOWN} if has_zeros else {_UNKNOWN}
    labels: list[str | Labels] = []
    for answers_of_row in zip(*said, strict=True):
        pairs = zip(columns, answers_of_row, strict=True)
        applying = tuple(name for name, answer in pairs if answer in _YES)
        labels.append("" if unlabelled.issuperset(answers_of_row) else applying)
    return labels
