"""Compiled kernels on disk, a file each.

Numba's own cache ignores a folder that it cannot write to, such as one that was filled when a
container was built. It also takes 0.3 seconds to open, and watches only one source file.
"""

import contextlib
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir

from rnn_torch.kernels.cpu import internals

_HERE = Path(__file__).parent
_SOURCE = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest(), numba.__version__, sys.version, internals.target()
_DIGEST = hashlib.sha256().digest_size  # bytes at the start of a file, by which damage shows


class NotCompiledError(Exception):
    """A kernel is not in the cache, and its caller has another way than to wait for it."""


class _Patience(threading.local):
    waits = True


_patience = _Patience()
_announced = threading.Event()


def compile_silently() -> None:
    _announced.set()


class WithoutCompiling:
    """A block in which a kernel raises `NotCompiledError` rather than be compiled."""

    def __enter__(self) -> None:
        self.before, _patience.waits = _patience.waits, False

    def __exit__(self, *_: object) -> None:
        _patience.waits = self.before


def _folders() -> Iterator[Path]:
    """Those to read, up to the first that can be written to."""
    asked_for = os.environ.get("NUMBA_CACHE_DIR")
    chosen = [Path(asked_for, "rnn_torch")] if asked_for else []
    for folder in *chosen, _HERE / "__pycache__", Path(user_cache_dir("numba", False), "rnn_torch"):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        yield folder
        if os.path.isdir(folder) and os.access(folder, os.W_OK):
            return


class Cache:
    """Of one function."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def _file_name(self, signature: object) -> str:
        key = hashlib.sha256(f"{signature} {_VERSION}".encode()).hexdigest()
        return f"{self.name}-{key[:24]}.nbc"

    def read(self, signature: object) -> bytes | None:
        """None says that it is to be compiled."""
        for folder in _folders():
            with contextlib.suppress(OSError):
                stored = (folder / self._file_name(signature)).read_bytes()
                if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST]:
                    return stored[_DIGEST:]
        if not _patience.waits:
            raise NotCompiledError
        if not _announced.is_set():
            _announced.set()
            print("Compiling the CPU kernels for this machine, once.", file=sys.stderr)
        return None

    def write(self, signature: object, compiled: bytes) -> None:
        *_, folder = _folders()
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as private:
            whole = Path(private, "kernel")
            whole.write_bytes(hashlib.sha256(compiled).digest() + compiled)
            whole.replace(folder / self._file_name(signature))
