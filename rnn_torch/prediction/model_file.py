"""The model file: one safetensors file, as docs/model-file.md describes. Loading runs no code."""

import json
import math
import os
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rnn_torch import files
from rnn_torch.errors import InputError
from rnn_torch.options import ACTIVATIONS, BACKENDS, TOKENIZERS
from rnn_torch.prediction.classifier import Classifier
from rnn_torch.prediction.model import Model
from rnn_torch.prediction.tagger import Tagger, tag_set
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Array
from rnn_torch.text.features import TextFeatures
from rnn_torch.text.vocabulary import Vocabulary
from rnn_torch.text.word_features import WordFeatures

FORMAT_VERSION = 1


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


def save(model: Model, path: files.PathLike) -> None:
    features = model.features
    header = {"format_version": FORMAT_VERSION, "model": model.kind, "labels": model.labels}
    if isinstance(model, Tagger):
        header |= {"activation": model.activation, "outside_penalty": model.outside_penalty}
        header |= {"syllables": features.syllables}
    else:
        names = "tokenizer", "shapes", "once", "length_offset"
        header |= {name: getattr(features, name) for name in names}
    lines = tokenizer.from_codes(features.vocabulary.lines()).encode("utf-8", "surrogatepass")
    tensors = {name: np.ascontiguousarray(w, np.float32) for name, w in model.weights.items()}
    tensors |= {"vocabulary": np.frombuffer(lines, np.uint8), "feature_scale": features.scale}
    write(path, tensors, "rnn_torch", header)


def load(path: files.PathLike, backend: str = "torch") -> Any:
    """The saved classifier or tagger. With backend="manual" the NumPy twin does the predicting."""
    if backend not in BACKENDS:
        raise InputError(f"--backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    tensors, header = read(path, "rnn_torch", "model file")
    version = header.get("format_version") if isinstance(header, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade rnn-torch"
        )
    try:
        _require(version == FORMAT_VERSION, "format version")
        return _model(tensors, header, backend)
    except KeyError as error:
        raise InputError(f"{path} is an inconsistent model file: it lacks {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"{path} is an inconsistent model file: {error}") from None


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"bad {what}")


def _model(weights: dict[str, Array], header: dict[str, Any], backend: str) -> Model:
    kind, labels = header["model"], header["labels"]
    _require(isinstance(labels, list) and all(isinstance(x, str) for x in labels), "labels")
    _require(len(set(labels)) == len(labels) >= 2, "labels")
    lines = weights.pop("vocabulary").tobytes().decode("utf-8", "surrogatepass")
    _require(lines[-1:] in "\n", "vocabulary")
    vocabulary = Vocabulary(tokenizer.to_codes(lines))

    shapes = _shapes(kind, weights, vocabulary.size, len(labels))
    _require(weights.keys() <= shapes.keys(), f"tensors {sorted(weights.keys() - shapes.keys())}")
    for name, shape in shapes.items():
        tensor = weights[name]
        found = f"{name}: {tensor.dtype} {tensor.shape} for float32 {shape}"
        _require(tensor.shape == shape and tensor.size and tensor.dtype == np.float32, found)
        _require(np.isfinite(tensor).all(), f"{name}: NaN or infinity")
    scale = weights.pop("feature_scale")
    _require(scale[0] == 0, "feature_scale")

    if kind == "window":
        activation, penalty = header["activation"], float(header["outside_penalty"])
        _require(activation in ACTIVATIONS and math.isfinite(penalty), "settings")
        _require(labels == tag_set([tag[2:] for tag in labels[1::2]], len(labels) == 2), "tags")
        words = WordFeatures(vocabulary, scale, bool(header["syllables"]))
        return Tagger(kind, weights, words, labels, backend, None, activation, penalty)
    name, offset, stretches = header["tokenizer"], header["length_offset"], header["shapes"]
    _require(name in TOKENIZERS and (offset is None or 0 < offset < math.inf), "settings")
    _require(0 < len(stretches) <= 32, "shapes")
    for n, cut in stretches:
        _require(type(n) is type(cut) is int and 1 <= n <= 32 and 0 <= cut <= 32, "shapes")
    features = TextFeatures(vocabulary, scale, name, stretches, bool(header["once"]), offset)
    return Classifier(kind, weights, features, labels, backend)


def _shapes(kind: str, weights: dict[str, Array], V: int, C: int) -> dict[str, tuple[int, ...]]:
    """What every tensor's shape must be, given the vocabulary, the labels and the widths."""
    shapes: dict[str, tuple[int, ...]] = {"feature_scale": (V,)}
    D = V
    if "embedding" in weights or kind == "window":
        D = weights["embedding"].shape[-1]
        shapes["embedding"] = V, D
    if kind == "elman":
        H = len(weights["b_h"])
        return shapes | {"W_xh": (D, H), "W_hh": (H, H), "b_h": (H,), "W_hy": (H, C), "b_y": (C,)}
    if kind == "window":
        H, window = len(weights["b"]), len(weights["W"]) // max(D, 1) | 1
        return shapes | {"W": (window * D, H), "b": (H,), "U": (H, 1 if C == 2 else C)}
    _require(kind == "softmax", f"model {kind!r}")
    return {"feature_scale": (V,), "W": (V, C), "b": (C,)}
