"""Pretrained word vectors: GloVe, word2vec or fastText text files, or a torchtext `Vectors`."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnn_torch import files
from rnn_torch.data.reader import is_path
from rnn_torch.errors import InputError

MAX_NUMBERS = 1 << 30
BLOCK = 20_000  # lines parsed at once


class Vectors(NamedTuple):
    words: list[str]
    values: NDArray[np.float32]  # (words, D)


def read_vectors(source: Any) -> Vectors:
    if is_path(source):
        vectors = _from_file(source)
    elif hasattr(source, "itos") and getattr(source, "vectors", None) is not None:
        values = np.asarray(source.vectors, np.float32)
        vectors = Vectors(list(source.itos), values[: len(source.itos)])
    else:
        raise InputError("vectors must be a path or a torchtext Vectors")
    if not np.isfinite(vectors.values).all():
        word = vectors.words[int(np.isfinite(vectors.values).all(axis=1).argmin())]
        raise InputError(f"--vectors: the vector of {word!r} holds NaN or infinity")
    return vectors


def _from_file(path: files.PathLike) -> Vectors:
    words: list[str] = []
    blocks, width = [], 0
    with files.opened(path) as file:
        lines = ((n, line.rstrip().replace(b"\t", b" ")) for n, line in enumerate(file, 1))
        lines = ((n, line) for n, line in lines if line)
        while block := list(itertools.islice(lines, BLOCK)):
            if not width:
                first = block[0][1].removeprefix(b"\xef\xbb\xbf").split()
                header = len(first) == 2 and all(map(bytes.isdigit, first))  # "words dimensions"
                width, block = (int(first[1]), block[1:]) if header else (len(first) - 1, block)
            blocks.append(_parse(block, width, words, str(path)))
            if len(words) * width > MAX_NUMBERS:
                raise InputError(f"{path} is over the limit of {MAX_NUMBERS:,} numbers")
    if not words:
        raise InputError(f"{path} holds no vectors")
    return Vectors(words, np.concatenate(blocks))


def _parse(
    block: list[tuple[int, bytes]], width: int, words: list[str], source: str
) -> NDArray[np.float32]:
    values = np.empty((len(block), width), np.float32)
    for i, (n, line) in enumerate(block):
        word, *numbers = line.rsplit(b" ", width)  # from the right: GloVe has words with spaces
        try:
            if not 0 < width == len(numbers) or _ends_in_number(word):
                raise ValueError
            values[i] = list(map(float, numbers))
            words.append(word.decode("utf-8-sig"))
        except ValueError:
            raise InputError(
                f"{source}, line {n}: expected a UTF-8 word and {width or 'its'} numbers. Vectors "
                "must be in text form, not binary."
            ) from None
    return values


def _ends_in_number(word: bytes) -> bool:
    """Whether the line had more numbers than the others."""
    return b" " in word and word.rsplit(b" ", 1)[1].lstrip(b"-").replace(b".", b"", 1).isdigit()
