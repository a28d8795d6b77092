"""Which spellings of a label are one class, and whether the labels can be learned at all."""

import difflib
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.errors import InputError
from rnn_torch.text.tokenizer import caseless

MAX_CLASSES = 5_000
ID_SHARE = 0.9  # labels that differ in more of the rows than this are ids
MIN_ROWS_FOR_IDS = 10
BIG_CLASS = 10  # rows; beside such classes, a class of one row may be a slip
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d\d?)?", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:\.0*|,00?)?")  # 1,000 is a thousand
_WIDE_OR_NARROW = re.compile("[\uff00-\uffef]+")  # NFKC of all else would make m² into m2
MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?"}
MISSING |= {"#div/0!", "#value!", "#ref!"}  # a spreadsheet's errors


def class_key(label: str) -> str:
    """The same for "Positive" and " POSITIVE ", and for "1" and "1.0". Codes stay as they are."""
    label = _WIDE_OR_NARROW.sub(lambda run: unicodedata.normalize("NFKC", run[0]), label)
    key = " ".join(unicodedata.normalize("NFC", label).replace("−", "-").split())
    if number := _WHOLE_NUMBER.fullmatch(key):
        return number[1]
    key = key.removesuffix(".") or key
    plain_cases = key.lower(), key.upper(), key.title(), key.capitalize()
    return caseless(key) if key in plain_cases else key  # mW is not MW


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip()))


def labelled(examples: Examples, keep_others: bool = False) -> Examples:
    """The rows that have a label. The others are counted in a note."""
    labels = {label for label in examples.labels if isinstance(label, str)}
    missing = {label for label in labels if not label.strip()}
    words = {label for label in labels - missing if not is_number(class_key(label))}
    # Among numbers, NA stands for a missing value. Among words it may be a class.
    if labels - missing - words and all(word.strip().casefold() in MISSING for word in words):
        missing |= words
    if not missing:
        return examples
    kept = examples.take(i for i, label in enumerate(examples.labels) if label not in missing)
    if not kept:
        raise InputError(f"{examples.source}: no row has a label; see --label-column")
    if keep_others:
        pairs = zip(examples.texts, examples.labels, strict=True)
        kept.unlabelled = [text for text, label in pairs if label in missing]
        kept.notes = examples.notes
        return kept
    first = next(i for i, label in enumerate(examples.labels) if label in missing)
    skipped = f"Skipped {counted(len(examples) - len(kept), 'row')} with no label"
    kept.notes = [*examples.notes, f"{skipped}, the first at {examples.where(first)}."]
    return kept


def find_classes(examples: Examples, exact: bool = False) -> tuple[list[str], list[str]]:
    """Each class in its commonest spelling, and notes on what was merged or looks like a slip."""
    by_key: dict[str, Counter[str]] = {}
    for label, count in Counter(examples.labels).items():
        key, spelling = (label, label) if exact else (class_key(label), label.strip())
        by_key.setdefault(key, Counter())[spelling] += count
    classes = {spellings.most_common(1)[0][0]: spellings for spellings in by_key.values()}
    _check_count(examples, list(classes))
    return _in_order(list(classes)), [*_merges(classes), *_slips(examples, classes)]


def numbers_of(classes: Sequence[str]) -> list[float] | None:
    """If they are all numbers."""
    keys = list(map(class_key, classes))
    return [float(key.replace(",", ".")) for key in keys] if all(map(is_number, keys)) else None


def _in_order(classes: list[str]) -> list[str]:
    """Numbers by value, and words by alphabet."""
    keys: Sequence[float | str] = numbers_of(classes) or [label.casefold() for label in classes]
    return [label for _, label in sorted(zip(keys, classes, strict=True))]


def _check_count(examples: Examples, classes: list[str]) -> None:
    rows, first = len(examples), f"{examples.unit} {examples.lines[0]}"
    if len(classes) == 1:
        raise InputError(
            f"{examples.source}: every row from {first} on has the label {shown(classes)}, and "
            "training needs at least two classes"
        )
    if len(classes) > MAX_CLASSES or (rows >= MIN_ROWS_FOR_IDS and len(classes) > ID_SHARE * rows):
        raise InputError(
            f"{examples.source}: {len(classes):,} different labels in {rows:,} rows, from {first} "
            f"on ({shown(classes, 3)}). That looks like an id, not a class (the limit is "
            f"{MAX_CLASSES:,} classes); see --label-column"
        )


def _merges(classes: dict[str, Counter[str]]) -> list[str]:
    return [
        f"Merged {shown(other for other in spellings if other != label)} into {shown([label])} "
        f"({counted(spellings.total() - spellings[label], 'row')}). See --exact-labels."
        for label, spellings in classes.items()
        if len(spellings) > 1
    ]


def _slips(examples: Examples, classes: dict[str, Counter[str]]) -> list[str]:
    sizes = {label: spellings.total() for label, spellings in classes.items()}
    others = [label for label, size in sizes.items() if size > 1]
    if not others or statistics.median(sizes[label] for label in others) < BIG_CLASS:
        return []
    notes = []
    for row, label in enumerate(examples.labels):
        if sizes.get(label.strip()) == 1:
            close = difflib.get_close_matches(label, others, n=1)
            hint = f" Is it {shown(close)}?" if close else ""
            notes.append(f"{examples.where(row)}: the only row of class {shown([label])}.{hint}")
    return notes


def class_numbers(
    examples: Examples, classes: Sequence[str], exact: bool = False
) -> NDArray[np.int64]:
    """Each row's class, or an error for a label that is none of them."""
    by_spelling = {label: i for i, label in enumerate(classes)}
    by_key = {class_key(label): i for i, label in enumerate(classes)}
    if exact or len(by_key) < len(classes):  # the classes were kept apart
        by_key = {}
    found = {
        label: by_spelling.get(label, by_key.get(class_key(label), -1))
        for label in set(examples.labels)
    }
    numbers = np.array([found[label] for label in examples.labels], np.int64)
    if (numbers < 0).any():
        first = int(numbers.argmin())
        raise InputError(
            f"{examples.where(first)}: the label {shown([examples.labels[first]])} was not in the "
            f"training data, which has {shown(classes)}"
        )
    return numbers
