"""Entity tags: any of the usual schemes in, and BIO sentences and spans out."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rnn_torch.data.examples import Examples, shown
from rnn_torch.errors import InputError

TAG = re.compile(r"O|[BIESLU]-\S(.*\S)?")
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
    """The entities of IOB1, BIO, BIOES or BILOU tags. An I- that continues none starts one."""
    found: list[Span] = []
    continuing = None
    for i, tag in enumerate(tags):
        prefix, kind = tag[0], tag[2:]
        if prefix in "IEL" and kind == continuing:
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


def has_prefixes(values: Iterable[str]) -> bool:
    return any(TAG.fullmatch(value) for value in values if value != "O")


def holds_tags(values: Sequence[str]) -> bool:
    if 2 * sum(bool(TAG.fullmatch(value)) for value in values) > len(values):
        return True
    return values.count("O") > LEAST_OUTSIDE * len(values) and len(set(values)) <= MAX_BARE_TYPES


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
    """The examples, in BIO. Where no tag has a prefix, a run of one type is one entity."""
    sentences = [sentence for sentence in sentences if sentence]
    if not sentences:
        raise InputError(f"{source} has no tagged words")
    notes = [f"{source}: {note}."]
    if len(sentences) == 1 and len(cut := _at_full_stops(sentences[0])) > 1:
        sentences = cut
        notes.append("Nothing marks its sentences, so they end at . ! and ?")

    distinct = {word.tag for sentence in sentences for word in sentence} - {"O"}
    prefix = "" if has_prefixes(distinct) else "I-"
    if malformed := {tag for tag in distinct if not TAG.fullmatch(prefix + tag)}:
        word = next(word for sentence in sentences for word in sentence if word.tag in malformed)
        raise InputError(
            f"{source}, line {word.line}: expected a tag for {shown([word.text])}, but found "
            f"{shown([word.tag])}. A tag is O, or B-, I-, E- or S- and a type."
        )
    full = {tag: prefix + tag for tag in distinct} | {"O": "O"}
    texts = [[word.text for word in sentence] for sentence in sentences]
    labels = [as_bio([full[word.tag] for word in sentence]) for sentence in sentences]
    return Examples(source, texts, labels, [s[0].line for s in sentences], notes, tagged=True)


def _at_full_stops(words: list[Word]) -> list[list[Word]]:
    sentences: list[list[Word]] = [[]]
    for word in words:
        sentences[-1].append(word)
        if word.text in SENTENCE_ENDS and word.tag == "O":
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
