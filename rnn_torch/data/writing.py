"""Writes a table, a piece at a time, in the format of its suffix. Users' text stays text."""

import codecs
import datetime
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rnn_torch import files
from rnn_torch.data.examples import ABSENT, Table, counted
from rnn_torch.errors import InputError, needing

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's
MAX_EXACT_NUMBER = 10**15  # Excel rounds longer ones
_FORMULA = r"^([\t\r]|\s*[=+@-])"  # how a cell that a spreadsheet would run begins
_AMOUNT = re.compile(r" *[+-][$€£]?[\d.,' ]*([eE][+-]?\d+)?[%$€£]? *")  # which it would not run
_JSON = json.JSONEncoder(ensure_ascii=False, default=str)
Writer = Callable[[Iterable[Table], Path], list[str]]  # which returns notes


def check(path: str) -> None:
    """Before any work is done."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"--out {path} must end in one of {', '.join(_WRITERS)}")


def write(pieces: Iterable[Table], path: str) -> list[str]:
    """The file is written whole or not at all. Returns notes."""
    with files.atomic(path) as temporary:
        try:
            return _WRITERS[Path(path).suffix.lower()](pieces, temporary)
        except UnicodeEncodeError as error:  # JSON can hold half of a surrogate pair
            raise InputError(f"cannot write {path}: {error}. JSON Lines can hold that.") from None


def _values(column: Any) -> Sequence[Any]:
    return column.to_list() if hasattr(column, "to_list") else column


def _top(table: Table) -> list[Sequence[str]]:
    return [*table.title, table.names] if table.has_header else []


def _distinct(names: Sequence[str]) -> list[str]:
    """For formats that tell columns by name."""
    found: list[str] = []
    for i, name in enumerate(names):
        while not name or name in found:
            name += f"_{i + 1}"
        found.append(name)
    return found


def _as_text(value: Any) -> str:
    if value is None or value is ABSENT:
        return ""
    return _JSON.encode(value) if isinstance(value, list | dict) else str(value)


def _separated(pieces: Iterable[Table], path: Path) -> list[str]:
    defused = 0
    with open(path, "wb") as file:
        for number, table in enumerate(pieces):
            separator = "\t" if path.suffix.lower() == ".tsv" else table.separator
            if number == 0:
                file.write(codecs.BOM_UTF8 if table.has_bom else b"")
                for row in _top(table):
                    defused += _write_rows(file, [[cell] for cell in row or [""]], separator)
            defused += _write_rows(file, table.columns, separator)
    note = f"{counted(defused, 'cell')} got a leading apostrophe, or a spreadsheet would run them."
    return [note] if defused else []


def _write_rows(file: Any, columns: Sequence[Any], separator: str) -> int:
    """Returns how many cells a spreadsheet would have run."""
    import polars

    defused = 0
    cells: list[Any] = []
    for column in columns:
        values = _values(column)
        texts = [v if type(v) is str and v is not ABSENT else _as_text(v) for v in values]
        series = polars.Series(str(len(cells)), texts, polars.String)
        suspects = series.str.contains(_FORMULA).arg_true()
        if risky := [i for i in suspects if not _AMOUNT.fullmatch(texts[i])]:
            series.scatter(risky, [f"'{texts[i]}" for i in risky])
        defused += len(risky)
        cells.append(series.replace("", None))  # or it would get quotes
    polars.DataFrame(cells).write_csv(file, include_header=False, separator=separator)
    return defused


def _rows(table: Table) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_values, table.columns), strict=True)


def _json_lines(pieces: Iterable[Table], path: Path) -> list[str]:
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for table in pieces:
            names = _distinct(table.names)
            for row in _rows(table):
                record = {k: v for k, v in zip(names, row, strict=True) if v is not ABSENT}
                for name, value in record.items():
                    if type(value) is float and not math.isfinite(value):  # which JSON lacks
                        record[name] = None if math.isnan(value) else str(value)
                file.write(_JSON.encode(record) + "\n")
    return []


def _series(name: str, column: Any) -> Any:
    """A column of several types becomes text, where polars would drop or change values."""
    import polars

    if isinstance(column, polars.Series):
        return column.alias(name)
    values = [None if value is ABSENT else value for value in column]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float} and all(abs(v) < MAX_EXACT_NUMBER for v in values if type(v) is int):
        return polars.Series(name, values, polars.Float64)
    if kinds == {datetime.date, datetime.datetime}:
        return polars.Series(name, values, polars.Datetime, strict=False)
    if len(kinds) > 1 or kinds & {list, dict}:
        values = [value if value is None else _as_text(value) for value in values]
    return polars.Series(name, values)


def _parquet(pieces: Iterable[Table], path: Path) -> list[str]:
    """Each piece goes to a file of its own first, since a later one may widen a column's type."""
    import polars

    parts = []
    try:
        for number, table in enumerate(pieces):
            parts.append(path.with_name(f"piece {number}"))
            frame = polars.DataFrame(list(map(_series, _distinct(table.names), table.columns)))
            frame.write_ipc(parts[-1], compression="lz4")
        scans = [polars.scan_ipc(part, glob=False) for part in parts]
        polars.concat(scans, how="vertical_relaxed").sink_parquet(path, row_group_size=1 << 16)
    except (polars.exceptions.PolarsError, OverflowError) as error:
        raise InputError(f"Parquet cannot hold these columns ({error}); write JSON Lines") from None
    return []


def _workbook(pieces: Iterable[Table], path: Path) -> list[str]:
    with needing("excel"):
        import xlsxwriter

    how = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    try:
        with xlsxwriter.Workbook(path, how | {"use_zip64": True}) as book:
            sheet, row = book.add_worksheet(), 0
            styles = {kind: book.add_format({"num_format": form}) for kind, form in _DATES.items()}
            for number, table in enumerate(pieces):
                for values in [*(_top(table) if number == 0 else []), *_rows(table)]:
                    if row == MAX_SHEET_ROWS or len(values) > MAX_SHEET_COLUMNS:
                        raise InputError(
                            "this table is too large for a sheet; write CSV or Parquet"
                        )
                    for column, value in enumerate(values):
                        _write_cell(sheet, row, column, value, styles)
                    row += 1
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from None
    return []


_DATES: dict[type, str] = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}
_DATES |= {datetime.time: "hh:mm:ss", datetime.timedelta: "[h]:mm:ss"}


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[Any, Any]) -> None:
    """Each type has its own call, since xlsxwriter's `write` would make formulas of texts."""
    kind = type(value)
    if kind is bool:
        sheet.write_boolean(row, column, value)
    elif (kind is int and abs(value) < MAX_EXACT_NUMBER) or (
        kind is float and math.isfinite(value)
    ):
        sheet.write_number(row, column, value)
    elif kind in styles:
        sheet.write_datetime(row, column, value, styles[kind])
    elif text := _as_text(value):
        if len(text) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"row {row + 1} has a text of over {MAX_CELL_CHARACTERS:,} characters, which a "
                "sheet cannot hold; write CSV or Parquet"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for markup
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)


_WRITERS: dict[str, Writer] = {
    ".csv": _separated,
    ".tsv": _separated,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
