"""Tables whose values have types: JSON, Parquet and data frames."""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rnn_torch.data import annotations, exports, label_sets, tables
from rnn_torch.data.columns import SAMPLE
from rnn_torch.data.examples import ABSENT, Examples, Records, Request, Table, is_list, shown
from rnn_torch.data.values import json_number
from rnn_torch.errors import InputError

MAX_FIELDS = 1000
_DECODER = json.JSONDecoder(strict=False, parse_float=json_number)
_NESTED, _BINARY = "\0nested", "\0binary"  # stand for such values in a column
# An array of records, or spaCy's examples as annotation tools wrap them. Else a record a line.
_ONE_JSON_VALUE = re.compile(
    r'\s*(\[(?!\s*")|\{\s*"classes"\s*:\s*\[[^]]*\]\s*,\s*"annotations"\s*:\s*\[)'
)


def cell(value: Any) -> str:
    """A typed value as a file would hold it. None and NaN are empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return _NESTED
    if is_list(value):
        if len(value) == 1 and np.isscalar(value[0]):  # labelling tools list even a single label
            return cell(value[0])
        return _NESTED if len(value) else ""
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:  # which matters only if this column is chosen
            return _BINARY
    if getattr(value, "ndim", None) == 0:  # NumPy's or torch's scalar
        value = value.item()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def label_of(value: Any) -> str | label_sets.Labels:
    if not (is_list(value) or isinstance(value, set | frozenset)):
        return cell(value)
    items = list(map(cell, sorted(value, key=str) if isinstance(value, set | frozenset) else value))
    return _NESTED if any(map(is_list, value)) or _NESTED in items else label_sets.as_read(items)


def flat(examples: Examples) -> Examples:
    if examples.tagged:
        return examples
    for column, what in (
        (examples.labels, "an object for a label"),
        (examples.texts, "a list for a text"),
    ):
        for i in [i for i, value in enumerate(column) if "\0" in value]:
            if _NESTED in column[i]:
                raise InputError(f"{examples.where(i)}: {what}; give plain text")
            if _BINARY in column[i]:
                raise InputError(f"{examples.where(i)}: not UTF-8 text")
    return examples


def _examples(records: Records, request: Request) -> Examples:
    table = Table(list(records.columns), list(records.columns.values()))
    records, request, notes = exports.unwrapped(records, request)
    examples = annotations.read(records, request)
    if examples is None:
        names = list(records.columns)
        cells = [[v if type(v) is str else cell(v) for v in records.columns[n]] for n in names]
        examples = tables.from_columns(names, cells, records.lines, records.source, request)
        label = examples.columns.label if examples.columns and request.labelled else None
        for name, values in records.columns.items():
            if name.strip() == label and not examples.tagged:  # again, now with their lists
                examples.labels = [v if type(v) is str else label_of(v) for v in values]
    examples.unit = records.unit
    examples.notes += notes
    if not request.labelled and not examples.tagged:
        examples.table = table
    return flat(examples)


def from_frame(
    frame: Any,
    source: str,
    request: Request,
    first_row: int = 1,
    class_names: Mapping[str, Sequence[str]] = {},
) -> Examples:
    names = list(frame.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError(f"{source} has two columns of one name: {shown(names)}")
    columns = {str(name): frame[name].to_list() for name in names}
    for name in columns.keys() & class_names.keys():
        columns[name] = exports.by_name(columns[name], class_names[name])
    rows = range(first_row, first_row + len(frame))
    examples = _examples(Records(source, columns, rows, "row"), request)
    if examples.table:  # with their types
        examples.table = examples.table._replace(columns=[frame[name] for name in names])
    return examples


def from_parquet(content: bytes | str, source: str, request: Request) -> Iterator[Examples]:
    """`content` is the bytes or, to be read in pieces, the path."""
    import polars

    def opened() -> Any:
        return io.BytesIO(content) if isinstance(content, bytes) else content

    try:
        names = exports.class_names(polars.read_parquet_metadata(opened()).get("huggingface", "{}"))
        rows = polars.scan_parquet(opened(), glob=False)
        count = max(rows.select(polars.len()).collect().item(), 1)
        done = 0
        for frame in _frames(rows, count, request):
            examples = from_frame(frame, source, request, done + 1, names)
            done += len(frame)
            examples.share_read = done / count
            request = tables.like(examples, request)
            yield examples
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source} is not a whole Parquet file: {error}") from None


def _frames(rows: Any, count: int, request: Request) -> Iterator[Any]:
    """Parquet stores a repeated text once, so a small file can hold many characters."""
    import polars

    if request.piece is None:
        yield rows.collect()
        return
    for start in range(0, count, request.piece.rows):
        frame = rows.slice(start, request.piece.rows).collect()
        lengths = np.zeros(len(frame), int)
        for column in frame.select(polars.col(polars.String).str.len_bytes().fill_null(0)):
            lengths += column.to_numpy()
        ends = np.flatnonzero(np.diff(lengths.cumsum() // request.piece.characters)) + 1
        for first, after in itertools.pairwise([0, *ends.tolist(), len(frame)]):
            yield frame[first:after]


def _parsed(text: str, line: int, source: str) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except (ValueError, ArithmeticError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", error)
        raise InputError(f"{source}, line {line}: not valid JSON Lines ({reason})") from None


def from_json(
    lines: Iterable[str], head: list[str], source: str, request: Request
) -> Iterator[Examples]:
    """One JSON array, or JSON Lines. A blank line keeps its place among texts to predict."""
    if _ONE_JSON_VALUE.match("".join(head[:SAMPLE])):
        whole = _parsed("".join(lines), 1, source)
        listed = list(filter(None, whole["annotations"])) if isinstance(whole, dict) else whole
        yield from_objects(listed, range(1, len(listed) + 1), source, request, unit="item")
        return

    def numbered() -> Iterator[tuple[int, str]]:
        return (
            (n, line) for n, line in enumerate(lines, 1) if line.strip() or not request.labelled
        )

    def parsed(n: int, line: str) -> Any:
        return _parsed(line, n, source) if line.strip() else _BlankLine()

    names = None
    if request.piece:  # a field may first turn up late, and all pieces must have the same
        names = _field_names(((n, parsed(n, line)) for n, line in numbered()), source)
    for piece in request.pieces(numbered(), lambda pair: len(pair[1])):
        objects = list(itertools.starmap(parsed, piece))
        examples = from_objects(objects, [n for n, _ in piece], source, request, names)
        request = tables.like(examples, request)
        yield examples


class _BlankLine(dict[str, str]):
    def get(self, key: str, default: Any = None) -> Any:
        """Every field is empty."""


def is_spacys(record: Any) -> bool:
    """(text, {"entities": […]})"""
    is_pair = isinstance(record, list | tuple) and len(record) == 2
    return is_pair and isinstance(record[1], Mapping) and "entities" in record[1]


def _as_object(record: Any) -> Any:
    return (
        {"text": record[0], **record[1]}
        if type(record) is not dict and is_spacys(record)
        else record
    )


def _field_names(numbered: Iterable[tuple[int, Any]], source: str) -> list[str]:
    names: dict[str, Any] = {}
    for line, record in numbered:
        record = _as_object(record)
        if not isinstance(record, dict | Mapping):
            raise InputError(f"{source}, line {line}: expected an object with a text and a label")
        names.update(record)
        if len(names) > MAX_FIELDS:
            raise InputError(
                f"{source} has over {MAX_FIELDS:,} different fields, which is the limit"
            )
    return list(names)


def from_objects(
    objects: Sequence[Any],
    lines: Sequence[int],
    source: str,
    request: Request,
    names: list[str] | None = None,
    unit: str = "line",
) -> Examples:
    names = names or _field_names(zip(lines, objects, strict=True), source)
    objects = list(map(_as_object, objects))
    columns = {str(name): [record.get(name, ABSENT) for record in objects] for name in names}
    examples = _examples(Records(source, columns, lines, unit), request)
    if not examples.tagged:
        examples.labels = ["" if label == ABSENT else label for label in examples.labels]
        for i in [i for i, text in enumerate(examples.texts) if ABSENT in text]:
            if examples.texts[i] == ABSENT:
                raise InputError(
                    f"{examples.where(i)}: this object lacks the text field that the others have"
                )
            examples.texts[i] = examples.texts[i].replace(ABSENT, "")  # one of several fields
    return examples
