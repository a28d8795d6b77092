"""Asks the teacher, and keeps its answers on disk so that an interrupted run need not ask again."""

import contextlib
import hashlib
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from manual.words import Array
from rnn_torch import terminal
from rnn_torch.distillation.teacher import Teacher
from rnn_torch.errors import InputError

TEXTS_AT_ONCE = 2048  # more would need less padding, but lose more to an interruption


def _digest(*parts: str) -> bytes:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).digest()


def ask(
    teacher: Teacher, texts: Sequence[str], path: Path | None, seconds: float, talks: bool
) -> Array:
    """Its answers to the first of the texts: all that it gets through in so many seconds."""
    try:
        with contextlib.closing(sqlite3.connect(path or ":memory:")) as store:
            store.execute("create table if not exists answers (key blob primary key, value blob)")
            return _ask(teacher, texts, store, time.monotonic() + seconds, talks)
    except sqlite3.Error as error:
        raise InputError(f"cannot keep the teacher's answers in {path} ({error})") from None


def _ask(
    teacher: Teacher, texts: Sequence[str], store: sqlite3.Connection, deadline: float, talks: bool
) -> Array:
    def kept(key: bytes) -> bytes | None:
        row = store.execute("select value from answers where key = ?", [key]).fetchone()
        return row and row[0]

    def keep(key: bytes, value: bytes) -> None:
        with store:
            store.execute("insert or replace into answers values (?, ?)", [key, value])

    parts: list[Array] = []
    identity = teacher.identity
    with terminal.progress_bar("the teacher", shown=talks) as advance:
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            some = texts[start : start + TEXTS_AT_ONCE]
            key = _digest(identity, *some)
            value = kept(key)
            if value is None and parts and time.monotonic() > deadline:
                keep(key, value := b"")  # so that a resumed run stops at the same place
            if value == b"":
                break
            if value is None:
                value = teacher.answers(some, lambda done: advance(done / len(texts))).tobytes()
                keep(key, value)
            else:
                advance(len(some) / len(texts))
            parts.append(np.frombuffer(value, np.float32).reshape(len(some), -1))
    return np.concatenate(parts)
