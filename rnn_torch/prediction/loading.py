"""Opens a model file. It runs no code from it, and checks every shape before a kernel sees it."""

import math
from typing import Any

import numpy as np

from rnn_torch import files
from rnn_torch.errors import InputError
from rnn_torch.options import ACTIVATIONS, BACKENDS, TOKENIZERS
from rnn_torch.prediction.classifier import Classifier
from rnn_torch.prediction.model import Model
from rnn_torch.prediction.model_file import FORMAT_VERSION, KEY, read
from rnn_torch.prediction.tagger import Tagger, tag_set
from rnn_torch.text import tokenizer
from rnn_torch.text.encoded import Array
from rnn_torch.text.features import TextFeatures
from rnn_torch.text.vocabulary import Vocabulary
from rnn_torch.text.word_features import WordFeatures


def load(path: files.PathLike, backend: str = "torch") -> Any:
    """The saved classifier or tagger. With backend="manual" the NumPy twin does the predicting."""
    if backend not in BACKENDS:
        raise InputError(f"--backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    tensors, header = read(path, KEY, "model file")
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


def _flag(header: dict[str, Any], name: str) -> bool:
    _require(isinstance(header[name], bool), name)
    return bool(header[name])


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
        words = WordFeatures(vocabulary, scale, _flag(header, "syllables"))
        return Tagger(kind, weights, words, labels, backend, None, activation, penalty)
    name, offset, stretches = header["tokenizer"], header["length_offset"], header["shapes"]
    _require(name in TOKENIZERS and (offset is None or 0 < offset < math.inf), "settings")
    _require(0 < len(stretches) <= 32, "shapes")
    for n, cut in stretches:
        _require(type(n) is type(cut) is int and 1 <= n <= 32 and 0 <= cut <= 32, "shapes")
    features = TextFeatures(vocabulary, scale, name, stretches, _flag(header, "once"), offset)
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
