"""The error for a mistake that the user can mend."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Bad data, options or files. The message names the cause; the CLI shows no traceback."""


class DivergedError(InputError):
    """The loss is no longer finite, and the same settings would get there again."""


class LibraryError(InputError):
    """A library that comes with one of our extras is missing, or failed. No file is at fault."""


def require(holds: object, what: str) -> None:
    """For the parts of a model file. `load` adds the file's name."""
    if not holds:
        raise ValueError(f"bad {what}")


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the import of a library that comes with an extra."""
    try:
        yield
    except ImportError as error:
        raise LibraryError(
            f'this needs {error.name}; in the rnn-torch folder, run: pip install ".[{extra}]"'
        ) from None
