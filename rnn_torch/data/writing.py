"""Writes a table, a piece at a time, in the format of its suffix.

Each cell comes out as it went in, or a note says what changed. Users' text stays text.
"""

import codecs
import datetime
import decimal
import pickle
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from rnn_torch import files
from rnn_torch.data import values, workbook_writing
from rnn_torch.data.examples import ABSENT, Table, shown
from rnn_torch.data.values import Changes, Report, as_json, as_text
from rnn_torch.errors import InputError

SUFFIXES = ".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"
_FORMULA = r"^([\t\r]|\s*[=+@-])"  # how a cell that a spreadsheet would run begins
_AMOUNT = re.compile(r" *[+-][$€£]?[\d.,' ]*([eE][+-]?\d+)?[%$€£]? *")  # which it would not run
_DEFUSED = (
    "got a leading apostrophe, so that no spreadsheet runs a formula; --no-apostrophe leaves it out"
)


def check(path: str) -> None:
    """Before any work is done."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"--out {path} must end in one of {', '.join(SUFFIXES)}")


def write(pieces: Iterable[Table], path: str, apostrophe: bool = True) -> list[str]:
    """The file is written whole or not at all. Returns notes."""
    changes, suffix = Changes(), Path(path).suffix.lower()
    with files.atomic(path) as temporary:
        try:
            if suffix == ".jsonl":
                _json_lines(pieces, temporary, changes)
            elif suffix == ".parquet":
                _parquet(pieces, temporary, changes)
            elif suffix == ".xlsx":
                workbook_writing.write(pieces, temporary, changes)
            else:
                _separated(
                    pieces, temporary, changes, "\t" if suffix == ".tsv" else None, apostrophe
                )
        except UnicodeEncodeError as error:  # JSON can hold half of a surrogate pair
            raise InputError(f"cannot write {path}: {error}. JSON Lines can hold that.") from None
    return changes.notes()


def _separated(
    pieces: Iterable[Table], path: Path, changes: Changes, separator: str | None, apostrophe: bool
) -> None:
    def write_rows(file: BinaryIO, table: Table, columns: Sequence[Any]) -> None:
        import polars

        names = [*table.names, *[""] * len(columns)]  # a title may be wider than the table
        cells = {
            str(i): _text_series(column, changes.in_column(names[i]), apostrophe)
            for i, column in enumerate(columns)
        }
        frame = polars.DataFrame(cells)
        frame.write_csv(file, include_header=False, separator=separator or table.separator)

    with open(path, "wb") as file:
        for number, table in enumerate(pieces):
            if number == 0:
                file.write(codecs.BOM_UTF8 if table.has_bom else b"")
                for row in table.top:
                    write_rows(file, table, [[cell] for cell in row or [""]])
            write_rows(file, table, table.columns)


def _is_plain_decimals(column: Any) -> bool:
    """Whether it is floats with no exponent, which polars spells as Python does."""
    import polars

    if not isinstance(column, polars.Series) or column.dtype != polars.Float64:
        return False
    return ((column == 0) | column.abs().is_between(1e-4, 1e15)).all()


def _text_series(column: Any, report: Report, apostrophe: bool) -> Any:
    import polars

    if _is_plain_decimals(column):  # many times faster, and none can be a formula
        return column.cast(polars.String)
    texts = [
        value if type(value) is str and value is not ABSENT else as_text(value, report)
        for value in values.listed(column)
    ]
    series = polars.Series(texts, dtype=polars.String)
    suspects = series.str.contains(_FORMULA).arg_true().to_list() if apostrophe else []
    if risky := [i for i in suspects if not _AMOUNT.fullmatch(texts[i])]:
        series.scatter(risky, [f"'{texts[i]}" for i in risky])
    for _ in risky:
        report(_DEFUSED)
    return series.replace("", None)  # or it would get quotes


def _field_names(table: Table, changes: Changes, may_be_blank: bool) -> list[str]:
    """For formats that tell columns by name, and have no place for a title."""
    found: dict[str, None] = {}
    taken, renamed = set(table.names), []
    for number, name in enumerate(table.names, 1):
        if name in found or not (name or may_be_blank):
            while name in taken:
                name += f"_{number}"
            taken.add(name)
            renamed.append(name)
        found[name] = None
    if renamed:
        changes.others.append(f"Columns with no name of their own are now {shown(renamed)}.")
    if any(map(any, table.title)):
        changes.others.append("The title above the header was left out.")
    return list(found)


def _json_lines(pieces: Iterable[Table], path: Path, changes: Changes) -> None:
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for table in pieces:
            names = _field_names(table, changes, may_be_blank=True)
            for row in zip(*map(values.listed, table.columns), strict=True):
                record = {k: v for k, v in zip(names, row, strict=True) if v is not ABSENT}
                file.write((values.plain_json(record) or _as_object(record, changes)) + "\n")


def _as_object(record: dict[str, Any], changes: Changes) -> str:
    fields = [
        f"{values.plain_json(name)}: {as_json(value, changes.in_column(name))}"
        for name, value in record.items()
    ]
    return f"{{{', '.join(fields)}}}"


def _parquet(pieces: Iterable[Table], path: Path, changes: Changes) -> None:
    """A column has one type, which only the last piece settles. Until then they wait on disk."""
    import polars

    parts: list[Path] = []
    kinds: dict[str, set[object]] = {}
    for table in pieces:
        names = _field_names(table, changes, may_be_blank=False)
        columns = dict(zip(names, table.columns, strict=True))
        for name, column in columns.items():
            if not isinstance(column, polars.Series):
                columns[name] = [None if value is ABSENT else value for value in column]
                kinds.setdefault(name, set()).update(_kinds(columns[name]))
        parts.append(path.with_name(f"piece {len(parts)}"))
        parts[-1].write_bytes(pickle.dumps(columns))

    try:
        for part in parts:
            columns = pickle.loads(part.read_bytes())
            for name, found in kinds.items():
                columns[name] = _series(columns[name], found, changes.in_column(name))
            polars.DataFrame(columns).write_parquet(part, compression="lz4")
        scans = [polars.scan_parquet(part, glob=False) for part in parts]
        polars.concat(scans).sink_parquet(path, row_group_size=1 << 16)
    except (polars.exceptions.PolarsError, OverflowError) as error:
        raise InputError(f"Parquet cannot hold these columns ({error}); write JSON Lines") from None


def _kinds(column: Sequence[Any]) -> set[object]:
    """The values' types. A number that fits no float counts as "long", and no int64 as text."""
    kinds: set[object] = {*map(type, column)}
    kinds.discard(type(None))
    if int in kinds:
        largest = max(abs(value) for value in column if type(value) is int)
        kinds.add(str if largest >= 2**63 else "long" if largest > 2**53 else int)
    if values.Numeral in kinds:
        numerals = (value for value in column if isinstance(value, decimal.Decimal))
        kinds.remove(values.Numeral)
        kinds.add(float if all(map(values.fits_a_float, numerals)) else str)
    return kinds


def _series(column: list[Any], kinds: set[object], report: Report) -> Any:
    """A column that no one type holds becomes text, where polars would drop or change values."""
    import polars

    types: list[tuple[set[object], Any]] = [
        ({int, "long"}, polars.Int64),
        ({int, float}, polars.Float64),
        ({bool}, polars.Boolean),
        ({datetime.date}, polars.Date),
        ({datetime.date, datetime.datetime}, polars.Datetime),
        ({datetime.time}, polars.Time),
        ({datetime.timedelta}, polars.Duration),
    ]
    dtype = next((dtype for held, dtype in types if kinds and kinds <= held), polars.String)
    if dtype is polars.Float64:
        column = [value if value is None else float(value) for value in column]
    if dtype is polars.String:
        column = [v if v is None or type(v) is str else _turned_to_text(v, report) for v in column]
    return polars.Series(column, dtype=dtype, strict=False)


def _turned_to_text(value: object, report: Report) -> str:
    if not isinstance(value, list | dict):
        report("became text, since no one Parquet type holds the whole column")
    return as_text(value, report)
