"""Gives a command one flag for each field of an options class."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from rnn_torch.options import flag

Command = Callable[..., None]


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind, allowed = field.metadata["kind"], field.metadata["allowed"]
    metavar = "|".join(allowed) if kind is str and allowed else "SOURCE" if kind is object else None
    if field.metadata["many"]:
        kind = list[str]
    elif kind is object:
        kind = str
    name = flag(field.name)
    if kind is bool and field.default is None:  # it can be said either way
        name += f"/{flag(f'no_{field.name}')}"
    option = typer.Option(name, help=field.metadata["help"], metavar=metavar)
    annotation = Annotated[kind | None if field.default is None else kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
    )


def flags_of(options: type) -> Callable[[Command], Command]:
    """The flags take the place of the command's `**keywords`. One that is repeated is a list."""
    fields = dataclasses.fields(options)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**keywords: Any) -> None:
            for name in (field.name for field in fields if field.metadata["many"]):
                values = keywords[name] or [None]
                keywords[name] = values[0] if len(values) == 1 else list(values)
            command(**keywords)

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *map(_parameter, fields)]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return decorate
