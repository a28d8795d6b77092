"""Splits a table's lines into rows, with or without quoting."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rnn_torch.data.columns import SAMPLE
from rnn_torch.data.labels import is_number
from rnn_torch.errors import InputError

REGULAR = 0.9  # the share of the rows that makes a pattern firm
_QUOTED_FIELD = re.compile(r'(^|[\t|;,] *)"(?:[^"]|"")*+"(?= *([\t|;,]|\r?$))', re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]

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


def quoted_rows(lines: Iterable[str], separator: str, spaced: bool, source: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced)
    line = 1
    with _long_fields():
        try:
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f'{source}, line {line}: broken quoting ({error}). A field that opens with " '
                'must end with one, and a " inside it is written twice.'
            ) from None


def quotes_count(lines: Iterable[str], head: list[str], separator: str, spaced: bool) -> bool:
    """Commas and semicolons go with quoting. With other separators, quotes may be just text."""
    if separator in (",", ";"):
        return True
    if len(separator) > 1 or not any('"' in line for line in lines):
        return False
    try:
        rows = quoted_rows(lines, separator, spaced, "")
        starts = {row.line for row in rows if row.line <= len(head)}
    except InputError:
        return False
    if len(starts) == len(head):
        return True
    # A bare quote can pair up with one on a later row. Then the lines between look like rows.
    bare = non_blank(list(bare_rows(head, separator)))
    width = usual_width(bare)[0]
    swallowed = [row.cells for row in bare if row.line not in starts]
    if width > 1 and swallowed and all(len(cells) == width for cells in swallowed):
        for i in range(width):
            seen = {row.cells[i] for row in bare if row.line in starts and i < len(row.cells)}
            if all(cells[i] in seen or is_number(cells[i]) for cells in swallowed):
                return False
    return True


def sample_rows(lines: list[str], separator: str) -> list[Row]:
    """The first rows, split only outside quoted fields."""

    def defused(field: re.Match[str]) -> str:
        return field[1] + re.sub(r'[\t|;,\n"]', " ", field[0][len(field[1]) :]).strip()

    text = _QUOTED_FIELD.sub(defused, "".join(lines[:SAMPLE]))
    return non_blank(list(bare_rows(text.split("\n"), separator)))
