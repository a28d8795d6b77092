"""The one reader behind train, eval and predict. It tells the format from the content."""

import contextlib
import io
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rnn_torch import files
from rnn_torch.data import annotations, conll, tables
from rnn_torch.data.examples import Examples, Request, shown
from rnn_torch.data.labels import labelled
from rnn_torch.data.tags import TAG, as_bio
from rnn_torch.errors import InputError

_NESTED, _ABSENT = "\0nested", "\0absent"  # stand for a list and a missing field in a column
_FASTTEXT = re.compile(r"(?<![,;|\"])__label__((?:(?!__label__)\S)+)")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[\s*"')
# An array of records, or spaCy's examples as annotation tools wrap them. Else a record a line.
_ONE_JSON_VALUE = re.compile(
    r'\s*(\[(?!\s*")|\{\s*"classes"\s*:\s*\[[^]]*\]\s*,\s*"annotations"\s*:\s*\[)'
)
_PARQUET, _ARCHIVES = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how such files begin
HEAD = 1000  # bytes that tell a file's kind
MAX_FIELDS = 1000


def read(data: Any, request: Request) -> Examples:
    """Examples from a path, a data frame or pairs.

    Unlabelled, they are the rows of any format, or else the lines of a file, blank ones too.
    """
    examples = _read(data, request)
    if request.labelled:
        return examples if examples.tagged else labelled(examples)
    if examples.tagged:
        examples.texts = [" ".join(words) for words in examples.texts]
    return examples


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "shape")


def _read(data: Any, request: Request) -> Examples:
    if isinstance(data, Examples):
        return data
    if is_frame(data):
        return _frame(data, "the data frame", request)
    if not is_path(data):
        return _pairs(data, request)
    source = os.fspath(data)
    if os.path.isdir(source):
        return _folder(Path(source), request.how.encoding)
    with files.opened(source) as file:
        head = file.peek(HEAD)[:HEAD]
        if head.startswith(_PARQUET) and b"\0" in head:
            return _parquet(file.read(), source, request)
        if head.startswith(_ARCHIVES):
            raise InputError(
                f"{source} is a workbook or a zip archive; save it as CSV, or unpack it"
            )
        lines = files.read_lines(file, request.how.encoding, source)
    start = "".join(lines[:5])[:HEAD]
    if start.count("\0") > len(start) // 4:
        raise InputError(f"{source} is not text, or is UTF-16; then give --encoding utf-16-le")
    if lines and "\r" in lines[0].strip() and not lines[-1].endswith("\n"):  # an old Mac's lines
        lines = [line + "\n" for line in "".join(lines).removesuffix("\r").split("\r")]
    return _text_file(lines, source, request)


def _text_file(lines: list[str], source: str, request: Request) -> Examples:
    how, suffix = request.how, Path(source.lower().removesuffix(".gz")).suffix
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first and request.labelled:
        raise InputError(f"{source} is empty")
    if first and how.delimiter is None:
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match("".join(lines[:20])):
            return _records(*_json(lines, source, request.labelled), source, request)
        if not (how.header or tables.names_words(first)) and conll.is_conll(lines, source):
            return conll.read_conll(lines, source, how)
        if request.tagged and suffix != ".csv" and not tables.names_words(first):
            return conll.read_conll(lines, source, how)  # which says what is missing
        if _FASTTEXT.search(first) and not re.match(r"__label__[^\s,;]+[,;]\S", first):
            return _fasttext(lines, source, request.labelled)
    asked = how.delimiter or how.text_column or how.header or suffix in (".csv", ".tsv")
    if first and (request.labelled or asked or tables.is_table(lines, request)):
        return tables.read_table(lines, source, request)
    texts = [line.rstrip("\r\n") for line in lines]
    note = f"{source}: one text a line."
    return Examples(source, texts, [""] * len(texts), range(1, len(texts) + 1), [note])


def _cell(value: Any) -> str:
    """A typed value as a file would hold it. None and NaN are empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return _NESTED
    if annotations.is_list(value):
        if len(value) == 1 and np.isscalar(value[0]):  # labelling tools list even a single label
            return _cell(value[0])
        return _NESTED if len(value) else ""
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, bytes):
        return "".join(files.read_lines(io.BytesIO(value), "utf-8", "a value in the data"))
    if getattr(value, "ndim", None) == 0:  # NumPy's or torch's scalar
        value = value.item()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _parquet(content: bytes, source: str, request: Request) -> Examples:
    import polars

    try:
        frame = polars.read_parquet(io.BytesIO(content))
        metadata = polars.read_parquet_metadata(io.BytesIO(content))
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source} is not a whole Parquet file: {error}") from None
    return _frame(frame, source, request, _tag_names(metadata.get("huggingface", "{}")))


def _tag_names(description: str) -> dict[str, list[str]]:
    """What the numbers in each list column stand for, as Hugging Face's datasets write it down."""
    names = {}
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, IndexError):
        for column, feature in json.loads(description)["info"]["features"].items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", {})
            names[column] = list(map(str, item["names"])) if "names" in item else []
    return names


def _frame(
    frame: Any, source: str, request: Request, tag_names: Mapping[str, Sequence[str]] = {}
) -> Examples:
    names = list(frame.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError(f"{source} has two columns of one name: {shown(names)}")
    columns = {str(name): frame[name].to_list() for name in names}
    rows = range(1, len(frame) + 1)
    return _typed(annotations.Records(source, columns, rows, "row", tag_names), request)


def _typed(records: annotations.Records, request: Request) -> Examples:
    """From columns whose values may be lists and numbers too."""
    examples = annotations.read(records, request)
    if examples is None:
        names, cells = (
            list(records.columns),
            [list(map(_cell, c)) for c in records.columns.values()],
        )
        examples = tables.from_columns(names, cells, records.lines, records.source, request)
    examples.unit = records.unit
    return _flat(examples)


def _flat(examples: Examples) -> Examples:
    for column, problem in (
        (examples.labels, "several labels"),
        (examples.texts, "a list of words for a text"),
    ):
        if _NESTED in column:
            where = examples.where(column.index(_NESTED))
            raise InputError(f"{where}: {problem}; each row must have one text and one label")
    return examples


def _json(lines: list[str], source: str, labelled: bool) -> tuple[list[Any], list[int]]:
    """The objects of one JSON array or of JSON Lines, and their places or line numbers."""

    def parsed(text: str, line: int) -> Any:
        try:
            return json.loads(text.rstrip(), strict=False)
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            reason = getattr(error, "msg", error)
            raise InputError(f"{source}, line {line}: not valid JSON Lines ({reason})") from None

    filled = [n for n, line in enumerate(lines, 1) if line.strip()]
    whole = "".join(lines)
    if _ONE_JSON_VALUE.match(whole):
        records = parsed(whole, 1)
        records = (
            list(filter(None, records["annotations"])) if isinstance(records, dict) else records
        )
        return records, list(range(1, len(records) + 1))
    by_line = {n: parsed(lines[n - 1], n) for n in filled}
    if labelled:
        return list(by_line.values()), filled
    numbers = list(range(1, len(lines) + 1))
    return [by_line.get(n, _BlankLine()) for n in numbers], numbers


class _BlankLine(dict[str, str]):
    """It keeps its place among the texts to predict, with every field empty."""

    def get(self, key: str, default: Any = None) -> str:
        return ""


def _is_spacys(record: Any) -> bool:
    """(text, {"entities": […]})"""
    is_pair = isinstance(record, list | tuple) and len(record) == 2
    return is_pair and isinstance(record[1], Mapping) and "entities" in record[1]


def _records(records: list[Any], lines: list[int], source: str, request: Request) -> Examples:
    records = [{"text": each[0], **each[1]} if _is_spacys(each) else each for each in records]
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, Mapping):
            raise InputError(f"{source}, line {line}: expected an object with a text and a label")
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) > MAX_FIELDS:
        raise InputError(
            f"{source} has {len(names):,} different fields; the limit is {MAX_FIELDS:,}"
        )
    columns = {str(name): [record.get(name, _ABSENT) for record in records] for name in names}
    examples = _typed(annotations.Records(source, columns, lines), request)
    if _ABSENT in examples.texts:
        where = examples.where(examples.texts.index(_ABSENT))
        raise InputError(f"{where}: this object lacks the text field that the others have")
    examples.labels = ["" if label == _ABSENT else label for label in examples.labels]
    return examples


def _fasttext(lines: list[str], source: str, labelled: bool) -> Examples:
    texts, labels, numbers = [], [], []
    for n, line in enumerate(lines, 1):
        before, *rest = _FASTTEXT.split(line)
        if len(rest) > 2:
            raise InputError(f"{source}, line {n}: several labels; each text must have one")
        if line.strip() or not labelled:
            label, after = rest or ("", "")
            texts.append((before + after).strip())
            labels.append(label)
            numbers.append(n)
    return Examples(source, texts, labels, numbers)


def _visible(paths: Iterable[Path], root: Path) -> list[Path]:
    """Less what operating systems and editors leave behind."""
    litter = (".", "__MACOSX", "Thumbs.db", "desktop.ini")
    return sorted(
        p for p in paths if not any(n.startswith(litter) for n in p.relative_to(root).parts)
    )


def _folder(root: Path, encoding: str) -> Examples:
    texts, labels = [], []
    folders = [path for path in _visible(root.iterdir(), root) if path.is_dir()]
    if {"train", "test"} <= {folder.name.lower() for folder in folders}:
        raise InputError(f"{root} holds splits, not classes; give {root / 'train'} and --test")
    notes = []
    for folder in folders:
        if folder.name == "unsup":  # IMDB's folder of reviews without labels
            notes.append(f"Skipped {folder}, which holds texts with no label.")
            continue
        for path in filter(Path.is_file, _visible(folder.rglob("*"), folder)):
            texts.append(files.read_text(path, encoding))
            labels.append(folder.name)
    if not texts:
        raise InputError(f"{root} needs one sub-folder a class, each with one file a text")
    return Examples(str(root), texts, labels, range(1, len(texts) + 1), notes, unit="file")


def _pairs(data: Any, request: Request) -> Examples:
    """(label, text) pairs. The text may be a list of tokens, and then the label a list of tags."""
    source = "the data"
    if not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
        raise InputError("data must be a path, a data set's name, a frame or (label, text) pairs")
    items = list(data)
    if not items:
        raise InputError("the data is empty")
    numbers = list(range(1, len(items) + 1))
    if isinstance(items[0], Mapping) or _is_spacys(items[0]):
        return _records(items, numbers, source, request)
    examples = Examples(source, [], [], numbers, unit="item")
    for i, item in enumerate(items):
        if not (isinstance(item, tuple | list) and len(item) == 2):
            raise InputError(f"{examples.where(i)}: expected (label, text), not {shown([item])}")
        label, text = item
        examples.tagged |= i == 0 and isinstance(label, list | tuple)
        words = isinstance(text, list | tuple) and all(isinstance(word, str) for word in text)
        if examples.tagged:
            valid = words and isinstance(label, list | tuple) and len(label) == len(text)
            if not (valid and all(TAG.fullmatch(str(tag)) for tag in label)):
                raise InputError(f"{examples.where(i)}: expected (tags, words), a BIO tag a word")
            examples.texts.append(list(text))
            examples.labels.append(as_bio(label))
        elif words or isinstance(text, str):
            examples.texts.append(" ".join(text) if words else text)
            examples.labels.append(_cell(label))
        else:
            raise InputError(f"{examples.where(i)}: in (label, text), {text!r:.40} is not a text")
    return _flat(examples)
