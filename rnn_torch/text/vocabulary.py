"""Numbers the features. Id 0 means none or unknown, and always has scale 0."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rnn_torch.errors import require
from rnn_torch.kernels.cpu import hashing, strings
from rnn_torch.text.tokenizer import Codes, from_codes, to_codes


class Vocabulary:
    """Feature names, a line each, with a hash table from their keys to their ids."""

    def __init__(self, lines: Codes | None = None) -> None:
        self.size = 1
        self._lines = [np.empty(0, np.uint32)]
        self._keys = [np.empty(0, np.int64)]
        self._slots = np.zeros((2, 2), np.int64)
        if lines is not None:
            keys = strings.line_keys(lines)
            if len(self._insert(keys)[1]) != len(keys):
                raise ValueError("a feature is empty or listed twice")
            self._lines = [lines]

    @classmethod
    def of(cls, names: Iterable[str]) -> "Vocabulary":
        return cls(_as_lines(names))

    @classmethod
    def from_text(cls, text: str, size: int) -> "Vocabulary":
        vocabulary = cls(to_codes(text))
        require(text[-1:] in "\n" and vocabulary.size == size, "vocabulary")
        return vocabulary

    def text(self) -> str:
        return from_codes(self.lines())

    def readable_names(self) -> list[str]:
        """As `names`, without the spaces around tokens. A prefix ends in "-"."""
        return [_readable(name) for name in self.names()]

    def _insert(self, keys: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        needed = (self.size + len(keys)) * 3 // 2
        if needed > len(self._slots):
            self._slots = np.zeros((1 << needed.bit_length(), 2), np.int64)
            hashing.insert(self._slots, self.keys(), 0)
        ids, new = hashing.insert(self._slots, keys, self.size - 1)
        self._keys.append(keys[new])
        self.size += len(new)
        return ids, new

    def add(
        self, keys: NDArray[np.int64], codes: Codes, spans: NDArray[np.int32]
    ) -> NDArray[np.int32]:
        """The keys' ids. A new key gets the next id, and its stretch of codes as its name."""
        ids, new = self._insert(keys.ravel())
        self._lines.append(strings.as_lines(codes, spans.reshape(-1, 2)[new]))
        return ids.reshape(keys.shape)

    def find(self, keys: NDArray[np.int64]) -> NDArray[np.int32]:
        return hashing.find(self._slots, keys.ravel()).reshape(keys.shape)

    def ids_of(self, names: Iterable[str]) -> NDArray[np.int32]:
        return self.find(strings.line_keys(_as_lines(names)))

    def keys(self) -> NDArray[np.int64]:
        """The keys of ids 1, 2, …"""
        return np.concatenate(self._keys)

    def lines(self) -> Codes:
        if len(self._lines) > 1:
            self._lines = [np.concatenate(self._lines)]
        return self._lines[0]

    def names(self) -> list[str]:
        """The features in the order of their ids, starting with "" for id 0."""
        return ["", *self.text().split("\n")[:-1]]

    def subset(self, ids: NDArray[np.int64]) -> "Vocabulary":
        """A vocabulary in which ids[i] has become i + 1."""
        ends = np.flatnonzero(np.r_[True, self.lines() == strings.NEWLINE])
        spans = np.stack([ends[ids - 1], ends[ids] - 1], axis=1)
        return Vocabulary(strings.as_lines(self.lines(), spans.astype(np.int32)))


def as_name(token: str) -> str:
    """The name of the feature that is this whole token."""
    return f" {token} "


def _readable(name: str) -> str:
    is_prefix = name.startswith(" ") and not name.endswith(" ")
    return name.strip(" ") + ("-" if is_prefix else "")


def _as_lines(names: Iterable[str]) -> Codes:
    return to_codes("".join([name + "\n" for name in names]))
