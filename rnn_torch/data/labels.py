"""Which spellings of a label are one class, and whether the labels can be learned at all."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.errors import InputError

MAX_CLASSES = 5_000
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d\d?)?", re.IGNORECASE)
_MISSING = {
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "\\n",
    "-",
    "?",
    "#div/0!",
    "#value!",
    "#ref!",
}


def class_key(label: str) -> str:
    """The same for "Positive" and " positive ", and for "1" and "1.0"."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("−", "-").split())
    if is_number(key) and not re.search(r",\d{3}|^\W?\d{16}", key) and _value(key).is_integer():
        return str(int(_value(key)))
    return key.removesuffix(".") or key


def _value(number: str) -> float:
    return float(number.replace(",", "."))


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip()))


def labelled(examples: Examples) -> Examples:
    """The rows that have a label. The others are counted in a note."""
    keys = {label: class_key(label) for label in set(examples.labels)}
    words = {key for key in keys.values() if key and not is_number(key)}
    # Among numbers, NA stands for a missing value. Among words it may be a class.
    among_numbers = words <= _MISSING and any(map(is_number, keys.values()))
    missing = {label for label, key in keys.items() if not key or (among_numbers and key in words)}
    if not missing:
        return examples
    kept = examples.take(i for i, label in enumerate(examples.labels) if label not in missing)
    if not kept:
        raise InputError(f"{examples.source}: no row has a label; see --label-column")
    first = next(i for i, label in enumerate(examples.labels) if label in missing)
    skipped = f"Skipped {counted(len(examples) - len(kept), 'row')} with no label"
    kept.notes = [*examples.notes, f"{skipped}, the first at {examples.where(first)}."]
    return kept


def find_classes(examples: Examples) -> list[str]:
    """Each class in its commonest spelling, numbers by value and words by alphabet."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(label.strip() for label in examples.labels).most_common():
        spellings.setdefault(class_key(label), label)
    rows, classes = len(examples), len(spellings)
    if classes == 1:
        raise InputError(
            f"{examples.source}: every row from {examples.unit} {examples.lines[0]} on has the "
            f"label {shown(spellings.values())}, and training needs at least two classes"
        )
    if classes > MAX_CLASSES or (rows >= 10 and classes > rows * (0.9 if rows < 50 else 0.5)):
        raise InputError(
            f"{examples.source}: {classes:,} different labels in {rows:,} rows, from "
            f"{examples.unit} {examples.lines[0]} on ({shown(spellings.values(), 3)}). That looks "
            f"like an id, not a class (the limit is {MAX_CLASSES:,} classes); see --label-column"
        )
    numeric = all(map(is_number, spellings))
    keys = sorted(spellings, key=_value) if numeric else sorted(spellings)
    return [spellings[key] for key in keys]


def class_numbers(examples: Examples, classes: Sequence[str]) -> NDArray[np.int64]:
    by_key = {class_key(label): i for i, label in enumerate(classes)}
    by_label = {label: by_key.get(class_key(label), -1) for label in set(examples.labels)}
    numbers = np.array([by_label[label] for label in examples.labels], np.int64)
    if (numbers < 0).any():
        first = int(numbers.argmin())
        raise InputError(
            f"{examples.where(first)}: the label {shown([examples.labels[first]])} was not in the "
            f"training data, which has {shown(classes)}"
        )
    return numbers
