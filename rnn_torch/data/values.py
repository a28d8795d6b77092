"""A table's typed values as text or JSON, and a tally of those that a format changes."""

import base64
import datetime
import decimal
import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Self

from rnn_torch.data.examples import ABSENT, counted, shown

Report = Callable[[str], None]  # is told what happened to one cell


class Numeral(decimal.Decimal):
    """A JSON number that a float would print with other digits, such as 1.10."""

    digits: str

    def __new__(cls, digits: str) -> Self:
        numeral = super().__new__(cls, digits)
        numeral.digits = digits
        return numeral

    def __str__(self) -> str:
        return self.digits

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.digits,)


def json_number(digits: str) -> float | Numeral:
    number = float(digits)
    return number if repr(number) == digits else Numeral(digits)


def fits_a_float(number: int | decimal.Decimal) -> bool:
    """Whether the float nearest to it prints as the same number."""
    return decimal.Decimal(repr(float(decimal.Decimal(number)))) == number


class Changes:
    """What happened to the cells that could not be written as they were."""

    def __init__(self) -> None:
        self.cells: dict[str, Counter[str]] = {}  # for each kind of change, by column
        self.others: list[str] = []

    def in_column(self, name: str) -> Report:
        def report(what: str) -> None:
            self.cells.setdefault(what, Counter())[name] += 1

        return report

    def notes(self) -> list[str]:
        of_cells = [
            f"{counted(columns.total(), 'cell')} {what} (in {shown(columns)})."
            for what, columns in self.cells.items()
        ]
        return [*dict.fromkeys(self.others), *of_cells]


def listed(column: Any) -> Sequence[Any]:
    """The values of a list or a polars series. Python has no float32 and no nanoseconds."""
    if not hasattr(column, "dtype"):
        return column
    import polars

    if column.dtype == polars.Float32:
        return column.cast(polars.String).cast(polars.Float64).to_list()
    values = column.to_list()
    if column.dtype == polars.Time or getattr(column.dtype, "time_unit", None) == "ns":
        finer = (column.to_physical() % 1000 != 0).arg_true()
        for i, text in zip(finer, column.gather(finer).dt.to_string(), strict=True):
            values[i] = text
    return values


def as_text(value: object, report: Report) -> str:
    if value is None or value is ABSENT:
        return ""
    if isinstance(value, list | dict):
        return as_json(value, report)
    if isinstance(value, bytes):
        report("of bytes became base64 text")
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.timedelta):
        return _as_hours(value)
    return str(value)


def _as_hours(duration: datetime.timedelta) -> str:
    """As a sheet shows it: 30:00:00, where Python prints "1 day, 6:00:00"."""
    hours, rest = divmod(abs(duration), datetime.timedelta(hours=1))
    sign = "-" if duration < datetime.timedelta(0) else ""
    return f"{sign}{hours}{str(rest).removeprefix('0')}"


_PLAIN_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def plain_json(value: object) -> str | None:
    """None if it holds anything that Python's json cannot write."""
    try:
        return _PLAIN_JSON.encode(value)
    except (TypeError, ValueError):
        return None


def as_json(value: object, report: Report) -> str:
    if (plain := plain_json(value)) is not None:
        return plain
    if isinstance(value, dict):
        pairs = (f"{plain_json(key)}: {as_json(item, report)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_json(item, report) for item in value)}]"
    if isinstance(value, decimal.Decimal):
        return str(value)
    if isinstance(value, float):
        report("held NaN or infinity, which JSON lacks, and became null or text")
        return "null" if math.isnan(value) else f'"{value}"'
    return _PLAIN_JSON.encode(as_text(value, report))
