"""CoNLL columns: a word a line, and a blank line after each sentence."""

import re

from rnn_torch.data.examples import Examples, shown
from rnn_torch.data.tags import TAG, as_bio, types_of
from rnn_torch.errors import InputError
from rnn_torch.options import Reading

SAMPLE = 2000


def _cells(line: str) -> list[str]:
    """Split at tabs if there are any, so that a word may hold a space."""
    line = line.strip(" \t\r\n") if line.strip() else ""
    return re.split(r" *\t[ \t]*" if "\t" in line else " +", line) if line else []


def _words(rows: list[list[str]]) -> list[list[str]]:
    """The first lines that are surely words."""
    return [c for c in rows[:SAMPLE] if c and not c[0].startswith(("#", "-DOCSTART-"))]


def _tag_columns(rows: list[list[str]]) -> dict[int, set[str]]:
    """The columns that mostly hold tags, with their types."""
    words, found = _words(rows), {}
    for column in range(1, min(max(map(len, words), default=0), 20)):
        tags = [cells[column] for cells in words if cells[column:] and TAG.fullmatch(cells[column])]
        if 2 * len(tags) > len(words):
            found[column] = set(types_of(tags))
    return found


def _tag_column(rows: list[list[str]], source: str) -> int:
    """The last of them: in CoNLL-2003, chunk tags come first. Nested entities are ambiguous."""
    columns = _tag_columns(rows)
    if not columns:
        raise InputError(
            f"{source}, line 1: found no column of tags such as O, B-LOC and I-LOC, which the "
            "window model needs"
        )
    *earlier, last = columns
    if any(columns[last] <= columns[i] or columns[last] & columns[i] for i in earlier):
        numbers = " and ".join(str(i + 1) for i in columns)
        raise InputError(f"{source}: columns {numbers} hold tags; name one with --label-column")
    return last


def is_conll(lines: list[str]) -> bool:
    """Whether most lines are a single word with a tag, and some of those tags are O."""
    rows = [_cells(line[:1000]) for line in lines[:SAMPLE]]
    column = max(_tag_columns(rows), default=None)
    words = [cells for cells in rows if column and cells[column:]]
    single = sum(" " not in "".join(cells[:column]) for cells in words)
    return 2 * single > len(words) and any(cells[column or 0] == "O" for cells in words)


def _column(asked: str, flag: str) -> int:
    if not (asked.isdecimal() and int(asked) > 0):
        raise InputError(f"CoNLL columns have no names; give {flag} as a number from 1")
    return int(asked) - 1


def read_conll(lines: list[str], source: str, how: Reading) -> Examples:
    rows = [_cells(line) for line in lines]
    asked_tag, asked_word = how.label_column, how.text_column
    tag_at = _column(asked_tag, "--label-column") if asked_tag else _tag_column(rows, source)
    numbered = tag_at > 1 and all(cells[0].isdecimal() for cells in _words(rows))
    word_at = _column(asked_word, "--text-column") if asked_word else int(numbered)

    sentences: list[list[str]] = []
    tags: list[list[str]] = []
    starts, inside, width = (
        [],
        False,
        len(next((c for c in rows if c[tag_at:] and c[0][0] != "#"), [])),
    )
    for line, cells in enumerate(rows, 1):
        if not cells or cells[0] == "-DOCSTART-":
            inside = False
            continue
        if re.fullmatch(rf"[^\S\t]\t({TAG.pattern})\s*", lines[line - 1]):
            continue  # a space, in a file with one character a line
        tag = cells[tag_at] if len(cells) > max(tag_at, word_at) else None
        # "# id = 7" is a comment; "#tbt O" is a word, and so is "#tbt X" amid a sentence.
        tagged = tag is not None and TAG.fullmatch(tag)
        if cells[0].startswith("#") and not (len(cells) == width and (tagged or inside)):
            continue
        if tag is None or not tagged:
            raise InputError(
                f"{source}, line {line}: expected a tag in column {tag_at + 1}, but found "
                f"{shown([tag or ''])}. A tag is O, or B-, I-, E- or S- and a type."
            )
        if not inside:
            sentences.append([])
            tags.append([])
            starts.append(line)
        inside = True
        sentences[-1].append(cells[word_at])
        tags[-1].append(tag)
    if not sentences:
        raise InputError(f"{source} has no tagged words")
    note = f"{source}: CoNLL, words in column {word_at + 1}, tags in column {tag_at + 1}."
    return Examples(source, sentences, [as_bio(t) for t in tags], starts, [note], tagged=True)
