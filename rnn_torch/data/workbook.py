"""One sheet of an Excel workbook, as a table.

openpyxl reads it cell by cell. Readers that give a column one type lose NA, TRUE or #N/A in it.
"""

import contextlib
import datetime
import io
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from rnn_torch import files
from rnn_torch.data import tables
from rnn_torch.data.dialect import Row
from rnn_torch.data.examples import Examples, Request, counted, shown
from rnn_torch.errors import InputError, needing

# A table is as large as its rows times its columns. That may be this many cells, and this many more
# for each one that holds something.
FREE_CELLS, CELLS_A_VALUE = 8_000_000, 50
FIRST_ROWS = 20_000  # that tell a sheet's width, if it has no more rows or declares no more columns
_UNCALCULATED = "\0formula"  # stands for the text of a formula that has no stored value
_LITERAL = r"""\\.|"[^"]*"|[-() /]"""  # in a number format
_PADDING = re.compile(rf"(?:0|{_LITERAL})+")


class _Formula(str):
    """One that no program has calculated, so that the workbook holds no value for it."""


def read(content: bytes, source: str, request: Request) -> Iterator[Examples]:
    _check_archive(content, source)
    with _reading(source):
        book = _opened(content, values=True)
        names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheet = book[_sheet(names, source, request.how.sheet)]
    height, declared_width = sheet.max_row or 1, sheet.max_column

    typed_rows = _typed_rows(sheet, content, source)
    first = list(itertools.islice(typed_rows, FIRST_ROWS if request.piece else None))
    width = max(map(len, first), default=0)
    if request.piece and len(first) == FIRST_ROWS and declared_width != width:
        width = max(map(len, _typed_rows(sheet, content, source)))
    waiting: dict[int, list[Any]] = {}  # each row that has been read, to be written back

    def rows() -> Iterator[Row]:
        for number, row in enumerate(itertools.chain(first, typed_rows), 1):
            if not request.labelled:
                waiting[number] = row
            if row or not request.labelled:
                yield Row(number, [*map(_as_text, row), *[""] * (width - len(row))])

    for examples in tables.from_rows(rows(), source, request):
        examples.unit, examples.share_read = "row", min(examples.lines[-1] / height, 1)
        _refuse_formulas(examples)
        if examples.table:
            typed = [waiting.pop(line) for line in examples.lines]
            columns = _as_columns(typed, width, examples)
            examples.table = examples.table._replace(columns=columns, sheet=sheet.title)
        if len(names) > 1 and request.how.sheet is None:
            note = f"Read the sheet {sheet.title!r} of {shown(names)}; --sheet names another."
            examples.notes.insert(0, note)
        yield examples


@contextlib.contextmanager
def _reading(source: str) -> Iterator[None]:
    """Around openpyxl's work, which ends in whatever error its parser or zipfile meets."""
    damage = ValueError, LookupError, SyntaxError, TypeError, OSError, EOFError, RuntimeError
    try:
        yield
    except InputError:
        raise
    except (*damage, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} is a damaged workbook ({error})") from None


def _opened(content: bytes, values: bool) -> Any:
    """With the formulas' stored values, or else with the formulas."""
    with needing("excel"):
        from openpyxl.cell.text import Text
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
        from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            """As they are stored. openpyxl deletes each x005F_, after which no escape is sure."""
            if part := self.package.find(SHARED_STRINGS):
                for _, node in iterparse(self.archive.open(part.PartName[1:])):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()

    with warnings.catch_warnings(action="ignore"):  # of styles and the like
        reader = Reader(io.BytesIO(content), read_only=True, data_only=values)
        reader.read()
    return reader.wb


def _cell_rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs write wrong ones
    return sheet.iter_rows()


def _typed_rows(sheet: Any, content: bytes, source: str) -> Iterator[list[Any]]:
    """Each row's values up to its last one. Empty rows at the sheet's end are left out."""
    from openpyxl.cell.read_only import EMPTY_CELL

    def with_formulas() -> Iterator[tuple[int, tuple[Any, ...]]]:
        yield from enumerate(_cell_rows(_opened(content, values=False)[sheet.title]), 1)

    formula_rows = with_formulas()  # not read until a cell with no value turns up
    last_row = width = filled = 0
    with _reading(source):
        for number, cells in enumerate(_cell_rows(sheet), 1):
            stored = [cell for cell in cells if cell is not EMPTY_CELL]
            found = {cell.column: _value(cell) for cell in stored if cell.value is not None}
            if blanks := [c.column for c in stored if c.value is None and c.data_type == "n"]:
                twins = next(row for its_number, row in formula_rows if its_number == number)
                formulas = (twins[column - 1] for column in blanks)
                found |= {c.column: _formula(c.value) for c in formulas if c.data_type == "f"}
            if not found:
                continue
            width, filled = max(width, *found), filled + len(found)
            if number * width > FREE_CELLS + CELLS_A_VALUE * filled:
                raise _too_sparse(source, number, width)
            yield from ([] for _ in range(last_row + 1, number))
            yield [found.get(column) for column in range(1, max(found) + 1)]
            last_row = number


def _too_sparse(source: str, row: int, width: int) -> InputError:
    from openpyxl.utils import get_column_letter

    return InputError(
        f"{source} reaches to row {row:,} and to column {get_column_letter(width)}, and nearly "
        "all of that is empty. Remove the cells that lie far from the table."
    )


def _formula(formula: Any) -> _Formula:
    return _Formula(formula if isinstance(formula, str) else getattr(formula, "text", "="))


def _value(cell: Any) -> Any:
    """As it shows, where that says more: 7 in the format 000 is "007"."""
    value = cell.value
    if type(value) is str and "_x" in value:  # _x000D_ stands for a carriage return
        return re.sub("_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), value)
    if type(value) is int and _PADDING.fullmatch(cell.number_format):
        padded = _padded(value, cell.number_format)
        return value if padded == str(value) else padded
    is_midnight = type(value) is datetime.datetime and value.time() == datetime.time()
    return value.date() if is_midnight and "h" not in cell.number_format.lower() else value


def _padded(number: int, form: str) -> str:
    """A code such as 00000-2134. The format's zeros take the digits from the right."""
    parts = re.findall(rf"0|{_LITERAL}", form)
    places = [i for i, part in enumerate(parts) if part == "0"]
    if len(places) < 2:
        return str(number)
    digits = str(abs(number)).zfill(len(places))
    shown_parts = [part.removeprefix("\\").strip('"') for part in parts]
    for i, digit in zip(reversed(places), reversed(digits), strict=False):
        shown_parts[i] = digit
    shown_parts[places[0]] = digits[: len(digits) - len(places) + 1]
    return ("-" if number < 0 else "") + "".join(shown_parts)


def _as_text(value: object) -> str:
    if isinstance(value, _Formula):
        return _UNCALCULATED
    return "" if value is None else str(value)


def _refuse_formulas(examples: Examples) -> None:
    for i, cells in enumerate(zip(examples.texts, examples.labels, strict=True)):
        if any(_UNCALCULATED in (" ".join(cell) if examples.tagged else cell) for cell in cells):
            raise InputError(
                f"{examples.where(i)}: a formula with no stored value. Open the workbook in a "
                "spreadsheet program and save it, which calculates them."
            )


def _as_columns(rows: list[list[Any]], width: int, examples: Examples) -> list[list[Any]]:
    """A formula with no value is copied as text, with a note."""
    formulas = 0
    columns: list[list[Any]] = [[None] * len(rows) for _ in range(width)]
    for i, row in enumerate(rows):
        for column, value in zip(columns, row, strict=False):
            is_formula = isinstance(value, _Formula)
            column[i] = str(value) if is_formula else value
            formulas += is_formula
    if formulas:
        rows_read = f"rows {examples.lines[0]:,} to {examples.lines[-1]:,}"
        found = f"{counted(formulas, 'formula')} with no stored value"
        examples.notes.append(f"{examples.source}, {rows_read}: took {found} as text.")
    return columns


def _check_archive(content: bytes, source: str) -> None:
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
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
