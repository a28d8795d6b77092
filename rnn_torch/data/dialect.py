"""Splits a table's lines into rows, with or without quoting."""

import collections
import contextlib
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from rnn_torch.data.columns import SAMPLE, holds_texts, pattern
from rnn_torch.errors import InputError

ONE_COLUMN = "\0"  # as a separator, it splits nothing
MANY_LINES = 5  # of prose would not all have one word before the same comma
_ESCAPED_QUOTE = re.compile(r'(^|[\t|])"[^"\t|]*""')
REGULAR = 0.9  # the share of the rows that makes a pattern firm
_QUOTED_FIELD = re.compile(r'(^|[\t|;,] *)"(?:[^"]|"")*+"(?= *([\t|;,]|\r?$))', re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def length(self) -> int:
        return sum(map(len, self.cells)) + len(self.cells)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def non_blank(rows: list[Row]) -> list[Row]:
    return [row for row in rows if any(map(str.strip, row.cells))]


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of fields, and the share of the rows that have it."""
    widths = Counter(len(row.cells) for row in rows[:SAMPLE])
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / max(widths.total(), 1)


def column_of(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index].strip() for row in rows[:SAMPLE] if index < len(row.cells)]


@contextlib.contextmanager
def _long_fields() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def bare_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return (Row(n, line.rstrip("\r\n").split(separator)) for n, line in enumerate(lines, 1))


def sample_rows(lines: list[str], separator: str) -> list[Row]:
    """The first rows, split only outside quoted fields."""

    def defused(field: re.Match[str]) -> str:
        return field[1] + re.sub(r'[\t|;,\n"]', " ", field[0][len(field[1]) :]).strip()

    text = _QUOTED_FIELD.sub(defused, "".join(lines[:SAMPLE]))
    return non_blank(list(bare_rows(text.split("\n"), separator)))


class Dialect(NamedTuple):
    separator: str
    spaced: bool  # spaces after a separator belong to no field
    source: str

    def quoted_rows(self, lines: Iterable[str], check: Callable[[Row], None]) -> Iterator[Row]:
        """`check` sees each row that takes several lines."""
        reader = csv.reader(
            lines, delimiter=self.separator, strict=True, skipinitialspace=self.spaced
        )
        line = 1
        with _long_fields():
            try:
                for cells in reader:
                    row = Row(line, cells)
                    if reader.line_num > line:
                        check(row)
                    yield row
                    line = reader.line_num + 1
            except csv.Error as error:
                raise _BrokenQuotingError(
                    f"{self.source}, line {line}: broken quoting ({error}). A field that opens "
                    'with " must end with one, and a " inside it is written twice.'
                ) from None

    def lines_of(self, row: Row) -> list[Row]:
        """The rows that its lines would be, if its quotes were text."""
        lines = self.separator.join(row.cells).split("\n")
        return [
            Row(row.line + each.line - 1, each.cells) for each in bare_rows(lines, self.separator)
        ]

    def place(self, row: Row) -> str:
        return f"{self.source}, lines {row.line:,} to {self.lines_of(row)[-1].line:,}"


class _BrokenQuotingError(InputError):
    pass


def split(
    lines: Iterable[str], head: list[str], separator: str, source: str, labelled: bool
) -> tuple[Iterator[Row], list[str]]:
    """The rows, and notes. More notes may come while the rows are read."""
    if len(separator) > 1:
        return bare_rows(lines, separator), []
    sample, notes = sample_rows(head, separator), []
    # Rows to predict may be written back, so they keep their spaces unless the layout has those.
    could_be_spaced = separator not in ("\t", " ", ONE_COLUMN)
    dialect = Dialect(
        separator, could_be_spaced and (labelled or _is_spaced(head, separator)), source
    )
    if dialect.spaced and not labelled:
        notes.append(f"{source}: the spaces after each separator belong to no cell.")
    quotes = _Quotes(dialect, sample, usual_width(sample)[0], head[0].endswith("\r\n"), notes)
    if separator in (",", ";"):  # these go with quoting
        return dialect.quoted_rows(lines, quotes.refuse_if_stray), notes
    if quotes.are_text(lines):
        return bare_rows(lines, separator), notes
    return dialect.quoted_rows(lines, quotes.note_if_doubtful), notes


def _is_spaced(head: list[str], separator: str) -> bool:
    """Whether every separator has a space after it, or the rows are ragged unless some do."""
    later_cells = [cell for row in sample_rows(head, separator) for cell in row.cells[1:] if cell]
    if later_cells and all(cell.startswith(" ") for cell in later_cells):
        return True

    def widths(spaced: bool) -> int:
        rows = csv.reader(head[:SAMPLE], delimiter=separator, skipinitialspace=spaced)
        with _long_fields(), contextlib.suppress(csv.Error):
            return len({len(cells) for cells in rows if cells})
        return 0

    return widths(spaced=True) < widths(spaced=False)


class _Quotes(NamedTuple):
    """A quote that opens a text can pair up with one on a later row, and swallow all between."""

    dialect: Dialect
    sample: list[Row]
    width: int
    has_crlf: bool
    notes: list[str]

    def _hidden_rows(self, row: Row) -> list[Row]:
        """Its lines after the first, if nearly all of them have the table's width."""
        if self.has_crlf and not any("\r\n" in cell for cell in row.cells):
            return []  # as Excel has a line break inside a cell
        lines = non_blank(self.dialect.lines_of(row))
        fitting = [line for line in lines if len(line.cells) == self.width]
        return fitting[1:] if self.width > 1 and len(fitting) >= REGULAR * len(lines) else []

    def _stray(self, row: Row) -> InputError:
        return InputError(
            f"{self.dialect.place(row)}: two quotes make one row of these lines, which look like "
            'rows of their own. Put each text that holds a " in quotes, with that " written '
            "twice, or save the table as .xlsx or JSON Lines."
        )

    def refuse_if_stray(self, row: Row) -> None:
        """Prose has commas too, so the hidden rows must also have ids or labels as others do."""
        self.note_if_doubtful(row)
        hidden = self._hidden_rows(row)
        for i in range(len(hidden[0].cells) if hidden else 0):
            usual = column_of(self.sample, i)
            cells = [cell.strip() for line in hidden for cell in line.cells[i : i + 1]]
            are_alike = set(map(pattern, cells)) <= set(map(pattern, filter(None, usual)))
            are_codes = len(cells) >= MANY_LINES and " " not in "".join([*cells, *usual[1:]])
            if not holds_texts(usual) and any(cells) and (are_alike or are_codes):
                raise self._stray(row)

    def note_if_doubtful(self, row: Row) -> None:
        """With a single column, nothing tells a text of several lines from several texts."""
        if self.width == 1 and not self.notes:
            self.notes.append(f"{self.dialect.place(row)} are one text, since quotes enclose them.")

    def are_text(self, lines: Iterable[str]) -> bool:
        """Decided by the whole file. Unless a program quoted it, a TSV's quotes are just text."""
        if not any('"' in line for line in lines):
            return True
        swallowing: dict[bool, Row] = {}  # the first row that hides several rows, or just one
        has_long_texts = False

        def check(row: Row) -> None:
            nonlocal has_long_texts
            if hidden := self._hidden_rows(row):
                swallowing.setdefault(len(hidden) > 1, row)
            else:
                has_long_texts = True

        try:
            collections.deque(self.dialect.quoted_rows(lines, check), maxlen=0)
        except _BrokenQuotingError:
            return True
        if not swallowing:
            return False
        if True in swallowing and has_long_texts:
            raise self._stray(swallowing[True])
        row = swallowing.get(True) or swallowing[False]
        is_quoted = has_long_texts or any(map(_ESCAPED_QUOTE.search, lines))
        if is_quoted and True not in swallowing:
            self.notes.append(f"{self.dialect.place(row)} are one row, since quotes enclose them.")
            return False
        self.notes.append(f"{self.dialect.place(row)} look like rows, so quotes are read as text.")
        return True
