"""Asks whether a reading can be right, since a misread file still trains, and often scores well."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from rnn_torch.data import label_sets, tags
from rnn_torch.data.columns import SAMPLE
from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.data.labels import BIG_CLASS, class_key
from rnn_torch.errors import InputError

MAX_HEADER_ROWS = 3
REPEATING = 0.25  # of the rows; that many do not list a label twice by a slip
_JSON = re.compile(r'\{\s*"[^"]*"\s*:.*\}|\[\s*\{\s*".*\]', re.DOTALL)
_LIST_SIGNS = re.compile(r"[,;|\n]")
_WEAKER_SIGNS = re.compile(r"[\s/+&#]")  # which the name of one class often has too
_HALF = re.compile(r"\d+,[05]")  # a rating with a decimal comma
_PLAIN = "Give each text a label, or in every row a list of labels."
_TAGGED = "For a tagger, give a word a line with its tag, or one tag for each word of a text."


class Doubt(NamedTuple):
    row: int
    finding: str
    remedy: str


def check(examples: Examples, exact_labels: bool) -> None:
    """An error for the first thing that speaks against this reading."""
    doubts: list[Callable[[Examples], Doubt | None]]
    if examples.tagged:
        doubts = [_misplaced_spans, _types_that_are_places]
    elif examples.several:
        doubts = [] if exact_labels else [_lists_of_tags]
    else:
        doubts = [] if exact_labels else [_more_header_rows, _tags, _structures, _lists]
    for doubt in filter(None, (find(examples) for find in doubts)):
        message = f"{examples.where(doubt.row)}: {doubt.finding}. {doubt.remedy}"
        if not examples.tagged:
            message += " If the classes really are as read, give --exact-labels."
        raise InputError(message)


def _classes(examples: Examples) -> list[str]:
    return list(dict.fromkeys(examples.labels))


def _of_class(examples: Examples, label: str, finding: str, remedy: str) -> Doubt:
    return Doubt(examples.labels.index(label), f"the label {shown([label])} {finding}", remedy)


def _more_header_rows(examples: Examples) -> Doubt | None:
    """Survey tools put the questions, and their ids, between the header and the answers."""
    if examples.columns is None:
        return None
    taken = 0 if examples.columns.unnamed else 1  # as the header
    sizes = Counter(examples.labels)
    top = list(itertools.takewhile(lambda label: sizes[label] == 1, examples.labels))
    others = [size for label, size in itertools.islice(sizes.items(), len(top), None)]
    if not (1 < taken + len(top) <= MAX_HEADER_ROWS and len(others) > 1):
        return None
    known = {class_key(label) for label in itertools.islice(sizes, len(top), None)}
    is_odd = not any(class_key(label) in known or label.isdecimal() for label in top)
    is_alone = 1 not in others and statistics.median(others) >= BIG_CLASS
    if not (is_odd and (is_alone or _is_structure(top[-1]))):
        return None
    rows = " and ".join(f"{examples.unit} {line}" for line in examples.lines[1 - taken : len(top)])
    finding = f"no later row has the label {shown(top)}, which looks like more of the header"
    return Doubt(0, finding, f"Remove {rows}.")


def _is_structure(label: str) -> bool:
    """JSON, or a list or a dict as Python prints it."""
    return bool(_JSON.fullmatch(label.strip())) or label_sets.parsed(label) is not None


def _structures(examples: Examples) -> Doubt | None:
    for label in filter(_is_structure, _classes(examples)):
        return _of_class(examples, label, "is JSON or a list, not a class", _PLAIN)
    return None


def _tags(examples: Examples) -> Doubt | None:
    classes = _classes(examples)
    parts = {label: re.findall(r"""[^\s,;|\[\]'"]+""", label) for label in classes}
    every_part = [part for some in parts.values() for part in some]
    longest = max(classes, key=lambda label: len(parts[label]))
    if 2 * len(classes) < len(every_part) and tags.is_tagging(every_part):
        return _of_class(examples, longest, "is a row of tags, not a class", _TAGGED)
    begins = [label for label in classes if re.fullmatch(r"B([-_].+)?", label)]
    goes_on = any(f"{place}{label[1:]}" in classes for label in begins for place in "IE")
    if goes_on and all(map(tags.is_tag, classes)):
        return _of_class(examples, begins[0], "is a word's tag, not a class", _TAGGED)
    return None


def _lists(examples: Examples) -> Doubt | None:
    """Classes that are made of other classes, or that recombine a few parts."""
    classes = _classes(examples)
    keys = set(map(class_key, classes))
    for signs in _LIST_SIGNS, _WEAKER_SIGNS:
        split = {label: filter(str.strip, signs.split(label.strip("[]"))) for label in classes}
        parts = {label: list(map(class_key, some)) for label, some in split.items()}
        lists = [label for label in classes if len(parts[label]) > 1]
        of_classes = [label for label in lists if keys.issuperset(parts[label])]
        recombine = len({part for label in lists for part in parts[label]}) < len(lists)
        if signs is _LIST_SIGNS:
            is_firm = (of_classes or recombine) and not all(map(_HALF.fullmatch, lists))
        else:
            lengths = {len(parts[label]) for label in lists}
            is_firm = len(of_classes) > 1 or (bool(of_classes) and recombine and len(lengths) > 2)
        if is_firm:
            label = (of_classes or lists)[0]
            remedy = f"If it does, give --label-separator {signs.findall(label)[0]!r}."
            return _of_class(examples, label, "seems to list several labels", remedy)
    return None


def _lists_of_tags(examples: Examples) -> Doubt | None:
    """A text has each label once, but many of its words have the same tag."""
    repeating = [row for row, own in enumerate(examples.labels) if len(set(own)) < len(own)]
    some = [label for own in examples.labels[:SAMPLE] for label in own]
    if len(repeating) > REPEATING * len(examples) or tags.holds_tags(some):
        row = (repeating or [0])[0]
        return Doubt(row, f"{shown(examples.labels[row], 5)} are words' tags, not labels", _TAGGED)
    return None


def _misplaced_spans(examples: Examples) -> Doubt | None:
    within = examples.spans_within_words
    if not within:
        return None
    count = sum(tag.startswith("B-") for sentence in examples.labels for tag in sentence)
    if 2 * len(within) <= count:
        return None
    return Doubt(
        examples.lines.index(within[0]),
        f"{len(within):,} of the file's {counted(count, 'span')} start or end inside a word",
        "A span must count characters from 0, and end just after its last. If it counts tokens, "
        "give each record its list of 'tokens'.",
    )


def _types_that_are_places(examples: Examples) -> Doubt | None:
    """Such as BPER and IPER, one right after the other."""

    def without_place(kind: str, place: str) -> set[str]:
        places = re.finditer(place, kind, re.IGNORECASE)
        return {kind[: found.start()] + kind[found.end() :] for found in places}

    compared: set[tuple[str, str]] = set()
    for row, sentence in enumerate(examples.labels):
        for pair in set(itertools.pairwise(sentence)) - compared:
            compared.add(pair)
            first, second = (tag[2:] for tag in pair)
            begun, continued = without_place(first, "b(egin)?"), without_place(second, "i(nside)?")
            if first != second and begun & continued:
                finding = f"the types {shown([first, second])} differ only by a B and an I"
                return Doubt(row, finding, "Spell the tags as B-PER, I-PER and O.")
    return None
