"""One sheet of an Excel workbook, as a table."""

import io
import zipfile
from collections.abc import Sequence
from typing import Any

from rnn_torch import files
from rnn_torch.data import tables
from rnn_torch.data.examples import Examples, Request, shown
from rnn_torch.data.labels import is_number
from rnn_torch.errors import InputError, needing


def read(content: bytes, source: str, request: Request) -> Examples:
    _check_archive(content, source)
    with needing("excel"):
        import fastexcel
    try:
        book = fastexcel.read_excel(content)
        sheet = _sheet(book.sheet_names, source, request.how.sheet)
        cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        rows = enumerate(cells.fill_null("").iter_rows(), 1)
        (examples,) = tables.from_rows(
            (tables.Row(n, list(row)) for n, row in rows), source, request
        )
        if examples.table:
            columns = _typed_columns(book, sheet, examples.lines[0] - 1, examples.table.columns)
            examples.table = examples.table._replace(columns=columns)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"cannot read the workbook {source}: {str(error).splitlines()[0]}"
        ) from None

    examples.unit = "row"
    if len(book.sheet_names) > 1 and request.how.sheet is None:
        note = f"Read the sheet {sheet!r} of {shown(book.sheet_names)}; --sheet names another."
        examples.notes.insert(0, note)
    return examples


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


def _typed_columns(book: Any, sheet: str, above: int, texts: Sequence[Sequence[str]]) -> list[Any]:
    """So that numbers and dates are written back as such. Among other texts they become text."""
    import polars

    below = book.load_sheet(sheet, header_row=None, skip_rows=above, schema_sample_rows=None)
    columns = []
    for column, as_texts in zip(below.to_polars(), texts, strict=True):
        is_numeric = column.dtype.is_numeric()
        if is_numeric and ((column % 1 == 0) & (column.abs() < 2**53)).all():
            column = column.cast(int)  # a workbook has one kind of number
        elif column.dtype == polars.Datetime and column.equals(column.dt.truncate("1d")):
            column = column.dt.date()
        values = column.to_list()
        for i, text in enumerate(as_texts):  # the library takes NA for no value, and TRUE for 1
            if text and (values[i] is None or (is_numeric and not is_number(text))):
                values[i], column = text, values
        columns.append(column)
    return columns
