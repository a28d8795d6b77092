"""CoNLL columns: a word a line, and a blank line after each sentence."""

import re
from collections import Counter

from rnn_torch.data import tags
from rnn_torch.data.examples import Examples
from rnn_torch.data.tags import OUTSIDE, Word
from rnn_torch.errors import InputError
from rnn_torch.options import Reading

SAMPLE, SAMPLE_CHARACTERS, MAX_COLUMNS = 2000, 1000, 20  # that the evidence is taken from
REGULAR = 0.9  # the share of the lines that must have one width, where the tags say little
CONLLU_COLUMNS = 10
Rows = list[list[str]]


def _cells(line: str) -> list[str]:
    """Split at tabs if there are any, so that a word may hold a space."""
    line = line.strip(" \t\r\n") if line.strip() else ""
    return re.split(r" *\t[ \t]*" if "\t" in line else " +", line) if line else []


def _words(rows: Rows) -> Rows:
    """The first lines that are surely words."""
    return [
        cells for cells in rows[:SAMPLE] if cells and not cells[0].startswith(("#", "-DOCSTART-"))
    ]


def _columns(words: Rows) -> list[list[str]]:
    count = min(max(map(len, words), default=0), MAX_COLUMNS)
    return [[cells[i] if i < len(cells) else "" for cells in words] for i in range(count)]


def _is_regular(words: Rows) -> bool:
    width, count = Counter(map(len, words)).most_common(1)[0] if words else (0, 0)
    return width > 1 and count > REGULAR * len(words)


def _tag_columns(words: Rows) -> dict[int, set[str]]:
    """The columns that hold tags, with their types. The first counts only if no other does."""
    found = {}
    for i, column in enumerate(_columns(words)):
        is_firm = i > 0 and tags.mostly_tags(column)
        if is_firm or (_is_regular(words) and tags.holds_tags(column)):
            found[i] = tags.spelt_types(column)
    return {i: types for i, types in found.items() if i > 0} or found


def _tag_column(words: Rows, source: str) -> int:
    """The last of them: in CoNLL-2003, chunk tags come first. Nested entities are ambiguous."""
    columns = _tag_columns(words)
    if not columns:
        _refuse_other_annotations(words, source)
        raise InputError(
            f"{source}, line 1: found no column of tags such as O, B-LOC and I-LOC, which a "
            "tagger needs"
        )
    *earlier, last = columns
    is_nested = any(columns[last] & columns[i] for i in earlier)
    if is_nested or (earlier and not columns[last]):
        numbers = " and ".join(str(i + 1) for i in columns)
        raise InputError(f"{source}: columns {numbers} hold tags; name one with --label-column")
    return last


def _refuse_other_annotations(words: Rows, source: str) -> None:
    numbered = [cells for cells in words if cells[0][0].isdecimal() and "_" in cells]
    if 2 * sum(len(cells) == CONLLU_COLUMNS for cells in numbered) > len(words):
        raise InputError(
            f"{source} is a CoNLL-U treebank, with parts of speech and dependencies. The tagger "
            "finds entities, and needs a column of tags such as O, B-LOC and I-LOC."
        )
    for column in _columns(words):
        tags.refuse_parts_of_speech(column, source)


def _is_a_whole_sentence(line: str) -> bool:
    """Some words, a separator, and as many tags."""
    *before, last = re.split("[,;|]", line[:SAMPLE_CHARACTERS])
    return len("".join(before).split()) == len(last.split()) > 2


def is_conll(lines: list[str], source: str) -> bool:
    """Whether most lines are a single word with a tag, and some of those tags are O."""
    rows = [_cells(line[:SAMPLE_CHARACTERS]) for line in lines[:SAMPLE]]
    words = _words(rows)
    if 2 * sum(map(_is_a_whole_sentence, lines[:SAMPLE])) > len(words):
        return False
    column = max(_tag_columns(words), default=None)
    if column is None:
        has_sentences = [] in rows or (rows and rows[0][0].startswith("#"))
        if has_sentences and _is_regular(words):
            _refuse_other_annotations(words, source)
        return False
    single = sum(" " not in "".join(cells[: column or 2]) for cells in words)
    values = [cells[column] for cells in rows if column < len(cells)]
    has_sentences = [] in rows[:-1] or any(set(tags.SENTENCE_ENDS) & set(cells) for cells in words)
    is_firm = bool(tags.spelling_of(values)) or has_sentences  # O alone may be a blood group
    return 2 * single > len(words) and tags.has_outside(values) and is_firm


def _asked(column: object, flag: str) -> int:
    if not (isinstance(column, str) and column.isdecimal() and int(column) > 0):
        raise InputError(f"CoNLL columns have no names; give {flag} as one number from 1")
    return int(column) - 1


def read_conll(lines: list[str], source: str, how: Reading) -> Examples:
    rows = [_cells(line) for line in lines]
    words = _words(rows)
    if how.label_column:
        tag_at = _asked(how.label_column, "--label-column")
    else:
        tag_at = _tag_column(words, source)
    if how.text_column:
        word_at = _asked(how.text_column, "--text-column")
    else:
        is_numbered = tag_at > 1 and all(cells[0].isdecimal() for cells in words)
        word_at = 1 if is_numbered or tag_at == 0 else 0
    widths = [len(cells) for cells in rows[:SAMPLE] if OUTSIDE.intersection(cells[tag_at:][:1])]
    width = min(widths, default=tag_at + 1)
    for column in _columns(words)[tag_at : tag_at + 1]:
        tags.refuse_parts_of_speech(column, source)

    sentences: list[list[Word]] = [[]]
    for line, cells in enumerate(rows, 1):
        if not cells or cells[0] == "-DOCSTART-":
            sentences.append([])
            continue
        if re.fullmatch(r"[^\S\t]\t\S+\s*", lines[line - 1]):
            continue  # a space, in a file with one character a line
        word, tag = ("".join(cells[i : i + 1]) for i in (word_at, tag_at))
        # "# id = 7" is a comment; "#tbt O" is a word, and so is "#tbt X" amid a sentence.
        could_be_a_word = tags.is_tag(tag) or sentences[-1] or cells[0] != "#"
        if cells[0].startswith("#") and not (len(cells) == width and could_be_a_word):
            continue
        if tag_at == width - 1 and tag not in OUTSIDE and "\t" not in lines[line - 1]:
            tag = " ".join(cells[tag_at:])  # a type with a space in it
        sentences[-1].append(Word(word, tag if word else "", line))
    note = f"CoNLL, words in column {word_at + 1}, tags in column {tag_at + 1}"
    return tags.tagged(sentences, source, note)
