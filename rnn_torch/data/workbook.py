"""One sheet of an Excel workbook, as a table.

openpyxl reads it cell by cell. Readers that give a column one type lose NA, TRUE or #N/A in it.
"""

import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from rnn_torch import files
from rnn_torch.data import tables
from rnn_torch.data.dialect import Row
from rnn_torch.data.examples import Examples, Request, shown
from rnn_torch.errors import InputError, needing


def read(content: bytes, source: str, request: Request, size: int | None) -> Iterator[Examples]:
    _check_archive(content, source)
    with needing("excel"):
        import openpyxl

    values: dict[int, list[Any]] = {}  # of each row that has been read, to be written back

    def rows(sheet: Any) -> Iterator[Row]:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            row = list(map(_value, cells))
            while row and row[-1] is None:
                row.pop()
            if not request.labelled:
                values[number] = row
            yield Row(number, ["" if value is None else str(value) for value in row])

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and the like
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheet = book[_sheet(names, source, request.how.sheet)]
        height = sheet.max_row or 1
        sheet.reset_dimensions()  # some programs write wrong ones
        for examples in tables.from_rows(_of_one_width(rows(sheet), size), source, request, size):
            if examples.table:
                typed = [values.pop(line) for line in examples.lines]
                places = range(len(examples.table.names))
                columns = [[row[i] if i < len(row) else None for row in typed] for i in places]
                examples.table = examples.table._replace(columns=columns)
            if len(names) > 1 and request.how.sheet is None:
                note = f"Read the sheet {sheet.title!r} of {shown(names)}; --sheet names another."
                examples.notes.insert(0, note)
            examples.unit, examples.share_read = "row", min(examples.lines[-1] / height, 1)
            yield examples
    except InputError:
        raise
    except (ValueError, LookupError, SyntaxError, TypeError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} is a damaged workbook ({error})") from None


def _value(cell: Any) -> Any:
    """As it shows, where that says more: 7 in the format 000 is "007"."""
    value = cell.value
    if type(value) is int and set(form := cell.number_format) == {"0"}:
        return value if len(str(value)) >= len(form) else str(value).zfill(len(form))
    if type(value) is datetime.datetime and value.time() == datetime.time():
        return value.date()
    return value


def _of_one_width(rows: Iterator[Row], size: int | None) -> Iterator[Row]:
    """A sheet stores no empty cells at a row's end, nor do empty rows below the last count."""
    first = list(itertools.islice(rows, size))
    width, held = max((len(row.cells) for row in first), default=0), []
    for row in itertools.chain(first, rows):
        held.append(row)
        if row.cells:
            for waiting in held:
                yield Row(waiting.line, waiting.cells + [""] * (width - len(waiting.cells)))
            held.clear()


def _check_archive(content: bytes, source: str) -> None:
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except zipfile.BadZipFile:
        members = []
    if not any(member.filename.startswith("xl/") for member in members):
        raise InputError(
            f"{source} is an archive, or an old, locked or damaged workbook; unpack it, or save it "
            "as .xlsx or CSV"
        )
    if sum(member.file_size for member in members) > files.MAX_FILE_BYTES:
        raise InputError(f"{source} is over the limit of 4 GiB, unzipped")


def _sheet(names: list[str], source: str, asked: str | None) -> str:
    if asked is None:
        return names[0]
    for name in names:
        if name.casefold() == asked.casefold():
            return name
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    raise InputError(f"{source}: --sheet {asked!r} is not among the sheets {shown(names)}")
