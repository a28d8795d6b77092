"""Works out a table's layout: separator, quoting, header, and the text and label columns.

Each choice needs firm evidence. Where two readings are plausible, the error names the flag.
"""

import contextlib
import csv
import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rnn_torch.data import tags
from rnn_torch.data.examples import Columns, Examples, Request, Table, counted, shown
from rnn_torch.data.labels import MISSING, class_key, is_number
from rnn_torch.errors import InputError

SEPARATORS = "\t|;,"
ONE_COLUMN = "\0"  # as a separator, it splits nothing
SAMPLE = 200  # rows that the evidence is taken from
TITLE_ROWS = 20  # rows that may stand above a header
NAME_WORDS = 3  # a column's name has no more words than this
REGULAR = 0.9  # the share of the rows that makes a pattern firm
SHOWN_COLUMNS = 40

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
_WORD_COLUMNS = "word", "words", "token", "tokens", "form"
_SENTENCE_COLUMN = re.compile(r"(sentence|sent|doc|document) ?(#|id|idx|no|num|number)?")
_QUOTED_FIELD = re.compile(r'(^|[\t|;,] *)"(?:[^"]|"")*+"(?= *([\t|;,]|\r?$))', re.MULTILINE)
_DATE_WORD = re.compile(
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"([a-z]*(day|uary|ber)|ch|il|e|y|ust|t)?\b|\b([ap]m|utc|gmt|at)\b",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def _filled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if any(map(str.strip, row.cells))]


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of fields, and the share of the rows that have it."""
    widths = Counter(len(row.cells) for row in rows[:SAMPLE])
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / max(widths.total(), 1)


def _column(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index].strip() for row in rows[:SAMPLE] if index < len(row.cells)]


# What a column holds, and what it is called.


def _is_prose(cell: str) -> bool:
    """Several words or a script without spaces, and not a date or a code."""
    digits = sum(map(str.isdigit, cell))
    letters = sum(map(str.isalpha, _DATE_WORD.sub("", cell) if digits else cell))
    return (" " in cell or not cell.isascii()) and letters > digits


def _holds_texts(column: Sequence[str]) -> bool:
    sample = [cell.strip()[:SAMPLE] for cell in column[:SAMPLE] if cell.strip()]
    return 2 * sum(map(_is_prose, sample)) > len(sample)


def _repeats(column: Sequence[str]) -> bool:
    """As labels do."""
    return 2 * len(set(column)) <= len(column)


def _plain(name: str) -> str:
    return " ".join(re.sub(r"[_\-\s]", " ", name).casefold().split())


def _called(names: Sequence[str], wanted: str) -> list[int]:
    exact = [i for i, name in enumerate(names) if name == wanted]
    return exact or [i for i, name in enumerate(names) if _plain(name) == _plain(wanted)]


def _one_text_each(request: Request) -> list[Request]:
    """A request for each column of texts, where several are to be joined."""
    how, before = request.how, request.trained_on
    if isinstance(how.text_column, tuple):
        return [
            request._replace(how=dataclasses.replace(how, text_column=name))
            for name in how.text_column
        ]
    if how.text_column is None and before and not isinstance(before.text, str):
        return [request._replace(trained_on=before._replace(text=name)) for name in before.text]
    return [request]


def _named(names: Sequence[str], role: str, request: Request, loosely: bool = True) -> list[int]:
    """The columns with the name asked for, or else the one trained on, or else a usual one."""
    request = _one_text_each(request)[0]
    asked, before = getattr(request.how, f"{role}_column"), request.trained_on
    if asked is not None and (_called(names, asked) or not asked.isdecimal()):
        return _called(names, asked)
    if before and not before.unnamed and (found := _called(names, getattr(before, role))):
        return found
    first, second = (tier.split() for tier in _USUAL_NAMES[role])
    plain = [_plain(name) for name in names]
    if found := [i for i, name in enumerate(plain) if name in first]:
        return found
    # On its own, "great review" is more likely a text than a column's name.
    compound = re.compile(rf"\w+[_{' ' if loosely else ''}]({'|'.join(first)})", re.IGNORECASE)
    return [
        i for i, name in enumerate(names) if plain[i] in second or compound.fullmatch(name.strip())
    ]


def _roles_named(cells: Sequence[str], request: Request, loosely: bool) -> int:
    return sum(bool(_named(cells, role, request, loosely)) for role in _USUAL_NAMES)


# Rows and their separator.


@contextlib.contextmanager
def _long_fields() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _bare_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return (Row(n, line.rstrip("\r\n").split(separator)) for n, line in enumerate(lines, 1))


def _quoted_rows(lines: Iterable[str], separator: str, spaced: bool, source: str) -> Iterator[Row]:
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


def _quotes_count(lines: Iterable[str], head: list[str], separator: str, spaced: bool) -> bool:
    """Commas and semicolons go with quoting. With other separators, quotes may be just text."""
    if separator in (",", ";"):
        return True
    if len(separator) > 1 or not any('"' in line for line in lines):
        return False
    try:
        rows = _quoted_rows(lines, separator, spaced, "")
        starts = {row.line for row in rows if row.line <= len(head)}
    except InputError:
        return False
    if len(starts) == len(head):
        return True
    # A bare quote can pair up with one on a later row. Then the lines between look like rows.
    bare = _filled(list(_bare_rows(head, separator)))
    width = _usual_width(bare)[0]
    swallowed = [row.cells for row in bare if row.line not in starts]
    if width > 1 and swallowed and all(len(cells) == width for cells in swallowed):
        for i in range(width):
            seen = {row.cells[i] for row in bare if row.line in starts and i < len(row.cells)}
            if all(cells[i] in seen or is_number(cells[i]) for cells in swallowed):
                return False
    return True


def _sample(lines: list[str], separator: str) -> list[Row]:
    """The first rows, split only outside quoted fields."""

    def defused(field: re.Match[str]) -> str:
        return field[1] + re.sub(r'[\t|;,\n"]', " ", field[0][len(field[1]) :]).strip()

    text = _QUOTED_FIELD.sub(defused, "".join(lines[:SAMPLE]))
    return _filled(list(_bare_rows(text.split("\n"), separator)))


def _is_punctuation(rows: list[Row]) -> bool:
    """Whether a space follows the separator, as in prose, and it sets off no one-word labels."""
    spaced = [row for row in rows if all(cell.startswith(" ") for cell in row.cells[1:])]
    columns = [_column(rows, i) for i in range(_usual_width(rows)[0])]
    labels = any(_repeats(column) and " " not in "".join(column) for column in columns)
    return 2 * len(spaced) > len(rows) and not labels


def _separator(lines: list[str], source: str, request: Request) -> str:
    """The one that shows a header, or else the only one that splits the rows alike."""
    if request.how.delimiter is not None:
        return "\t" if request.how.delimiter in ("\\t", "tab") else request.how.delimiter
    shares, samples = {}, {separator: _sample(lines, separator) for separator in SEPARATORS}
    for separator, rows in samples.items():
        first, (width, share) = rows[0].cells if rows else [], _usual_width(rows)
        named = _roles_named(first, request, loosely=False) if len(first) > 1 else 0
        if named == len(_USUAL_NAMES) or (named and len(first) == width and share >= REGULAR):
            return separator
        if width > 1 and share >= 0.5 and (separator == "\t" or not _is_punctuation(rows)):
            shares[separator] = share

    if not request.labelled and _named([lines[0].strip('"\r\n')], "text", request, loosely=False):
        return ONE_COLUMN
    firm = [separator for separator, share in shares.items() if share >= REGULAR]
    if len(firm) > 1 and "\t" not in firm:  # tabs do not stand in prose
        raise InputError(f"{source}: the separator could be {shown(firm)}; give --delimiter")
    if shares:
        return firm[0] if firm else max(shares, key=lambda separator: shares[separator])
    if request.labelled:
        raise InputError(
            f"{source}, line 1: cannot tell what separates a text from its label in "
            f"{shown([lines[0].strip()])}. Name the separator with --delimiter."
        )
    return ONE_COLUMN


def is_table(lines: list[str], request: Request) -> bool:
    """Whether these lines, which could be one text each, surely have columns."""
    for separator in SEPARATORS:
        rows = _sample([line.strip(" \t") for line in lines[:SAMPLE]], separator)
        width, share = _usual_width(rows)
        if width > 1 and len(rows) > 1 and share > REGULAR:
            headed = _named(rows[0].cells, "text", request, loosely=False) or _heads_words(
                rows[0], rows[1:]
            )
            if separator == "\t" or (headed and f"{separator} " not in lines[rows[0].line - 1]):
                return True
    return False


# The header.


def _pattern(cell: str) -> str:
    """The same for two spellings of a label, and for two numbers, dates or ids."""
    return "0" if is_number(cell) else re.sub(r"\d+", "0", class_key(cell))


def _is_number_or_date(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell))


def _is_data(row: Row, rows: list[Row], by_numbers: bool = True) -> bool:
    """Whether one of the row's labels, numbers or ids has its like in another row."""
    others = [other for other in rows if other.cells != row.cells]
    for i, cell in enumerate(row.cells):
        column = _column(others, i)
        if not by_numbers and _is_number_or_date(cell):
            continue
        if cell.strip() and (_repeats(column) or not _holds_texts(column)):
            everywhere = {other.cells[i] for other in others if i < len(other.cells)}
            if cell in everywhere or _pattern(cell) in map(_pattern, column):
                return True
    return False


def _named_header(rows: list[Row], request: Request) -> Row | None:
    """A row of known names, with nothing above it but a title."""
    width = _usual_width(rows)[0]
    top = rows[: TITLE_ROWS if width > 1 else 1]
    counts = [_roles_named(row.cells, request, loosely=False) for row in top]
    for i in sorted(range(len(top)), key=lambda i: -counts[i]):  # the firmest first
        row, exact = top[i], counts[i]
        both = _roles_named(row.cells, request, loosely=True) == len(_USUAL_NAMES)
        if not (both or (exact and len(row.cells) >= width)):
            continue
        words = sum(any(map(str.isalpha, cell)) for cell in row.cells)
        if _is_data(row, rows[i + 1 :], by_numbers=words < 2):  # beside names, 2024 is one too
            continue
        wide = [above for above in rows[:i] if above.filled >= max(row.filled, 2)]
        if wide and (exact < len(_USUAL_NAMES) or any(_is_data(above, rows) for above in wide)):
            return None
        return row
    return None


def _heads_numbers(first: Row, rest: list[Row]) -> bool:
    """Whether a word stands over a column of numbers."""
    for i, cell in enumerate(first.cells):
        column = [value for value in _column(rest, i) if value]
        is_word = any(map(str.isalpha, cell)) and cell.strip().casefold() not in MISSING
        if is_word and column and all(map(is_number, column)):
            return True
    return False


def _heads_words(first: Row, rest: list[Row]) -> bool:
    """Whether a name like "token" stands over a column of single words."""
    named = [
        _column(rest, i) for i, cell in enumerate(first.cells) if _plain(cell) in _WORD_COLUMNS
    ]
    single = any(
        2 * sum(" " in cell and cell[0] != "[" for cell in column) < len(column) for column in named
    )
    return single and names_words("\t".join(first.cells))


def _could_be_a_name(first: Row, rest: list[Row]) -> bool:
    """Whether the top of a single column is short, and much shorter than most texts below."""
    words = len(first.cells[0].split())
    longer = [cell for cell in _column(rest, 0) if len(cell.split()) >= 2 * words]
    return words <= NAME_WORDS and 2 * len(longer) > len(rest[:SAMPLE])


def _header(rows: list[Row], source: str, request: Request) -> Row | None:
    if request.how.header is False:
        return None
    if _heads_words(rows[0], rows[1:]):
        return rows[0]
    if named := _named_header(rows, request):
        return named
    width = _usual_width(rows)[0]
    top = next(i for i, row in enumerate(rows) if len(row.cells) == width)
    first, rest = rows[top], rows[top + 1 :]
    if request.how.header:
        return first
    if not rest or _is_data(first, rest) or (width == 1 and not _could_be_a_name(first, rest)):
        return None
    if _heads_numbers(first, rest):
        return first
    raise InputError(
        f"{source}, line {first.line}: cannot tell whether {shown(first.cells)} is a header or a "
        "row. Say which with --header or --no-header."
    )


def read_table(
    lines: Iterable[str], head: list[str], source: str, request: Request, size: int | None
) -> Iterator[Examples]:
    """`head` is the first lines, or all. With a `size`, that many rows come at a time."""
    separator = _separator(head, source, request)
    # Rows to predict may be written back, so they keep their spaces unless the layout has those.
    spaced = request.labelled or f"{separator} " in head[0]
    spaced |= f'{separator} "' in "".join(head[:SAMPLE])
    spaced &= separator not in ("\t", " ", ONE_COLUMN)
    if _quotes_count(lines, head, separator, spaced):
        rows = _quoted_rows(lines, separator, spaced, source)
    else:
        rows = _bare_rows(lines, separator)
    for examples in from_rows(rows, source, request, size):
        if examples.table and separator == ";":  # as spreadsheets have it in much of Europe
            examples.table = examples.table._replace(separator=separator)
        yield examples


def from_rows(
    rows: Iterator[Row], source: str, request: Request, size: int | None = None
) -> Iterator[Examples]:
    some = list(itertools.islice(rows, size))
    filled = _filled(some)
    if not filled:
        raise InputError(f"{source} has no rows")
    header = _header(filled, source, request)
    names = header.cells if header else None
    title = [row.cells for row in some if header and row.line < header.line]
    body = [row for row in filled if row.cells != names] if request.labelled else some
    body = [row for row in body if not header or row.line > header.line]
    width = len(names) if names else _usual_width(filled)[0]

    lines = [row.line for row in body]
    first = from_columns(names, _as_columns(body, names, width, source), lines, source, request)
    if header and header is not filled[0]:
        first.notes.append(f"{source}: the lines above line {header.line} are a title.")
    if first.table:
        first.table = first.table._replace(title=title)
    if first.tagged and size:  # a sentence must not be cut
        yield from from_rows(itertools.chain(some, rows), source, request)
        return
    yield first
    while body := list(itertools.islice(rows, size)):
        columns, lines = _as_columns(body, names, width, source), [row.line for row in body]
        yield from_columns(names, columns, lines, source, like(first, request))


def like(first: Examples, request: Request) -> Request:
    """For a file's later rows: the columns that were chosen for its first."""
    return request._replace(trained_on=first.columns, tagged=first.tagged)


def _as_columns(
    body: list[Row], names: list[str] | None, width: int, source: str
) -> list[list[str]]:
    """Spreadsheets leave unnamed, empty columns at the right; a row may lack those or add more."""
    needed = width
    while names and not names[needed - 1].strip():
        needed -= 1
    for row in body:
        if len(row.cells) == width:
            continue
        if row.filled and (len(row.cells) < needed or any(map(str.strip, row.cells[width:]))):
            raise InputError(
                f"{source}, line {row.line}: a ragged row with {counted(len(row.cells), 'field')}, "
                f"where the table has {width}. A text that holds the separator needs quotes around "
                "it, and a title needs a header below it."
            )
        row.cells.extend([""] * (width - len(row.cells)))
    return [[row.cells[i] for row in body] for i in range(width)]


# The text and label columns.


def _by_content(role: str, columns: Sequence[Sequence[str]], free: list[int]) -> list[int]:
    if role == "label":
        if len(free) <= 1:
            return free
        return [i for i in free if _repeats(columns[i]) and len(set(columns[i])) > 1]
    variety = {i: len(set(columns[i])) for i in free}
    texts = [i for i in free if _holds_texts(columns[i])]
    if not texts and len(columns) <= len(_USUAL_NAMES):  # such as surnames and their languages
        texts = [i for i in free if all(cell[:1].isalpha() for cell in columns[i][:SAMPLE] if cell)]
        texts = [i for i in texts if not re.search(r"[\d@/]", "".join(columns[i][:SAMPLE]))]
    return [i for i in texts if 2 * variety[i] > max(variety[j] for j in texts)]


def _pointed_at(role: str, names: Sequence[str], width: int, request: Request) -> list[int]:
    """The columns that a flag, the model or a name points at."""
    asked, before = getattr(request.how, f"{role}_column"), request.trained_on
    if asked is not None and not _called(names, asked):
        return [int(asked) - 1] if asked.isdecimal() and 1 <= int(asked) <= width else []
    if before and not names and before.unnamed == width:
        return [int(getattr(before, role)) - 1]
    return _named(names, role, request)


def _tagged_words(
    titles: Sequence[str],
    columns: Sequence[Sequence[str]],
    lines: Sequence[int],
    source: str,
    request: Request,
) -> Examples | None:
    """The sentences of a table that has a word a row, or None if it has texts."""
    samples = [[cell.strip() for cell in column[:SAMPLE]] for column in columns]
    marks = [i for i, title in enumerate(titles) if _SENTENCE_COLUMN.fullmatch(_plain(title))]
    for i, sample in enumerate(samples):
        cells = set(sample) if i in marks else sample  # "Sentence: 1" may stand on every row
        if 2 * sum(" " in cell for cell in cells) > len(sample):
            return None
    words = [i for i, title in enumerate(titles) if _plain(title) in _WORD_COLUMNS]
    tagging = [i for i, sample in enumerate(samples) if "O" in sample and tags.holds_tags(sample)]
    if not tagging:
        for sample in samples if marks and words else []:
            tags.refuse_parts_of_speech(sample, source)
        return None

    marks = marks or [i for i, sample in enumerate(samples) if _numbers_sentences(sample)]
    has_prefixes = any(tags.has_prefixes(samples[i]) for i in tagging)
    if not (has_prefixes or words or marks or request.tagged):  # O may be a blood group
        return None
    others = [i for i in range(len(columns)) if i not in marks + tagging]
    found = {"text": words or others[:1], "label": tagging}
    for role in found:
        if getattr(request.how, f"{role}_column") is not None:
            found[role] = _pointed_at(role, titles, len(columns), request)
        elif len(found[role]) > 1:
            found[role] = [i for i in _named(titles, role, request) if i in found[role]]
        if len(found[role]) != 1:
            raise InputError(
                f"{source} has a word a row. Its columns are {shown(titles, SHOWN_COLUMNS)}; name "
                f"the one of the {'words' if role == 'text' else 'tags'} with --{role}-column."
            )
    (word_at,), (tag_at,) = found.values()
    rows = map(tags.Word, map(str.strip, columns[word_at]), map(str.strip, columns[tag_at]), lines)
    sentence_marks = ["".join(columns[i][row] for i in marks) for row in range(len(lines))]
    note = f"a word a row, words in column {titles[word_at]!r}, tags in column {titles[tag_at]!r}"
    return tags.tagged(tags.from_rows(rows, sentence_marks), source, note)


def _numbers_sentences(sample: Sequence[str]) -> bool:
    """Whether it holds numbers, each for one run of rows."""
    runs = [mark for mark, _ in itertools.groupby(filter(None, sample))]
    return all(map(is_number, runs)) and 0 < len(runs) == len(set(runs)) <= len(sample) / 2


def is_header(line: str, request: Request) -> bool:
    """Whether the line surely names a table's columns."""
    cells = re.split(f"[{SEPARATORS}]", line)
    is_named = len(cells) > 1 and _roles_named(cells, request, loosely=False) == len(_USUAL_NAMES)
    return is_named or names_words(line)


def _lists_tags(lists: list[list[str]]) -> bool:
    flat = [item for items in lists for item in items]
    return (
        len(flat) > len(lists) and "O" in flat and tags.has_prefixes(flat) and tags.holds_tags(flat)
    )


def _tagged_sentences(
    titles: Sequence[str], columns: Sequence[Sequence[str]], lines: Sequence[int], source: str
) -> Examples | None:
    """The sentences of a table with a list of tags in one cell of each row, or None."""
    samples = [list(map(tags.items_of, column[:SAMPLE])) for column in columns]
    tagging = [i for i, lists in enumerate(samples) if _lists_tags(lists)]
    if not tagging:
        return None
    tag_at = tagging[-1]  # as in CoNLL, chunk tags come before those of entities
    lists = samples[tag_at]
    agreeing = [
        sum(len(a) == len(b) for a, b in zip(sample, lists, strict=True)) for sample in samples
    ]
    others = [i for i in range(len(columns)) if i not in tagging]
    word_at = max(others, key=agreeing.__getitem__, default=tag_at)
    sentences = []
    for line, text, listed in zip(lines, columns[word_at], columns[tag_at], strict=True):
        words, its_tags = tags.items_of(text), tags.items_of(listed)
        if len(words) != len(its_tags) or word_at == tag_at:
            raise InputError(
                f"{source}, line {line}: column {titles[tag_at]!r} has {len(its_tags):,} tags, "
                "and no column has as many words"
            )
        sentences.append([tags.Word(*pair, line) for pair in zip(words, its_tags, strict=True)])
    note = f"words in column {titles[word_at]!r}, tags in column {titles[tag_at]!r}"
    return tags.tagged(sentences, source, note)


def names_words(line: str) -> bool:
    """Whether the line is the header of a table with a word a row."""
    cells = [_plain(cell) for cell in re.split(f"[{SEPARATORS}]", line)]
    return any(cell in _WORD_COLUMNS for cell in cells) and not any(
        map(tags.TAG.fullmatch, line.split())
    )


def _chosen(
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    listed: str,
    source: str,
    request: Request,
) -> dict[str, int]:
    """The text column and any label column, by name or else by what they hold."""
    roles = list(_USUAL_NAMES) if request.labelled else ["text"]
    found = {role: _pointed_at(role, names, len(columns), request) for role in roles}
    for role in roles:
        asked = getattr(request.how, f"{role}_column")
        if asked is not None and not found[role]:
            raise InputError(
                f"{source}: --{role}-column {asked!r} is not among the columns {listed}"
            )
        taken = [them[0] for other, them in found.items() if other != role and len(them) == 1]
        if asked is None:
            found[role] = [i for i in found[role] if i not in taken]
        if not found[role] and len(columns) == 1 and not request.labelled:
            found[role] = [0]
        if not found[role]:
            free = [i for i, c in enumerate(columns) if i not in taken and any(map(str.strip, c))]
            found[role] = _by_content(role, columns, free)
        if len(found[role]) != 1 or found[role][0] in taken:
            problem = "cannot tell which column holds" if found[role] else "no column seems to hold"
            raise InputError(
                f"{source}: {problem} the {role}s. The columns are {listed}; name one with "
                f"--{role}-column."
            )
    return {role: index for role, (index,) in found.items()}


def from_columns(
    names: Sequence[str] | None,
    columns: Sequence[Sequence[str]],
    lines: Sequence[int],
    source: str,
    request: Request,
) -> Examples:
    """The examples in any table."""
    if not lines:
        raise InputError(f"{source} has a header but no rows")
    titles = (
        [name.strip() for name in names] if names else [str(i + 1) for i in range(len(columns))]
    )
    requests = _one_text_each(request)
    if len(requests) == 1 and request.tagged is not False:
        examples = _tagged_words(titles, columns, lines, source, request)
        if not examples and request.labelled:
            examples = _tagged_sentences(titles, columns, lines, source)
        if examples:
            return examples

    listed = shown(titles, SHOWN_COLUMNS)
    choices = [_chosen(names or [], columns, listed, source, each) for each in requests]
    text_at = list(dict.fromkeys(choice["text"] for choice in choices))
    label_at = choices[0].get("label", text_at[0])
    text_titles = [titles[i] for i in text_at]
    note = f"{source}: texts in column {' and '.join(map(repr, text_titles))}"
    if request.labelled:
        note += f", labels in column {titles[label_at]!r}"
    text = text_titles[0] if len(text_at) == 1 else text_titles
    return Examples(
        source,
        texts=list(map("\n".join, zip(*(columns[i] for i in text_at), strict=True))),
        labels=list(columns[label_at]) if request.labelled else [""] * len(lines),
        lines=lines,
        notes=[f"{note}{'' if names else ' (no header)'}."],
        columns=Columns(text, titles[label_at], unnamed=0 if names else len(columns)),
        table=None if request.labelled else Table(names or titles, columns, bool(names)),
    )
