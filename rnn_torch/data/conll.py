"""CoNLL columns: a word a line, and a blank line after each sentence."""

import re

from rnn_torch.data.examples import Examples, shown
from rnn_torch.data.tags import TAG, as_bio
from rnn_torch.errors import InputError
from rnn_torch.options import Reading

SAMPLE = 2000


def _cells(line: str) -> list[str]:
    """Split at tabs if there are any, so that a word may hold a space."""
    line = line.strip(" \t\r\n") if line.strip() else ""
    return re.split(r" *\t[ \t]*" if "\t" in line else " +", line) if line else []


def _tag_column(rows: list[list[str]]) -> int | None:
    """The last column that mostly holds tags. In CoNLL-2003, chunk tags come before it."""
    rows = [cells for cells in rows if cells and not cells[0].startswith(("#", "-DOCSTART-"))]
    for column in range(min(max(map(len, rows), default=0), 20) - 1, 0, -1):
        tags = [cells[column] for cells in rows if cells[column:] and TAG.fullmatch(cells[column])]
        if 2 * len(tags) > len(rows):
            return column
    return None


def is_conll(lines: list[str]) -> bool:
    """Whether most lines are a single word with a tag, and some of those tags are O."""
    rows = [_cells(line[:1000]) for line in lines[:SAMPLE]]
    column = _tag_column(rows)
    words = [cells for cells in rows if column and cells[column:]]
    single = sum(" " not in "".join(cells[:column]) for cells in words)
    return 2 * single > len(words) and any(cells[column or 0] == "O" for cells in words)


def _column(asked: str | None, flag: str, otherwise: int | None) -> int | None:
    if asked is not None and not (asked.isdecimal() and int(asked) > 0):
        raise InputError(f"CoNLL columns have no names; give {flag} as a number from 1")
    return otherwise if asked is None else int(asked) - 1


def read_conll(lines: list[str], source: str, how: Reading) -> Examples:
    rows = [_cells(line) for line in lines]
    tag_at = _column(how.label_column, "--label-column", _tag_column(rows[:SAMPLE]))
    if tag_at is None:
        raise InputError(
            f"{source}, line 1: found no column of tags such as O, B-LOC and I-LOC, which the "
            "window model needs"
        )
    firsts = [cells[0] for cells in rows[:SAMPLE] if cells and not cells[0].startswith("#")]
    numbered = tag_at > 1 and all(map(str.isdecimal, firsts))
    word_at = _column(how.text_column, "--text-column", int(numbered)) or 0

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
