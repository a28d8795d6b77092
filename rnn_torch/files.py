"""Reading a user's file whole, and writing ours so that no reader ever sees half of one."""

import contextlib
import glob
import gzip
import io
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rnn_torch.errors import InputError

PathLike = str | os.PathLike[str]
MAX_FILE_BYTES = 4 << 30
BEST_RATIO = 1032  # that gzip can reach
COUNTED_AT_ONCE, READ_AHEAD = (
    1 << 20,
    1 << 17,
)  # bytes; gzip reads up to the second before it needs to


@contextlib.contextmanager
def opened(path: PathLike, limit: int | None = None) -> Iterator[Any]:
    """The file's bytes, unzipped if it is gzip."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > (limit := limit or MAX_FILE_BYTES):
                raise InputError(f"{path} is over the limit of {limit >> 30} GiB")
            is_zipped = file.peek(2)[:2] == b"\x1f\x8b"
            if is_zipped and file.seekable() and _unzips_past(path, limit):
                raise InputError(f"{path} is over the limit of {limit >> 30} GiB, unzipped")
            yield gzip.GzipFile(fileobj=file) if is_zipped else file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {_reason(error)}") from None


def _unzips_past(path: PathLike, limit: int) -> bool:
    """gzip records a size only modulo 4 GiB, so this counts, while the file is on course for it."""
    size, unzipped = os.path.getsize(path), 0
    if size * BEST_RATIO <= limit:
        return False
    with open(path, "rb") as stored, gzip.GzipFile(fileobj=stored) as file:
        while unzipped <= limit:
            block = file.read(COUNTED_AT_ONCE)
            unzipped += len(block)
            share_read = max(stored.tell() - READ_AHEAD, 1) / size
            if not block or unzipped < share_read * limit / 2:
                return False
    return True


def lines_of(file: Any, encoding: str, source: str) -> Iterator[str]:
    """The lines, each with its ending, less any byte-order mark. U+0085 and U+2028 end none."""
    size = count = 0
    try:
        text = io.TextIOWrapper(file, encoding, newline="\n")
        while line := text.readline(MAX_FILE_BYTES // 16):
            size += len(line)
            if size > MAX_FILE_BYTES or len(line) == MAX_FILE_BYTES // 16:
                raise _too_large(source)
            yield line if count else line.removeprefix("\ufeff")
            count += 1
    except UnicodeError as error:
        raise undecodable(error, encoding, source, count + 1) from None


class Lines:
    """A large file's lines. They are read again each time, so that they take no memory."""

    def __init__(self, path: str, encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self.share_read: Callable[[], float] = lambda: 0

    def __iter__(self) -> Iterator[str]:
        size = os.path.getsize(self.path)
        with opened(self.path) as file:
            stored = getattr(file, "fileobj", file)  # under gzip
            self.share_read = lambda: 1 if stored.closed else stored.tell() / size
            yield from lines_of(file, self.encoding, self.path)


def read_text(path: PathLike, encoding: str = "utf-8") -> str:
    with opened(path) as file:
        return "".join(lines_of(file, encoding, str(path)))


def _too_large(path: PathLike) -> InputError:
    return InputError(f"{path} is over the limit of 4 GiB a file or 256 MiB a line")


def undecodable(error: UnicodeError, encoding: str, source: str, line: int = 1) -> InputError:
    if isinstance(error, UnicodeDecodeError):
        line += error.object.count(b"\n", 0, error.start)
    return InputError(
        f"{source}, line {line}: not {encoding.upper()} text. Name its encoding with --encoding "
        "(such as cp1252, cp949 or utf-16)."
    )


@contextlib.contextmanager
def _folder_beside(target: Path) -> Iterator[Path]:
    """On Windows, tempfile takes a refusal for a clash of names, and tries billions more."""
    folder = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to. It replaces `path` when the block has ended well."""
    target = Path(path).resolve()
    try:
        # A folder, because safetensors puts a temporary file of its own beside the path it gets.
        with _folder_beside(target) as folder:
            temporary = Path(folder, target.name)
            temporary.touch()
            mode = (target if target.exists() else temporary).stat().st_mode
            yield temporary
            temporary.chmod(mode)
            os.replace(temporary, target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {_reason(error)}") from None


def remove_leftovers(path: Path) -> None:
    """What `atomic` was writing when its process was killed."""
    for folder in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        shutil.rmtree(folder, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, "utf-8", errors="replace")


def check_writable(path: PathLike, flag: str, inputs: list[PathLike]) -> None:
    """Refuse a place that cannot or must not be written, before any work goes into the file."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{flag} {path} is a folder or a device; give a file name")
    for source in inputs:
        if target == Path(source).resolve() or _same_file(target, source):
            raise InputError(f"{flag} {path} would overwrite {source}, which this command uses")
        if target.exists() and Path(source).resolve() in target.parent.parents:
            raise InputError(f"{flag} {path} would overwrite a text in {source}")
    try:
        with _folder_beside(target):
            pass
    except OSError as error:
        raise InputError(f"cannot write {flag} {path}: {_reason(error)}") from None


def _same_file(a: PathLike, b: PathLike) -> bool:
    return os.path.exists(a) and os.path.exists(b) and os.path.samefile(a, b)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
