"""The model file: one safetensors file, as docs/model-file.md describes."""

import json
import os
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rnn_torch import files
from rnn_torch.errors import InputError
from rnn_torch.kernels.jit import Array
from rnn_torch.text import tokenizer

FORMAT_VERSION = 2
KEY = "rnn_torch"  # of our header in the file's metadata


def write(path: files.PathLike, tensors: dict[str, Array], key: str, header: Any) -> None:
    """Tensors and one JSON header, written atomically."""
    with files.atomic(path) as temporary:
        try:
            safetensors.numpy.save_file(tensors, temporary, {key: json.dumps(header)})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None


def read(path: files.PathLike, key: str, what: str) -> tuple[dict[str, Array], Any]:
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
    path: files.PathLike, weights: dict[str, Array], features: Any, header: dict[str, Any]
) -> None:
    lines = tokenizer.from_codes(features.vocabulary.lines()).encode("utf-8", "surrogatepass")
    tensors = weights | {
        "vocabulary": np.frombuffer(lines, np.uint8),
        "feature_scale": features.scale,
    }
    write(path, tensors, KEY, {"format_version": FORMAT_VERSION} | header)
