"""Works out a table's layout: its separator, its header, and its text and label columns.

Each choice needs firm evidence. Where two readings are plausible, the error names the flag.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rnn_torch.data import label_sets, tags
from rnn_torch.data.columns import (
    SAMPLE,
    USUAL_NAMES,
    WORD_COLUMNS,
    by_content,
    called,
    holds_texts,
    named,
    one_text_each,
    pattern,
    plain,
    repeats,
    roles_named,
)
from rnn_torch.data.dialect import ONE_COLUMN, REGULAR, Row, column_of, sample_rows, usual_width
from rnn_torch.data.examples import Request, shown
from rnn_torch.data.foreign import FORMATS
from rnn_torch.data.labels import MISSING, is_number
from rnn_torch.errors import InputError

SEPARATORS = "\t|;,"
TITLE_ROWS = 20  # rows that may stand above a header
NAME_WORDS = 3  # a column's name has no more words than this
SHOWN_COLUMNS = 40
_AGAIN = " With a 0/1 column for each label, give that flag for each."


# The separator.


def _is_punctuation(rows: list[Row]) -> bool:
    """Whether a space follows the separator, as in prose, and it sets off no one-word labels."""
    spaced = [row for row in rows if all(cell.startswith(" ") for cell in row.cells[1:])]
    columns = [column_of(rows, i) for i in range(usual_width(rows)[0])]
    labels = any(repeats(column) and " " not in "".join(column) for column in columns)
    return 2 * len(spaced) > len(rows) and not labels


def _has_some_separator(lines: list[str]) -> bool:
    """Whether some sign stands equally often within most lines, so that --delimiter could help."""
    some = [line.strip()[:-1] for line in lines[:SAMPLE] if line.strip()]
    signs = {sign for line in some[:TITLE_ROWS] for sign in line if not sign.isalnum()}
    for sign in signs:
        count, rows = Counter(line.count(sign) for line in some).most_common(1)[0]
        if count and 2 * rows > len(some) and (sign != " " or count == 1):
            return True
    return False


def find_separator(lines: list[str], source: str, request: Request) -> str:
    """The one that shows a header, or else the only one that splits the rows alike."""
    if request.how.delimiter is not None:
        return "\t" if request.how.delimiter in ("\\t", "tab") else request.how.delimiter
    shares, samples = {}, {separator: sample_rows(lines, separator) for separator in SEPARATORS}
    for separator, rows in samples.items():
        first, (width, share) = rows[0].cells if rows else [], usual_width(rows)
        roles = roles_named(first, request, loosely=False) if len(first) > 1 else 0
        if roles == len(USUAL_NAMES) or (roles and len(first) == width and share >= REGULAR):
            return separator
        if width > 1 and share >= 0.5 and (separator == "\t" or not _is_punctuation(rows)):
            shares[separator] = share

    if not request.labelled and named([lines[0].strip('"\r\n')], "text", request, loosely=False):
        return ONE_COLUMN
    firm = [separator for separator, share in shares.items() if share >= REGULAR]
    if len(firm) > 1 and "\t" not in firm:  # tabs do not stand in prose
        raise InputError(f"{source}: the separator could be {shown(firm)}; give --delimiter")
    if shares:
        return firm[0] if firm else max(shares, key=lambda separator: shares[separator])
    if request.labelled and not _has_some_separator(lines):
        raise InputError(
            f"{source} has no labels that can be found. Give a text and a label in each row of "
            f"{FORMATS}."
        )
    if request.labelled:
        raise InputError(
            f"{source}, line 1: cannot tell what separates a text from its label in "
            f"{shown([lines[0].strip()])}. Name the separator with --delimiter."
        )
    return ONE_COLUMN


def is_table(lines: list[str], request: Request) -> bool:
    """Whether these lines, which could be one text each, surely have columns."""
    for separator in SEPARATORS:
        rows = sample_rows([line.strip(" \t") for line in lines[:SAMPLE]], separator)
        width, share = usual_width(rows)
        if width > 1 and len(rows) > 1 and share > REGULAR:
            headed = named(rows[0].cells, "text", request, loosely=False) or _heads_words(
                rows[0], rows[1:]
            )
            if separator == "\t" or (headed and f"{separator} " not in lines[rows[0].line - 1]):
                return True
    return False


# The header.


def is_header(line: str, request: Request) -> bool:
    """Whether the line surely names a table's columns."""
    cells = re.split(f"[{SEPARATORS}]", line)
    is_named = len(cells) > 1 and roles_named(cells, request, loosely=False) == len(USUAL_NAMES)
    return is_named or names_words(line)


def names_words(line: str) -> bool:
    """Whether the line is the header of a table with a word a row."""
    cells = [plain(cell) for cell in re.split(f"[{SEPARATORS}]", line)]
    return any(cell in WORD_COLUMNS for cell in cells) and not any(map(tags.is_tag, line.split()))


def _is_number_or_date(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell))


def _is_data(row: Row, rows: list[Row], by_numbers: bool = True) -> bool:
    """Whether one of the row's labels, numbers or ids has its like in another row."""
    others = [other for other in rows if other.cells != row.cells]
    for i, cell in enumerate(row.cells):
        column = column_of(others, i)
        if not by_numbers and _is_number_or_date(cell):
            continue
        if cell.strip() and (repeats(column) or not holds_texts(column)):
            everywhere = {other.cells[i] for other in others if i < len(other.cells)}
            if cell in everywhere or pattern(cell) in map(pattern, column):
                return True
    return False


def _has_known_names(row: Row, request: Request) -> bool:
    """Whether it has a name that a flag gives, or both that the model was trained on."""
    first = one_text_each(request)[0]
    how, before = first.how, first.trained_on
    flags = [name for name in (how.text_column, how.label_column) if name and not name.isdecimal()]
    if flags:
        return all(called(row.cells, name) for name in flags)
    if before is None or before.unnamed:
        return False
    return bool(called(row.cells, str(before.text)) and called(row.cells, str(before.label)))


def _named_header(rows: list[Row], request: Request) -> Row | None:
    """A row of known names, with nothing above it but a title."""
    width = usual_width(rows)[0]
    top = rows[: TITLE_ROWS if width > 1 else 1]
    counts = [roles_named(row.cells, request, loosely=False) for row in top]
    for i in sorted(range(len(top)), key=lambda i: -counts[i]):  # the firmest first
        row, exact = top[i], counts[i]
        both = roles_named(row.cells, request, loosely=True) == len(USUAL_NAMES)
        if not (both or (exact and len(row.cells) >= width)):
            continue
        words = sum(any(map(str.isalpha, cell)) for cell in row.cells)
        by_numbers = words < 2  # beside names, 2024 is one too
        if not _has_known_names(row, request) and _is_data(row, rows[i + 1 :], by_numbers):
            continue
        wide = [above for above in rows[:i] if above.filled >= max(row.filled, 2)]
        if wide and (exact < len(USUAL_NAMES) or any(_is_data(above, rows) for above in wide)):
            return None
        return row
    return None


def _heads_numbers(first: Row, rest: list[Row]) -> bool:
    """Whether a word stands over a column of numbers."""
    for i, cell in enumerate(first.cells):
        column = [value for value in column_of(rest, i) if value]
        is_word = any(map(str.isalpha, cell)) and cell.strip().casefold() not in MISSING
        if is_word and column and all(map(is_number, column)):
            return True
    return False


def _heads_words(first: Row, rest: list[Row]) -> bool:
    """Whether a name like "token" stands over a column of single words."""
    below = [
        column_of(rest, i) for i, cell in enumerate(first.cells) if plain(cell) in WORD_COLUMNS
    ]
    single = any(
        2 * sum(" " in cell and cell[0] != "[" for cell in column) < len(column) for column in below
    )
    return single and names_words("\t".join(first.cells))


def _could_be_a_name(first: Row, rest: list[Row]) -> bool:
    """Whether the top of a single column is short, and much shorter than most texts below."""
    words = len(first.cells[0].split())
    longer = [cell for cell in column_of(rest, 0) if len(cell.split()) >= 2 * words]
    return words <= NAME_WORDS and 2 * len(longer) > len(rest[:SAMPLE])


def find_header(rows: list[Row], source: str, request: Request) -> Row | None:
    if request.how.header is False:
        return None
    if _heads_words(rows[0], rows[1:]):
        return rows[0]
    if header := _named_header(rows, request):
        return header
    width = usual_width(rows)[0]
    top = next(i for i, row in enumerate(rows) if len(row.cells) == width)
    first, rest = rows[top], rows[top + 1 :]
    if request.how.header:
        return first
    if not rest or _is_data(first, rest) or (width == 1 and not _could_be_a_name(first, rest)):
        return None
    if _heads_numbers(first, rest):
        return first
    if any(tags.lists_tags([tags.items_of(cell)]) for cell in first.cells):
        return None
    raise InputError(
        f"{source}, line {first.line}: cannot tell whether {shown(first.cells)} is a header or a "
        "row. Say which with --header or --no-header."
    )


# The text and label columns.


class Choice(NamedTuple):
    """Picks columns in any kind of table. `names` is empty where there is no header."""

    names: Sequence[str]
    width: int
    source: str
    request: Request

    @property
    def titles(self) -> list[str]:
        return [name.strip() for name in self.names] or [str(i + 1) for i in range(self.width)]

    def asked(self, role: str) -> list[int]:
        """The columns that --text-column or --label-column points at."""
        flag = getattr(self.request.how, f"{role}_column")
        if flag is None:
            return []
        if found := called(self.names, flag):
            return found
        if flag.isdecimal() and 1 <= int(flag) <= self.width:
            return [int(flag) - 1]
        listed = shown(self.titles, SHOWN_COLUMNS)
        raise InputError(
            f"{self.source}: --{role}-column {flag!r} is not among the columns {listed}"
        )

    def expected(self, role: str) -> list[int]:
        """The columns that a flag, the model or a usual name points at."""
        if found := self.asked(role):
            return found
        before = self.request.trained_on
        if before and not self.names and before.unnamed == self.width:
            return [int(getattr(before, role)) - 1]
        return named(self.names, role, self.request)

    def column(self, role: str, candidates: Sequence[int], holding: str = "") -> int:
        """The column that the flag names, or else the only candidate."""
        found = self.asked(role) or candidates
        if len(found) != 1:
            problem = "cannot tell which column holds" if found else "no column seems to hold"
            again = _AGAIN if role == "label" and found and not holding else ""
            raise InputError(
                f"{self.source}: {problem} the {holding or role + 's'}. The columns are "
                f"{shown(self.titles, SHOWN_COLUMNS)}; name one with --{role}-column.{again}"
            )
        return found[0]


def text_and_label(choice: Choice, columns: Sequence[Sequence[str]]) -> tuple[int, int | None]:
    """By name, or else by what the columns hold. Texts to predict have no label."""

    def column_for(role: str, taken: list[int]) -> int:
        candidates = [i for i in choice.expected(role) if i not in taken]
        if not candidates:
            filled = [i for i, column in enumerate(columns) if any(map(str.strip, column))]
            candidates = by_content(role, columns, [i for i in filled if i not in taken])
        return choice.column(role, candidates)

    if not choice.request.labelled:
        return choice.column("text", [0]) if len(columns) == 1 else column_for("text", []), None
    likely_labels = choice.expected("label")
    text = column_for("text", taken=likely_labels if len(likely_labels) == 1 else [])
    label = column_for("label", taken=[text])
    if label == text:
        raise InputError(f"{choice.source}: --text-column and --label-column name the same column")
    return text, label


def label_columns(choice: Choice, columns: Sequence[Sequence[str]]) -> list[int]:
    """Those that hold 0 or 1 for a label each, if the table has its labels in that form."""
    request, before = choice.request, choice.request.trained_on
    asked = request.how.label_column
    if not request.labelled or isinstance(asked, str):
        return []
    if asked is None and before and isinstance(before.label, tuple):
        is_alike = any(called(choice.names, name) for name in before.label)
        asked = before.label if is_alike or before.unnamed == choice.width else None
    if asked is not None:
        each = (dataclasses.replace(request.how, label_column=name) for name in asked)
        choices = (choice._replace(request=request._replace(how=how)) for how in each)
        return list(dict.fromkeys(one.column("label", []) for one in choices))

    if request.several is False or not choice.names or named(choice.names, "label", request):
        return []
    texts = named(choice.names, "text", request)
    candidates = by_content("label", columns, [i for i in range(choice.width) if i not in texts])
    is_firm = all(label_sets.holds_zeros_and_ones(columns[i]) for i in candidates)
    return candidates if is_firm and len(candidates) > 1 else []
