"""The one reader behind train, eval and predict. It tells the format from the content."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rnn_torch import files
from rnn_torch.data import conll, foreign, label_sets, layout, plausible, records, tables, workbook
from rnn_torch.data.examples import Examples, PieceSize, Request, Table, shown
from rnn_torch.data.labels import labelled
from rnn_torch.data.tags import Word, holds_tags, in_bio, spelling_of
from rnn_torch.errors import InputError

_FASTTEXT = re.compile(r"(?<![,;|\"])__label__((?:(?!__label__)\S)+)")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[\s*"')
_PARQUET, _ARCHIVES = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how such files begin
HEAD = 1000  # bytes that tell a file's kind
PIECE_BYTES, MOST_ROWS = 4 << 20, 50_000  # of one piece of a file to predict


def read(data: object, request: Request) -> Examples:
    """Examples from a path, a data frame or pairs.

    Unlabelled, they are the rows of any format, or else the lines of a file, blank ones too.
    """
    (examples,) = _read(data, request)
    if not request.labelled:
        return _to_predict(examples)
    if not examples.tagged:
        examples = labelled(label_sets.read(examples, request), request.keeps_unlabelled)
    plausible.check(examples, request.exact_labels)
    return examples


def pieces(path: str, request: Request) -> Iterator[Examples]:
    """Texts to predict. Those of a large table come some thousands at a time."""
    is_for_excel = request.how.encoding.lower() not in ("utf-8", "utf8")
    if os.path.isfile(path):  # and not a pipe, which can be read only once
        request = request._replace(piece=PieceSize(MOST_ROWS, PIECE_BYTES))
        with files.opened(path) as file:
            is_for_excel |= file.read(HEAD).startswith((codecs.BOM_UTF8, *_ARCHIVES))
    for examples in map(_to_predict, _read(path, request)):
        assert examples.table is not None
        examples.table = examples.table._replace(has_bom=is_for_excel)
        yield examples


def _to_predict(examples: Examples) -> Examples:
    if examples.tagged:
        examples.texts = [" ".join(words) for words in examples.texts]
    examples.table = examples.table or Table(["text"], [examples.texts])
    return examples


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and hasattr(data, "shape")


def _read(data: Any, request: Request) -> Iterable[Examples]:
    if isinstance(data, Examples):
        return [data]
    if is_frame(data):
        return [records.from_frame(data, "the data frame", request)]
    if not is_path(data):
        return [_pairs(data, request)]
    source, encoding = os.fspath(data), request.how.encoding
    if os.path.isdir(source):
        return [_folder(Path(source), encoding)]
    with files.opened(source) as file:
        start = file.peek(HEAD)[:HEAD]
        foreign.refuse_binary(start, source)
        if start.startswith(_ARCHIVES):
            return workbook.read(file.read(), source, request)
        if start.startswith(_PARQUET) and b"\0" in start:
            if request.piece and not hasattr(file, "fileobj"):  # which gzip has
                return records.from_parquet(source, source, request)
            return records.from_parquet(file.read(), source, request)
        lines = files.lines_of(file, encoding, source)
        head = request.evidence(lines, len)
        has_more = next(lines, None) is not None

    beginning = "".join(head[:5])[:HEAD]
    if beginning.count("\0") > len(beginning) // 4:
        raise InputError(f"{source} is not text, or is UTF-16; then give --encoding utf-16-le")
    if has_more:
        return _large_text_file(files.Lines(source, encoding), head, request)
    if not head:  # which still gives one piece
        request = request._replace(piece=None)
    elif "\r" in head[0].strip() and not head[-1].endswith("\n"):  # an old Mac's lines
        head = [line + "\n" for line in "".join(head).removesuffix("\r").split("\r")]
    return _text_file(head, head, source, request)


def _large_text_file(lines: files.Lines, head: list[str], request: Request) -> Iterator[Examples]:
    for examples in _text_file(lines, head, lines.path, request):
        examples.share_read = lines.share_read()
        yield examples


def _text_file(
    lines: Iterable[str], head: list[str], source: str, request: Request
) -> Iterable[Examples]:
    how, suffix = request.how, Path(source.lower().removesuffix(".gz")).suffix
    first = next((line.strip() for line in head if line.strip()), "")
    if not first and request.labelled:
        raise InputError(f"{source} is empty")
    if request.labelled:
        foreign.refuse_text("".join(head[:20])[:HEAD], suffix, source)
    if first and how.delimiter is None:
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match("".join(head[:20])):
            return records.from_json(lines, head, source, request)
        if not (how.header or layout.is_header(first, request)):
            must_be_conll = request.tagged and suffix != ".csv"  # its reader says what is missing
            if conll.is_conll(head, source) or must_be_conll:
                return [conll.read_conll(list(lines), source, how)]
        if _FASTTEXT.search(first) and not re.match(r"__label__[^\s,;]+[,;]\S", first):
            return _fasttext(lines, source, request)
    asked = how.delimiter or how.text_column or how.header or suffix in (".csv", ".tsv")
    if first and (request.labelled or asked or layout.is_table(head, request)):
        return tables.read_table(lines, head, source, request)
    return _plain_lines(lines, source, request)


def _plain_lines(lines: Iterable[str], source: str, request: Request) -> Iterator[Examples]:
    first = 1
    for piece in request.pieces(lines, len):
        texts = [line.rstrip("\r\n") for line in piece]
        numbers, note = range(first, first + len(texts)), f"{source}: one text a line."
        yield Examples(source, texts, [""] * len(texts), numbers, [note])
        first += len(texts)


def _fasttext(lines: Iterable[str], source: str, request: Request) -> Iterator[Examples]:
    for piece in request.pieces(enumerate(lines, 1), lambda pair: len(pair[1])):
        texts, labels, numbers = [], [], []
        for n, line in piece:
            parts = _FASTTEXT.split(line)  # stretches of text, with a label between each two
            if line.strip() or not request.labelled:
                texts.append("".join(parts[::2]).strip())
                labels.append(label_sets.as_read(parts[1::2]) or "")
                numbers.append(n)
        examples = Examples(source, texts, labels, numbers)
        if not request.labelled:
            cells = [" ".join(x) if isinstance(x, tuple) else x for x in labels]
            examples.table = Table(["label", "text"], [cells, texts])
        yield examples


def _visible(paths: Iterable[Path], root: Path) -> list[Path]:
    """Less what operating systems and editors leave behind."""
    litter = (".", "__MACOSX", "Thumbs.db", "desktop.ini")
    return sorted(
        p for p in paths if not any(n.startswith(litter) for n in p.relative_to(root).parts)
    )


def _folder(root: Path, encoding: str) -> Examples:
    foreign.refuse_folder(root)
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


def _pairs(data: object, request: Request) -> Examples:
    """(label, text) pairs. A list of labels has several or, beside a list of tokens, their tags."""
    source = "the data"
    if not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
        raise InputError("data must be a path, a data set's name, a frame or (label, text) pairs")
    items = list(data)
    if not items:
        raise InputError("the data is empty")
    numbers = list(range(1, len(items) + 1))
    if isinstance(items[0], Mapping) or records.is_spacys(items[0]):
        return records.from_objects(items, numbers, source, request, unit="item")
    if not request.labelled and all(isinstance(item, str) for item in items):
        return Examples(source, items, [""] * len(items), numbers, unit="item")
    examples = Examples(source, [], [], numbers, unit="item")
    sentences: list[list[Word]] = []
    for i, item in enumerate(items):
        if not (isinstance(item, tuple | list) and len(item) == 2):
            raise InputError(f"{examples.where(i)}: expected (label, text), not {shown([item])}")
        label, text = item
        examples.tagged |= i == 0 and isinstance(label, list | tuple) and not isinstance(text, str)
        words = isinstance(text, list | tuple) and all(isinstance(word, str) for word in text)
        if examples.tagged:
            valid = words and isinstance(label, list | tuple) and len(label) == len(text)
            if not (valid and all(isinstance(tag, str) for tag in label)):
                raise InputError(f"{examples.where(i)}: expected (tags, words), a BIO tag a word")
            examples.texts.append(list(text))
            sentences.append([Word(*pair, i + 1) for pair in zip(text, label, strict=True)])
        elif words or isinstance(text, str):
            examples.texts.append(" ".join(text) if words else text)
            examples.labels.append(records.label_of(label))
        else:
            raise InputError(f"{examples.where(i)}: in (label, text), {text!r:.40} is not a text")
    if examples.tagged:
        examples.labels = in_bio(sentences, f"{source}, item")
        every_tag = [word.tag for sentence in sentences for word in sentence]
        if not (holds_tags(every_tag) or spelling_of(every_tag)):
            raise InputError(f"{examples.where(0)}: expected (tags, words), a BIO tag a word")
    return records.flat(examples)
