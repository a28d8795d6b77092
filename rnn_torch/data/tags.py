"""Entity tags: any of the usual schemes in, and BIO sentences and spans out."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rnn_torch.data.examples import Examples, shown
from rnn_torch.errors import InputError

OUTSIDE = {"O", "o", "0", "-", "_"}  # the last four only beside tags that say where a name begins
UNTYPED = "ENTITY"  # the type of tags that name none
# A word's place in its entity: begin, inside, middle, end, last, single, unit or whole.
_PLACE, _TYPE = "(?P<place>[BIMELSUW])", r"(?P<type>\S(.*\S)?)"
_AS_BIOES = str.maketrans("MLUW", "IESS")
_USUAL = re.compile(f"{_PLACE}-{_TYPE}")
_SPELLINGS = (
    _USUAL,
    re.compile(f"{_PLACE}[-_]{_TYPE}", re.IGNORECASE),
    re.compile(f"{_TYPE}[-_]{_PLACE}", re.IGNORECASE),
    re.compile(f"{_PLACE}(?P<type>)"),
)
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*\'""")
LEAST_OUTSIDE = 0.2  # the share of O that marks a column of bare types, such as O, PER and LOC
MAX_BARE_TYPES = 100
_PARTS_OF_SPEECH = re.compile(  # the Universal and the Penn tags
    r"ADJ|ADP|ADV|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PA?RT|PRON|PROPN|PUNCT|SYM|VERB"
    r"|CC|CD|[WP]?DT|EX|IN|JJ[RS]?|MD|NNP?S?|POS|PRP\$?|RB[RS]?|RP|TO|UH|VB[DGNPZ]?|WP|WRB"
)
SENTENCE_ENDS = ".", "!", "?", "。"
Span = tuple[int, int, str]  # first word, one past the last, type


def spans(tags: Sequence[str]) -> list[Span]:
    """The entities of IOB1, BIO or BIOES tags. An I- that continues none starts one."""
    found: list[Span] = []
    continuing = None
    for i, tag in enumerate(tags):
        prefix, kind = tag[0], tag[2:]
        if prefix in "IE" and kind == continuing:
            found[-1] = found[-1][0], i + 1, kind
        elif prefix != "O":
            found.append((i, i + 1, kind))
        continuing = kind if prefix in "BI" else None
    return found


def as_bio(tags: Sequence[str]) -> list[str]:
    bio = ["O"] * len(tags)
    for start, end, kind in spans(tags):
        bio[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    return bio


def types_of(tags: Sequence[str]) -> list[str]:
    return sorted({tag[2:] for tag in tags if tag != "O"})


def items_of(cell: str) -> list[str]:
    """Of a list as pandas writes it into a CSV, or else the words."""
    if cell.startswith(("['", '["')):
        with contextlib.suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(item) for item in _QUOTED.findall(cell)]
    return cell.split()


def is_tag(value: str) -> bool:
    return value == "O" or any(spelling.fullmatch(value) for spelling in _SPELLINGS)


def spelling_of(values: Iterable[str]) -> re.Pattern[str] | None:
    """How these tags give a word's place: as B-PER, B_PER, PER-B or B. None if they do not."""
    distinct = set(values) - OUTSIDE

    def places(spelling: re.Pattern[str]) -> list[str]:
        return [tag["place"].upper() for tag in map(spelling.fullmatch, distinct) if tag]

    best = max(_SPELLINGS, key=lambda spelling: len(places(spelling)))
    found = places(best)
    if best is _USUAL:
        return best if found else None
    is_firm = 2 * len(found) > len(distinct) and ("B" in found or "I" in found)
    return best if is_firm else None  # E_MAIL may be a bare type


def spelt_types(values: Sequence[str]) -> set[str]:
    """The types of those tags that give a place."""
    spelling = spelling_of(values)
    return {tag["type"] for tag in map(spelling.fullmatch, values) if tag} if spelling else set()


def has_outside(values: Sequence[str]) -> bool:
    return "O" in values or bool(OUTSIDE.intersection(values) and spelling_of(values))


def mostly_tags(values: Sequence[str]) -> bool:
    """Whether most are O or give a place."""
    count = values.count("O")
    if spelling := spelling_of(values):
        count = sum(value in OUTSIDE or bool(spelling.fullmatch(value)) for value in values)
    return 2 * count > len(values)


def holds_tags(values: Sequence[str]) -> bool:
    if mostly_tags(values):
        return True
    return values.count("O") > LEAST_OUTSIDE * len(values) and len(set(values)) <= MAX_BARE_TYPES


def is_tagging(values: Sequence[str]) -> bool:
    return has_outside(values) and holds_tags(values)


def lists_tags(lists: list[list[str]]) -> bool:
    flat = [item for items in lists for item in items]
    return len(flat) > len(lists) and is_tagging(flat) and spelling_of(flat) is not None


def refuse_parts_of_speech(values: Sequence[str], source: str) -> None:
    if 2 * sum(bool(_PARTS_OF_SPEECH.fullmatch(value)) for value in values) > len(values):
        raise InputError(
            f"{source} holds part-of-speech tags ({shown(dict.fromkeys(values), 4)}). The tagger "
            "finds entities, and needs tags such as O, B-LOC and I-LOC."
        )


class Word(NamedTuple):
    text: str
    tag: str
    line: int


def tagged(sentences: list[list[Word]], source: str, note: str) -> Examples:
    """The examples, in BIO."""
    sentences = [sentence for sentence in sentences if sentence]
    if not sentences:
        raise InputError(f"{source} has no tagged words")
    notes = [f"{source}: {note}."]
    if len(sentences) == 1 and len(cut := _at_full_stops(sentences[0])) > 1:
        sentences = cut
        notes.append("Nothing marks its sentences, so they end at . ! and ?")

    texts = [[word.text for word in sentence] for sentence in sentences]
    lines = [sentence[0].line for sentence in sentences]
    return Examples(source, texts, in_bio(sentences, f"{source}, line"), lines, notes, tagged=True)


def in_bio(sentences: list[list[Word]], where: str) -> list[list[str]]:
    """Each sentence's tags. Where no tag gives a place, a run of one type is one entity."""
    distinct = {word.tag for sentence in sentences for word in sentence}
    spelling = spelling_of(distinct)
    usual = {tag: found for tag in distinct if (found := _as_usual(tag, spelling))}
    if malformed := distinct - usual.keys():
        word = next(word for sentence in sentences for word in sentence if word.tag in malformed)
        raise InputError(
            f"{where} {word.line}: expected a tag for {shown([word.text])}, but found "
            f"{shown([word.tag])}. A tag is O, or B-, I-, E- or S- and a type, and a file spells "
            "all its tags in one way."
        )
    return [as_bio([usual[word.tag] for word in sentence]) for sentence in sentences]


def _as_usual(tag: str, spelling: re.Pattern[str] | None) -> str | None:
    """O, or one of B, I, E and S, a hyphen and a type. None for what is no tag."""
    if tag == "O" or (spelling and tag in OUTSIDE):
        return "O"
    if spelling is None:
        return f"I-{tag}" if _USUAL.fullmatch(f"I-{tag}") else None
    if parts := spelling.fullmatch(tag):
        return f"{parts['place'].upper().translate(_AS_BIOES)}-{parts['type'] or UNTYPED}"
    return None


def _at_full_stops(words: list[Word]) -> list[list[Word]]:
    sentences: list[list[Word]] = [[]]
    for word in words:
        sentences[-1].append(word)
        if word.text in SENTENCE_ENDS and word.tag in OUTSIDE:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


def from_rows(words: Iterable[Word], marks: Sequence[str]) -> list[list[Word]]:
    """A table's sentences. One starts at each new mark or, if there are none, after a blank row."""
    sentences: list[list[Word]] = []
    has_marks, current, next_line = any(marks), "", -1
    for word, mark in zip(words, marks, strict=True):
        starts = mark not in ("", current) if has_marks else word.line != next_line
        if starts or not sentences:
            sentences.append([])
        if word.text or word.tag:
            sentences[-1].append(word)
            next_line = word.line + 1
        current = mark or current
    return sentences
