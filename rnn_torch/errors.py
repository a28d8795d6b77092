"""The error for a mistake that the user can mend."""


class InputError(ValueError):
    """Bad data, options or files. The message names the cause; the CLI shows no traceback."""


class DivergedError(InputError):
    """The loss is no longer finite, and the same settings would get there again."""


def require(holds: object, what: str) -> None:
    """For the parts of a model file. `load` adds the file's name."""
    if not holds:
        raise ValueError(f"bad {what}")
