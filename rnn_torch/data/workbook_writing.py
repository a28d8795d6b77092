"""Writes a table as the one sheet of a workbook. What a sheet cannot hold exactly becomes text."""

import datetime
import decimal
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rnn_torch.data import values
from rnn_torch.data.examples import Table
from rnn_torch.data.values import Changes, Report
from rnn_torch.errors import InputError, needing

MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's
MAX_SHEET_NAME = 31
MAX_EXACT_NUMBER = 10**15  # Excel rounds longer ones
FIRST_DAY = 1900, 3  # year and month; Excel's calendar has a 29 February 1900, and no year before
_FORMATS: dict[type, str] = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


class _AllDigits(float):
    """xlsxwriter formats a number to 16 digits, and some floats need 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self))


def write(pieces: Iterable[Table], path: Path, changes: Changes) -> None:
    with needing("excel"):
        import xlsxwriter

    how = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(path, how) as book:
            row = 0
            styles = {
                kind: book.add_format({"num_format": form}) for kind, form in _FORMATS.items()
            }
            for number, table in enumerate(pieces):
                if number == 0:
                    sheet = book.add_worksheet(_sheet_name(table.sheet))
                top = table.top if number == 0 else []
                width = max(map(len, [table.names, *top]))
                reports = [changes.in_column(name) for name in [*table.names, *[""] * width]]
                for cells in [*top, *zip(*map(values.listed, table.columns), strict=True)]:
                    if row == MAX_ROWS or width > MAX_COLUMNS:
                        raise InputError(
                            "this table is too large for a sheet; write CSV or Parquet"
                        )
                    for column, value in enumerate(cells):
                        _write_cell(sheet, (row, column), value, styles, reports[column])
                    row += 1
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from None


def _sheet_name(name: str | None) -> str | None:
    """Other programs allow more in one than Excel does."""
    return re.sub(r"[][:*?/\\]", " ", name or "")[:MAX_SHEET_NAME].strip("'") or None


def _is_exact_number(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    is_number = isinstance(value, int | decimal.Decimal)
    return is_number and abs(value) < MAX_EXACT_NUMBER and values.fits_a_float(value)


def _is_exact_time(value: Any) -> bool:
    """A sheet has no time zones, and counts to the millisecond."""
    if isinstance(value, datetime.timedelta):
        return value.days >= 0 and value.microseconds % 1000 == 0
    if isinstance(value, datetime.date) and (value.year, value.month) < FIRST_DAY:
        return False
    return type(value) is datetime.date or (value.tzinfo is None and value.microsecond % 1000 == 0)


def _write_cell(
    sheet: Any, place: tuple[int, int], value: Any, styles: dict[type, Any], report: Report
) -> None:
    """Each type has its own call, since xlsxwriter's `write` would make formulas of texts."""
    if type(value) is bool:
        sheet.write_boolean(*place, value)
    elif _is_exact_number(value):
        sheet.write_number(*place, value if type(value) is int else _AllDigits(value))
    elif type(value) in styles and _is_exact_time(value):
        sheet.write_datetime(*place, value, styles[type(value)])
    elif text := values.as_text(value, report):
        if not isinstance(value, str | bytes | list | dict):
            report("became text, since a sheet has no exact form for such values")
        _write_text(sheet, place, text, report)


def _write_text(sheet: Any, place: tuple[int, int], text: str, report: Report) -> None:
    if "\r" in text:  # many readers would show it as _x000D_
        text = re.sub(r"\r\n?", "\n", text)
        report("got a sheet's own line breaks, with no carriage return")
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(
            f"row {place[0] + 1} has a text of over {MAX_CELL_CHARACTERS:,} characters, which a "
            "sheet cannot hold; write CSV or Parquet"
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for markup
        sheet.write_rich_string(*place, text[0], text[1], text[2:])
    else:
        sheet.write_string(*place, text)
