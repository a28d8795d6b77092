"""Works out a table's layout: separator, quoting, header, and the text and label columns."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.data.labels import class_key, is_number
from rnn_torch.errors import InputError
from rnn_torch.options import Reading

SEPARATORS = "\t;,"  # a tie goes to the one that is rarest in prose
SAMPLE = 200  # lines that decide the separator
TITLE_ROWS = 20  # rows that may stand above a header

# A name of the first tier beats those of the second, and those like "review_text".
_USUAL_NAMES = {
    "text": (
        "text texts review reviews sentence document tweet comment message content body phrase "
        "utterance 텍스트 리뷰 문장 내용",
        "title headline description summary question query post feedback sms input",
    ),
    "label": (
        "label labels class sentiment category target polarity emotion intent 레이블 라벨 감정",
        "topic tag rating score stars type y",
    ),
}


class Row(NamedTuple):
    line: int
    cells: list[str]


def _plain(name: str) -> str:
    return " ".join(re.sub(r"[_\-\s]", " ", name).casefold().split())


def _named(names: Sequence[str], role: str, asked: str | None, joiners: str = "_") -> list[int]:
    """The columns that bear the name asked for, or else the likeliest of the usual names."""
    plain = [_plain(name) for name in names]
    if asked is not None:
        exact = [i for i, name in enumerate(names) if name == asked]
        return exact or [i for i, name in enumerate(plain) if name == _plain(asked)]
    first, second = (tier.split() for tier in _USUAL_NAMES[role])
    compound = re.compile(rf"\w+[{joiners}]({'|'.join(first)})", re.IGNORECASE)
    return [i for i, name in enumerate(plain) if name in first] or [
        i for i, name in enumerate(names) if plain[i] in second or compound.fullmatch(name.strip())
    ]


def _known_roles(cells: Sequence[str], how: Reading) -> int:
    """How many of the two roles find their name in this row. A number is not a name."""
    asked = {"text": how.text_column, "label": how.label_column}
    asked = {role: None if (name or "").isdecimal() else name for role, name in asked.items()}
    if all(_named(cells, role, name, "_ ") for role, name in asked.items()):
        return 2
    # On its own, "great review" is more likely a text than a column's name.
    return sum(bool(_named(cells, role, name)) for role, name in asked.items())


@contextlib.contextmanager
def _long_fields() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _bare_rows(lines: list[str], separator: str) -> list[Row]:
    return [Row(n, line.rstrip("\r\n").split(separator)) for n, line in enumerate(lines, 1)]


def _quoted_rows(lines: list[str], separator: str, source: str, strict: bool = True) -> list[Row]:
    reader = csv.reader(
        lines, delimiter=separator, strict=strict, skipinitialspace=separator not in "\t "
    )
    rows, line = [], 1
    with _long_fields():
        try:
            for cells in reader:
                rows.append(Row(line, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(
                    f'{source}, line {line}: broken quoting ({error}). A field that opens with " '
                    'must end with one, and a " inside it is written twice.'
                ) from None
    return rows


def _filled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if any(map(str.strip, row.cells))]


def _rows(lines: list[str], separator: str, source: str) -> list[Row]:
    """A TSV is quoted only if every field that opens with a quote is validly quoted."""
    if len(separator) > 1:
        return _filled(_bare_rows(lines, separator))
    if separator != "\t":
        return _filled(_quoted_rows(lines, separator, source))
    try:
        quoted = _filled(_quoted_rows(lines, separator, source))
    except InputError:
        return _filled(_bare_rows(lines, separator))
    if not any("\n" in cell for row in quoted for cell in row.cells):
        return quoted
    # A bare quote can pair up with one on a later row. Then the lines between look like rows.
    bare = _filled(_bare_rows(lines, separator))
    width = _usual_width(bare)[0]
    starts = {row.line for row in quoted}
    swallowed = [row.cells for row in bare if row.line not in starts]
    if swallowed and all(len(cells) == width for cells in swallowed):
        for column in range(width):
            seen = {row.cells[column] for row in bare if row.line in starts and row.cells[column:]}
            if all(cells[column] in seen or is_number(cells[column]) for cells in swallowed):
                return bare
    return quoted


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows[:SAMPLE])
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _samples(lines: list[str], separator: str) -> list[list[Row]]:
    quoted = _filled(_quoted_rows(lines[:SAMPLE], separator, "", strict=False))
    return [quoted, _filled(_bare_rows(lines[:SAMPLE], separator))][: 1 + (separator == "\t")]


def _separator(lines: list[str], how: Reading) -> str | None:
    """The one that shows a header, or else splits the most rows alike. None for one column."""
    if how.delimiter is not None:
        return "\t" if how.delimiter in ("\\t", "tab") else how.delimiter

    def evidence(rows: list[Row]) -> tuple[bool, float]:
        width, count = _usual_width(rows)
        header = any(_known_roles(row.cells, how) == 2 for row in rows[:TITLE_ROWS])
        return header, count / len(rows) if width > 1 else 0

    scores = {s: max(map(evidence, _samples(lines, s))) for s in SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    return best if scores[best] >= (False, 0.5) else None


def is_tabbed(lines: list[str]) -> bool:
    """Whether nearly every line has the same number of tabs between its words."""
    width, count = _usual_width(
        rows := _filled(_bare_rows([x.strip() for x in lines[:SAMPLE]], "\t"))
    )
    return width > 1 and count > max(1, 0.9 * len(rows))


def has_text_header(lines: list[str], how: Reading) -> bool:
    """Whether these lines, which could be one text each, are a table with a header."""
    for separator in SEPARATORS:
        rows = _samples(lines, separator)[0]
        width, count = _usual_width(rows)
        for i, (_, cells) in enumerate(rows[:TITLE_ROWS]):
            if _known_roles(cells, how) == 2 and len(cells) == width:
                return True
            regular = i == 0 and width > 1 and count > 0.9 * len(rows)
            if regular and _named(cells, "text", None) and f"{separator} " not in lines[0]:
                return True
    return False


def _looks_like_names(first: list[str], rest: list[Row]) -> bool:
    """Whether a row of unknown words is a header: some column holds nothing else like its top."""
    if any(is_number(cell) or len(cell.split()) > 3 for cell in first):
        return False
    for column, name in enumerate(first):
        values = Counter(class_key(row.cells[column]) for row in rest if row.cells[column:])
        values.pop("", None)
        repeating = values.total() >= 4 * len(values) > 0
        uniform = repeating or (values and all(map(is_number, values)))
        if uniform and name.strip() and class_key(name) not in values:
            return True
    return False


def _top(rows: list[Row], how: Reading) -> tuple[int, bool]:
    """The table's first row, below any title, and whether it is a header."""
    for i, row in enumerate(rows[:TITLE_ROWS]):
        if _known_roles(row.cells, how) == 2:
            return i, True
    width = _usual_width(rows)[0]
    full = (i for i, row in enumerate(rows[:TITLE_ROWS]) if len(row.cells) == width)
    top = next(full, 0)
    for i in range(top, min(len(rows), TITLE_ROWS)):
        cells = rows[i].cells
        if sum(map(bool, map(str.strip, cells))) >= min(width, 2):  # not a title padded with commas
            # A first row whose label is "review", like many rows after it, is no header.
            repeated = any(a == b for row in rows[i + 1 : SAMPLE] for a, b in zip(cells, row.cells))  # noqa: B905
            if _known_roles(cells, how) and not repeated and not any(map(is_number, cells)):
                return i, True
            if _looks_like_names(cells, rows[i + 1 :]):
                return i, True
            break
    return (top if all(len(row.cells) == 1 for row in rows[:top]) else 0), False


def _one_column(lines: list[str], source: str) -> list[Row]:
    try:
        rows = _quoted_rows(lines, "\0", source)
    except InputError:
        rows = _bare_rows(lines, "\0")
    return [row for row in rows if lines[row.line - 1].strip()]


def read_table(lines: list[str], source: str, how: Reading, need_labels: bool) -> Examples:
    separator = _separator(lines, how)
    alone = how.delimiter is None and _named([lines[0].strip('"\r\n')], "text", how.text_column)
    if not need_labels and (separator is None or (alone and not has_text_header(lines, how))):
        rows = _one_column(lines, source)
    elif separator is None:
        raise InputError(
            f"{source}, line 1: found no comma, semicolon or tab between a text and its label in "
            f"{shown([lines[0].strip()])}. Name another separator with --delimiter."
        )
    else:
        rows = _rows(lines, separator, source)
    if not rows:
        raise InputError(f"{source} has no rows")

    top, has_header = _top(rows, how)
    first, width = rows[top], len(rows[top].cells) if has_header else _usual_width(rows)[0]
    body = [row for row in rows[top:] if not (has_header and row.cells == first.cells)]
    # Spreadsheets leave unnamed, empty columns at the right; a row may lack those or add more.
    needed = width
    while has_header and not first.cells[needed - 1].strip():
        needed -= 1
    for line, cells in body:
        if len(cells) < needed or (len(cells) > width and any(map(str.strip, cells[width:]))):
            raise InputError(
                f"{source}, line {line}: a ragged row with {counted(len(cells), 'field')}, where "
                f"the table has {width}. A text that holds the separator needs quotes around it."
            )
        cells += [""] * (width - len(cells))

    columns = [[row.cells[i] for row in body] for i in range(width)]
    names = first.cells if has_header else None
    examples = from_columns(names, columns, [row.line for row in body], source, how, need_labels)
    if top:
        examples.notes.append(f"{source}: took the lines above line {first.line} for a title.")
    return examples


def _is_text(column: Sequence[str]) -> bool:
    """Mostly several words, or a script without spaces."""
    sample = [cell.strip() for cell in column[:SAMPLE] if cell.strip()]
    wordy = sum(
        (" " in cell or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in sample
    )
    return 2 * wordy > len(sample)


def _by_content(role: str, columns: Sequence[Sequence[str]], free: list[int]) -> list[int]:
    if role == "label" and len(free) <= 1:
        return free
    variety = {i: len(set(columns[i])) for i in free}
    if role == "label":
        return [i for i in free if 1 < variety[i] <= len(columns[i]) / 2]
    texts = [i for i in free if _is_text(columns[i])]
    texts = texts or [i for i in free if not all(map(is_number, columns[i][:SAMPLE]))]
    return [i for i in texts if 2 * variety[i] > max(variety[j] for j in texts)]


def from_columns(
    names: Sequence[str] | None,
    columns: Sequence[Sequence[str]],
    lines: Sequence[int],
    source: str,
    how: Reading,
    need_labels: bool,
) -> Examples:
    """Picks the text and label columns of any table, by name or else by what they hold."""
    if not lines:
        raise InputError(f"{source} has a header but no rows")
    asked = {"text": how.text_column} | ({"label": how.label_column} if need_labels else {})
    titles = (
        [name.strip() for name in names] if names else [str(i + 1) for i in range(len(columns))]
    )
    found = {role: _named(names or [], role, name, "_ ") for role, name in asked.items()}
    for role, name in asked.items():
        if name is not None and not found[role]:
            if not (name.isdecimal() and 1 <= int(name) <= len(columns)):
                raise InputError(
                    f"{source}: --{role}-column {name!r} is not among the columns "
                    f"{shown(titles, 40)}"
                )
            found[role] = [int(name) - 1]
    for role, name in asked.items():
        taken = [
            i for other, them in found.items() if other != role and len(them) == 1 for i in them
        ]
        if name is None:
            found[role] = [i for i in found[role] if i not in taken]
        if not found[role]:
            free = [i for i, c in enumerate(columns) if i not in taken and any(map(str.strip, c))]
            found[role] = _by_content(role, columns, free)
        if len(found[role]) != 1 or found[role][0] in taken:
            raise InputError(
                f"{source}: cannot tell which column holds the {role}s. The columns are "
                f"{shown(titles, 40)}; name one with --{role}-column."
            )
    chosen = {role: them[0] for role, them in found.items()}
    choice = ", ".join(f"{role}s in column {titles[i]!r}" for role, i in chosen.items())
    labels = list(columns[chosen["label"]]) if need_labels else [""] * len(lines)
    note = f"{source}: {choice}{'' if names else ' (no header)'}."
    return Examples(source, list(columns[chosen["text"]]), labels, lines, [note])
