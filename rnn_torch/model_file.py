"""The model file: one safetensors file, as docs/model-file.md describes."""

import json
import os
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from manual.words import Array
from rnn_torch import files
from rnn_torch.errors import InputError

Tensors = dict[str, Array]

FORMAT_VERSION = 3
KEY = "rnn_torch"  # of our header in the file's metadata
LARGE_TABLE = 1 << 20  # numbers
FIRST_ROWS = 16  # usually tell that a table was not rounded


def write(path: files.PathLike, tensors: Tensors, key: str, header: object) -> None:
    """Tensors and one JSON header, written atomically."""
    with files.atomic(path) as temporary:
        try:
            safetensors.numpy.save_file(tensors, temporary, {key: json.dumps(header)})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None


def read(path: files.PathLike, key: str, what: str) -> tuple[Tensors, Any]:
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such {what}")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            header = (file.metadata() or {}).get(key)
            if header is not None:
                return {name: file.get_tensor(name) for name in file.keys()}, json.loads(header)  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, cut short or not a {what} ({error})") from None
    raise InputError(f"{path} is a safetensors file, but not an rnn-torch {what}")


def save(
    path: files.PathLike, header: dict[str, Any], networks: list[tuple[dict[str, Any], Tensors]]
) -> None:
    """The first network's header and tensors are the file's own. Any others are "joined"."""
    (own_header, tensors), *others = networks
    for i, (_, more) in enumerate(others):
        tensors |= {f"joined.{i}.{name}": value for name, value in more.items()}
    header = header | own_header | {"joined": [other_header for other_header, _ in others]}
    compact = {name: _in_half_if_exact(value) for name, value in tensors.items()}
    write(path, compact, KEY, {"format_version": FORMAT_VERSION} | header)


def networks(header: dict[str, Any], tensors: Tensors) -> list[tuple[dict[str, Any], Tensors]]:
    """The reverse of `save`."""
    found: list[tuple[dict[str, Any], Tensors]] = [
        (part, {}) for part in (header, *header["joined"])
    ]
    for key, value in tensors.items():
        *prefix, name = key.split(".")
        owner = 1 + int(prefix[1]) if prefix else 0
        found[owner][1][name] = value.astype(np.float32) if value.dtype == np.float16 else value
    return found


def round_to_half(table: Array) -> None:
    """Lets a large table be stored in half the room, as training's last step."""
    if table.size >= LARGE_TABLE and max(table.max(), -table.min()) < np.finfo(np.float16).max:
        table[...] = table.astype(np.float16)


def _in_half_if_exact(tensor: Array) -> Array:
    if tensor.dtype != np.float32 or tensor.size < LARGE_TABLE:
        return tensor
    with np.errstate(over="ignore"):
        for part in tensor[:FIRST_ROWS], tensor:
            half = part.astype(np.float16)
            if not np.array_equal(half, part):
                return tensor
    return half
