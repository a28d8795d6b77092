"""Pretrained word vectors: GloVe, word2vec or fastText text files, or a torchtext `Vectors`."""

import array
import codecs
import itertools
import os
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rnn_torch import files
from rnn_torch.data.examples import counted
from rnn_torch.data.reader import is_path
from rnn_torch.errors import InputError
from rnn_torch.text.tokenizer import normalize

# Such files list the commonest words first. Past this many numbers, only the data's words are read.
KEPT_NUMBERS = 1 << 27
MAX_FILE_BYTES = 64 << 30  # it is read a line at a time
MAX_LINE_BYTES = 1 << 20


class Vectors(NamedTuple):
    words: list[str]  # distinct, and normalised as tokens are
    values: NDArray[np.float32]  # (words, D)

    def take(self, wanted: ArrayLike) -> "Vectors":
        mask = np.asarray(wanted, bool)
        if mask.all():
            return self
        return Vectors(list(itertools.compress(self.words, mask)), self.values[mask])


def read_vectors(source: Any, wanted: Container[str] = ()) -> tuple[Vectors, list[str]]:
    """The vectors, and notes on any that were left out. Of "The" and "the", the first stays."""
    if is_path(source) and not os.path.exists(source):
        raise InputError(
            f"--vectors {source}: no such file or folder. A model on the Hugging Face hub is named "
            "as owner/model, and english is short for one."
        )
    if is_path(source):
        vectors, notes = _from_file(source, wanted)
    elif hasattr(source, "itos") and getattr(source, "vectors", None) is not None:
        rows = {normalize(word): i for i, word in reversed(list(enumerate(source.itos)))}
        values = np.asarray(source.vectors, np.float32)[sorted(rows.values())]
        vectors, notes = Vectors(sorted(rows, key=lambda word: rows[word]), values), []
    else:
        raise InputError("vectors must be a path or a torchtext Vectors")
    finite = np.isfinite(vectors.values).all(axis=1)
    if not finite.all():
        word = vectors.words[int(finite.argmin())]
        raise InputError(f"--vectors: the vector of {word!r} holds NaN or infinity")
    return vectors.take(vectors.values.any(axis=1)), notes


def _lines(file: Any) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
        if line := line.removeprefix(codecs.BOM_UTF8).rstrip().replace(b"\t", b" "):
            yield number, line


def _from_file(path: files.PathLike, wanted: Container[str]) -> tuple[Vectors, list[str]]:
    words: dict[str, None] = {}
    numbers, width, damaged, rare = array.array("f"), 0, 0, 0
    with files.opened(path, MAX_FILE_BYTES) as file:
        for number, line in _lines(file):
            if not width:
                fields = line.split()
                is_header = len(fields) == 2 and all(map(bytes.isdigit, fields))  # words, width
                width = int(fields[1]) if is_header else len(fields) - 1
                if is_header:
                    continue
            # Most lines of a huge file are skipped, so look at the word before splitting the rest.
            if len(numbers) >= KEPT_NUMBERS and _word(line.partition(b" ")[0]) not in wanted:
                rare += 1
                continue
            spelling, vector = _parse(line, width, f"{path}, line {number}")
            word = _word(spelling)
            if "\ufffd" in word:  # word2vec cuts long words in the middle of a character
                damaged += 1
            elif word not in words:
                words[word] = None
                numbers.extend(vector)
    if not words:
        raise InputError(f"{path} holds no vectors")

    notes = []
    if damaged:
        notes.append(f"{path}: skipped {counted(damaged, 'word')} that is not UTF-8.")
    if rare:
        notes.append(f"{path}: left out {counted(rare, 'rare word')} that the data does not have.")
    return Vectors(list(words), np.frombuffer(numbers, np.float32).reshape(-1, width)), notes


def _word(spelling: bytes) -> str:
    return normalize(spelling.decode("utf-8", "replace"))


def _parse(line: bytes, width: int, where: str) -> tuple[bytes, list[float]]:
    word, *numbers = line.rsplit(b" ", width)  # from the right: GloVe has words with spaces
    try:
        if not 0 < width == len(numbers) or _ends_in_number(word):
            raise ValueError
        return word, list(map(float, numbers))
    except ValueError:
        raise InputError(
            f"{where}: expected a word and {width or 'its'} numbers. Vectors must be in text "
            "form, not binary."
        ) from None


def _ends_in_number(word: bytes) -> bool:
    """Whether the line had more numbers than the others."""
    _, space, last = word.rpartition(b" ")
    return bool(space) and last.lstrip(b"-").replace(b".", b"", 1).isdigit()
