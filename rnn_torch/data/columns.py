"""What a column is called and what it holds: the evidence for a table's layout."""

import dataclasses
import re
from collections.abc import Sequence

from rnn_torch.data.examples import Request
from rnn_torch.data.labels import class_key, is_number

SAMPLE = 200  # rows that the evidence is taken from

# A name of the first tier beats those of the second, and those like "review_text".
USUAL_NAMES = {
    "text": (
        "text texts review reviews sentence document tweet comment message content body phrase "
        "utterance 텍스트 리뷰 문장 내용",
        "title headline description summary question query post feedback sms input",
    ),
    "label": (
        "label labels class sentiment category target polarity emotion intent 레이블 라벨 감정",
        "topic tag rating score stars type y",
    ),
}
WORD_COLUMNS = "word", "words", "token", "tokens", "form"
_DATE_WORD = re.compile(
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"([a-z]*(day|uary|ber)|ch|il|e|y|ust|t)?\b|\b([ap]m|utc|gmt|at)\b",
    re.IGNORECASE,
)


def _is_prose(cell: str) -> bool:
    """Several words or a script without spaces, and not a date or a code."""
    digits = sum(map(str.isdigit, cell))
    letters = sum(map(str.isalpha, _DATE_WORD.sub("", cell) if digits else cell))
    return (" " in cell or not cell.isascii()) and letters > digits


def holds_texts(column: Sequence[str]) -> bool:
    sample = [cell.strip()[:SAMPLE] for cell in column[:SAMPLE] if cell.strip()]
    return 2 * sum(map(_is_prose, sample)) > len(sample)


def repeats(column: Sequence[str]) -> bool:
    """As labels do."""
    return 2 * len(set(column)) <= len(column)


def pattern(cell: str) -> str:
    """The same for two spellings of a label, and for two numbers, dates or ids."""
    return "0" if is_number(cell) else re.sub(r"\d+", "0", class_key(cell))


def by_content(role: str, columns: Sequence[Sequence[str]], free: list[int]) -> list[int]:
    if role == "label":
        if len(free) <= 1:
            return free
        return [i for i in free if repeats(columns[i]) and len(set(columns[i])) > 1]
    variety = {i: len(set(columns[i])) for i in free}
    texts = [i for i in free if holds_texts(columns[i])]
    if not texts and len(columns) <= len(USUAL_NAMES):  # such as surnames and their languages
        texts = [i for i in free if all(cell[:1].isalpha() for cell in columns[i][:SAMPLE] if cell)]
        texts = [i for i in texts if not re.search(r"[\d@/]", "".join(columns[i][:SAMPLE]))]
    return [i for i in texts if 2 * variety[i] > max(variety[j] for j in texts)]


def plain(name: str) -> str:
    return " ".join(re.sub(r"[_\-\s]", " ", name).casefold().split())


def called(names: Sequence[str], wanted: str) -> list[int]:
    exact = [i for i, name in enumerate(names) if name == wanted]
    return exact or [i for i, name in enumerate(names) if plain(name) == plain(wanted)]


def one_text_each(request: Request) -> list[Request]:
    """A request for each column of texts, where several are to be joined.

    Of several columns of labels, each has just the first.
    """
    how, before = request.how, request.trained_on
    if isinstance(how.label_column, tuple):
        how = dataclasses.replace(how, label_column=how.label_column[0])
    if before and isinstance(before.label, tuple):
        before = before._replace(label=before.label[0])
    request = request._replace(how=how, trained_on=before)
    if isinstance(how.text_column, tuple):
        return [
            request._replace(how=dataclasses.replace(how, text_column=name))
            for name in how.text_column
        ]
    if how.text_column is None and before and not isinstance(before.text, str):
        return [request._replace(trained_on=before._replace(text=name)) for name in before.text]
    return [request]


def named(names: Sequence[str], role: str, request: Request, loosely: bool = True) -> list[int]:
    """The columns with the name asked for, or else the one trained on, or else a usual one."""
    request = one_text_each(request)[0]
    asked, before = getattr(request.how, f"{role}_column"), request.trained_on
    if asked is not None and (called(names, asked) or not asked.isdecimal()):
        return called(names, asked)
    if before and not before.unnamed and (found := called(names, getattr(before, role))):
        return found
    first, second = (tier.split() for tier in USUAL_NAMES[role])
    plain_names = [plain(name) for name in names]
    if found := [i for i, name in enumerate(plain_names) if name in first]:
        return found
    # On its own, "great review" is more likely a text than a column's name.
    compound = re.compile(rf"\w+[_{' ' if loosely else ''}]({'|'.join(first)})", re.IGNORECASE)
    return [
        i
        for i, name in enumerate(names)
        if plain_names[i] in second or compound.fullmatch(name.strip())
    ]


def roles_named(cells: Sequence[str], request: Request, loosely: bool) -> int:
    return sum(bool(named(cells, role, request, loosely)) for role in USUAL_NAMES)
