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
        lines = np.empty(0, np.uint32) if lines is None else lines
        keys = strings.line_keys(lines)
        if not np.diff(np.sort(np.append(keys, 0))).all():
            raise ValueError("a feature is empty or listed twice")
        self.size = len(keys) + 1
        self._lines, self._keys = [lines], [keys]
        self._slots = hashing.table_of(keys, _slots_for(self.size))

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

    def add(
        self, keys: NDArray[np.int64], codes: Codes, spans: NDArray[np.int32]
    ) -> NDArray[np.int32]:
        """The keys' ids. A new key gets the next id, and its stretch of codes as its name."""
        if (needed := _slots_for(self.size + keys.size)) > len(self._slots):
            self._slots = np.zeros((needed, 2), np.int64)
            hashing.insert(self._slots, self.keys(), 0)
        ids, new = hashing.insert(self._slots, keys.ravel(), self.size - 1)
        self._keys.append(keys.ravel()[new])
        self.size += len(new)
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


def _slots_for(keys: int) -> int:
    return 1 << (keys * 3 // 2).bit_length()


def as_name(token: str) -> str:
    """The name of the feature that is this whole token."""
    return f" {token} "


def _readable(name: str) -> str:
    is_prefix = name.startswith(" ") and not name.endswith(" ")
    return name.strip(" ") + ("-" if is_prefix else "")


def _as_lines(names: Iterable[str]) -> Codes:
    return to_codes("".join([name + "\n" for name in names]))
