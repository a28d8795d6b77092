"""Tables of tagged words: a word a row, or a sentence a row with its tags in one cell."""

import itertools
import re
from collections.abc import Sequence

from rnn_torch.data import tags
from rnn_torch.data.columns import SAMPLE, WORD_COLUMNS, plain
from rnn_torch.data.examples import Examples
from rnn_torch.data.labels import is_number
from rnn_torch.data.layout import Choice
from rnn_torch.errors import InputError

_SENTENCE_COLUMN = re.compile(r"(sentence|sent|doc|document) ?(#|id|idx|no|num|number)?")


def a_word_a_row(
    choice: Choice, columns: Sequence[Sequence[str]], lines: Sequence[int]
) -> Examples | None:
    """The sentences of a table that has a word a row, or None if it has texts."""
    titles, source = choice.titles, choice.source
    samples = [[cell.strip() for cell in column[:SAMPLE]] for column in columns]
    marks = [i for i, title in enumerate(titles) if _SENTENCE_COLUMN.fullmatch(plain(title))]
    for i, sample in enumerate(samples):
        cells = set(sample) if i in marks else sample  # "Sentence: 1" may stand on every row
        if 2 * sum(" " in cell for cell in cells) > len(sample):
            return None
    words = [i for i, title in enumerate(titles) if plain(title) in WORD_COLUMNS]
    tagging = [i for i, sample in enumerate(samples) if tags.is_tagging(sample)]
    if not tagging:
        for sample in samples if marks and words else []:
            tags.refuse_parts_of_speech(sample, source)
        return None

    marks = marks or [i for i, sample in enumerate(samples) if _numbers_sentences(sample)]
    gives_places = any(tags.spelling_of(samples[i]) for i in tagging)
    if not (gives_places or words or marks or choice.request.tagged):  # O may be a blood group
        return None
    others = [i for i in range(len(columns)) if i not in marks + tagging]
    word_at = choice.column("text", _narrowed(choice, "text", words or others[:1]), "words")
    tag_at = choice.column("label", _narrowed(choice, "label", tagging), "tags")
    rows = map(tags.Word, map(str.strip, columns[word_at]), map(str.strip, columns[tag_at]), lines)
    sentence_marks = ["".join(columns[i][row] for i in marks) for row in range(len(lines))]
    note = f"a word a row, words in column {titles[word_at]!r}, tags in column {titles[tag_at]!r}"
    return tags.tagged(tags.from_rows(rows, sentence_marks), source, note)


def _narrowed(choice: Choice, role: str, fitting: list[int]) -> list[int]:
    """Those with a usual name, if any has one."""
    return [i for i in choice.expected(role) if i in fitting] or fitting


def _numbers_sentences(sample: Sequence[str]) -> bool:
    """Whether it holds numbers, each for one run of rows."""
    runs = [mark for mark, _ in itertools.groupby(filter(None, sample))]
    return all(map(is_number, runs)) and 0 < len(runs) == len(set(runs)) <= len(sample) / 2


def a_sentence_a_row(
    choice: Choice, columns: Sequence[Sequence[str]], lines: Sequence[int]
) -> Examples | None:
    """The sentences of a table with a list of tags in one cell of each row, or None."""
    titles, source = choice.titles, choice.source
    samples = [list(map(tags.items_of, column[:SAMPLE])) for column in columns]
    tagging = [i for i, lists in enumerate(samples) if tags.lists_tags(lists)]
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
