"""Turns texts with marked spans into tagged words.

Tools count a span's ends in different units, and none says which. So each way of counting is tried,
and the one whose spans are their own `text`, or else whole words, is taken.
"""

import itertools
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rnn_torch.data import tags
from rnn_torch.data.examples import Examples, Records, counted, is_list, shown
from rnn_torch.data.tags import Span, Word
from rnn_torch.text.word_features import split_words, stretches

_STARTS = "start_offset", "start", "start_char"
_ENDS = "end_offset", "end", "end_char"
_TYPES = "label", "labels", "type", "entity", "tag"
_OWN_TEXTS = "text", "word", "mention", "surface"


class Mark(NamedTuple):
    """A span as its file has it."""

    start: int
    end: int
    type: str
    text: str | None = None


class Marked(NamedTuple):
    text: str
    marks: list[Mark]
    tokens: list[str]  # the record's own, if it has any


def as_mark(item: Any) -> Mark | None:
    own_text = None
    if isinstance(item, Mapping):
        roles = _STARTS, _ENDS, _TYPES, _OWN_TEXTS
        *item, own_text = (next((item[key] for key in keys if key in item), None) for keys in roles)
    if not is_list(item) or len(item) != 3:
        return None
    start, end, kind = item
    if is_list(kind) and len(kind) == 1:
        kind = kind[0]
    has_ends = isinstance(start, numbers.Integral) and isinstance(end, numbers.Integral)
    if not (has_ends and isinstance(kind, str) and kind.strip()):
        return None
    has_text = isinstance(own_text, str) and own_text.strip()
    return Mark(int(start), int(end), kind.strip(), own_text if has_text else None)


# A way of counting gives the number of the character that each start, and each end, stands for.
Places = Sequence[int] | Mapping[int, int]
Counting = Callable[[Marked], tuple[Places, Places]]


def _in_characters(record: Marked) -> tuple[Places, Places]:
    places = range(len(record.text) + 1)
    return places, places


def _in_units_of(encoding: str) -> Counting:
    unit = len("a".encode(encoding))

    def counting(record: Marked) -> tuple[Places, Places]:
        if record.text.isascii():
            return _in_characters(record)
        sizes = (len(each.encode(encoding, "surrogatepass")) // unit for each in record.text)
        places = {offset: i for i, offset in enumerate(itertools.accumulate(sizes, initial=0))}
        return places, places

    return counting


def _in_tokens(first_end: int) -> Counting:
    def counting(record: Marked) -> tuple[Places, Places]:
        try:
            found = stretches(record.text, record.tokens)
        except ValueError:  # the tokens are not the text's
            return (), ()
        ends = {number: end for number, (_, end) in enumerate(found, first_end)}
        return [start for start, _ in found], ends

    return counting


def _countings(marked: list[Marked]) -> dict[str, Counting]:
    """The commonest first."""
    includes_ends = any(mark.start == mark.end for record in marked for mark in record.marks)
    return {
        "characters": _in_characters,
        "UTF-16 units": _in_units_of("utf-16-le"),
        "bytes": _in_units_of("utf-8"),
        "tokens": _in_tokens(first_end=0 if includes_ends else 1),
    }


def _letters(text: str) -> str:
    """Label Studio writes a line break in a span's text as a backslash and an n."""
    return "".join(text.replace("\\n", "").casefold().split())


def _placed(mark: Mark, text: str, starts: Places, ends: Places) -> Span | None:
    """In characters. None if it lies outside the text, or is not the text that it gives."""
    try:
        start, end = starts[mark.start], ends[mark.end]
    except LookupError:
        return None
    covered = text[start:end]
    if min(mark.start, mark.end) < 0 or not covered.strip():
        return None
    if mark.text is not None and _letters(mark.text) != _letters(covered):
        return None
    return start, end, mark.type


class _Reading(NamedTuple):
    """A file's spans under one way of counting."""

    unit: str
    spans: list[list[Span | None]]
    misfits: int  # spans that are not whole words; an impossible one counts twice
    names: int  # different stretches of text; shifted spans seldom repeat, as real names do

    @property
    def cost(self) -> tuple[int, int]:
        return self.misfits, self.names


def _readings(marked: list[Marked], words: list[list[tuple[int, int]]]) -> list[_Reading]:
    """The best first."""
    readings = []
    for unit, counting in _countings(marked).items():
        all_spans, misfits = [], 0
        names: set[str] = set()
        for record, stretches_of_words in zip(marked, words, strict=True):
            places = counting(record) if record.marks else ((), ())
            spans = [_placed(mark, record.text, *places) for mark in record.marks]
            starts = {start for start, _ in stretches_of_words}
            ends = {end for _, end in stretches_of_words}
            misfits += 2 * spans.count(None)
            misfits += sum(span[0] not in starts or span[1] not in ends for span in spans if span)
            names.update(record.text[span[0] : span[1]] for span in spans if span)
            all_spans.append(spans)
        readings.append(_Reading(unit, all_spans, misfits, len(names)))
    return sorted(readings, key=lambda reading: reading.cost)


def _spans_of(
    records: Records, i: int, record: Marked, readings: list[_Reading]
) -> list[Span] | None:
    """None if two ways of counting are as good, and place this record's spans differently."""
    best = readings[0]
    if all(mark.text for mark in record.marks):  # their texts prove whichever counting fits
        best = next((reading for reading in readings if all(reading.spans[i])), best)
    spans = best.spans[i]
    if None in spans:
        start, end, kind, own_text = record.marks[spans.index(None)]
        span = shown([[start, end, kind]])
        if own_text is None:
            problem = f"{span} is not a span of words in a text of {len(record.text):,} characters"
        else:
            covered = shown([record.text[start:end]])
            problem = f"the span {span} gives its text as {shown([own_text])}, but covers {covered}"
        raise records.error(i, problem)
    rivals = [other.spans[i] for other in readings if other.cost == best.cost]
    if any(all(rival) and rival != spans for rival in rivals):
        return None
    return list(dict.fromkeys(filter(None, spans)))


def _owners(text: str, spans: list[Span]) -> tuple[list[Span | None], int]:
    """Each character's span, and how many spans were left out for overlapping a longer one."""
    owners: list[Span | None] = [None] * len(text)
    overlapping = 0
    for span in sorted(spans, key=lambda span: span[0] - span[1]):
        start, end, _ = span
        if any(owners[start:end]):
            overlapping += 1
        else:
            owners[start:end] = [span] * (end - start)
    return owners, overlapping


def _sentences(
    text: str, words: list[tuple[int, int]], owners: list[Span | None], line: int
) -> tuple[list[list[Word]], set[Span]]:
    """A sentence for each line of the text, and the spans that cut a word, which is split there."""
    sentences: list[list[Word]] = [[]]
    previous, previous_end, cutting = None, 0, set()
    for start, end in words:
        gap = text[previous_end : start + 1]
        if len(gap.splitlines()) > 1 and not (previous and owners[start] == previous):
            sentences.append([])
        pieces = [(owner, len(list(run))) for owner, run in itertools.groupby(owners[start:end])]
        for owner, length in pieces:
            tag = "O" if owner is None else f"{'I' if owner == previous else 'B'}-{owner[2]}"
            sentences[-1].append(Word(text[start : start + length], tag, line))
            previous, start = owner, start + length
            if owner and len(pieces) > 1:
                cutting.add(owner)
        previous_end = end
    return sentences, cutting


def _cuts_letters(text: str, span: Span) -> bool:
    """Unlike a span that ends at the hyphen of "Oslo-based"."""
    return any(0 < end < len(text) and text[end - 1 : end + 1].isalnum() for end in span[:2])


def tagged(records: Records, marked: list[Marked], note: str) -> Examples:
    texts = [record.text for record in marked]
    words = list(map(stretches, texts, split_words(texts, syllables=True)))
    readings = _readings(marked, words)

    sentences: list[list[Word]] = []
    cutting, overlapping, ambiguous, within_words = [], [], [], []
    for i, record in enumerate(marked):
        spans = _spans_of(records, i, record, readings)
        if spans is None:
            ambiguous.append(i)
            continue
        owners, left_out = _owners(record.text, spans)
        own_sentences, cut = _sentences(record.text, words[i], owners, records.lines[i])
        sentences += own_sentences
        overlapping += [i] * left_out
        cutting += [i] * len(cut)
        if not all(mark.text for mark in record.marks):
            within_words += [records.lines[i] for span in cut if _cuts_letters(record.text, span)]

    unclear = f"could be counted in {readings[0].unit} or in {readings[1].unit}"
    if 2 * len(ambiguous) > len(marked):
        raise records.error(ambiguous[0], f"the spans {unclear}; give each span its own 'text'")
    if readings[0].unit != "characters":
        note += f", counted in {readings[0].unit}"
    examples = tags.tagged(sentences, records.source, note)
    examples.spans_within_words = within_words
    for rows, noun, what in (
        (cutting, "span", "cut a word, which was split there"),
        (overlapping, "span", "left out for overlapping a longer one"),
        (ambiguous, "record", f"skipped, whose spans {unclear}"),
    ):
        if rows:
            first = f"{records.unit} {records.lines[rows[0]]}"
            examples.notes.append(f"{counted(len(rows), noun)} {what}; the first is in {first}.")
    return examples
