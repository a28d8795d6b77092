"""Every training option, with its default, limits and help.

The CLI's flags and the keywords of `rnn_torch.train` both come from here. None leaves the choice
to the recipe (see models/recipes.py).
"""

import dataclasses
import math
import numbers
import os
from collections.abc import Iterable
from typing import Any

from rnn_torch.errors import InputError

TOKENIZERS = ("unicode", "basic_english")
ACTIVATIONS = ("sigmoid", "tanh", "relu")
POOLS = ("last", "max")
BACKENDS = ("torch", "manual")
DEFAULT_OUT = "model.safetensors"
Column = str | int  # a name, or a number from 1


def _option(default: Any, kind: type, help: str, allowed: Any = None, many: bool = False) -> Any:
    """`allowed` is the choices of a word, or the (lowest, highest) of a number.

    The `kind` object is a path on the command line, and from Python may be the thing itself.
    People give some flags `many` times, expecting all to count. The last must not win in silence.
    """
    metadata = {"kind": kind, "help": help, "allowed": allowed, "many": many}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read a data file."""

    text_column: Any = _option(
        None, list, "The texts' column: a name, or a number from 1. Several are joined.", many=True
    )
    label_column: Any = _option(
        None, list, "The labels' column. Several are a 0/1 column for each label.", many=True
    )
    label_separator: str | None = _option(None, str, "The sign between a cell's several labels.")
    delimiter: str | None = _option(None, str, "The separator, if not , ; | or a tab.")
    header: bool | None = _option(None, bool, "Whether the first row names the columns.")
    encoding: str = _option("utf-8", str, "The data files' encoding.")
    sheet: str | None = _option(None, str, "A workbook's sheet. Default: the first.", many=True)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field, value))
        try:
            " ".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding!r} is not a text encoding") from None


@dataclasses.dataclass(frozen=True)
class Options(Reading):
    """How to train."""

    valid: Any = _option(
        None, object, "Validation data. Without it, some of DATA is held out.", many=True
    )
    test: Any = _option(None, object, "Test data, scored once at the end.", many=True)
    out: str | None = _option(None, str, f"The model file. The CLI's default is {DEFAULT_OUT}.")
    report: str | None = _option(None, str, "An HTML page of curves and mistakes to write.")
    resume: bool = _option(False, bool, "Continue an interrupted run that had the same --out.")
    json: bool = _option(False, bool, "Print the results as JSON.")
    quiet: bool = _option(False, bool, "Print no progress or notes.")

    model: str | None = _option(None, str, "elman (the default), gru, lstm, softmax, or window.")
    backend: str = _option("torch", str, "Autograd, or the NumPy twin.", BACKENDS)
    impl: str = _option("auto", str, "The torch backend's form.", ("auto", "autograd", "fused"))
    device: str = _option(
        "auto", str, "auto takes CUDA if present.", ("auto", "cpu", "cuda", "mps")
    )
    textbook: bool = _option(False, bool, "The Elman algorithm with nothing added.")
    recipe: str | None = _option(None, str, "Try only this one, such as memory or pooled.")
    optimizer: str | None = _option(
        None, str, "Default: sgd; adam over --vectors.", ("sgd", "adagrad", "adam")
    )

    epochs: int | None = _option(None, int, "Passes over the data.", (1, 100_000))
    lr: float | None = _option(None, float, "The starting learning rate.", (1e-30, math.inf))
    batch_size: int | None = _option(None, int, "Texts a step, over all processes.", (1, 1 << 20))
    hidden_size: int | None = _option(None, int, "Hidden units.", (1, 4096))
    embedding_dim: int | None = _option(None, int, "Learned numbers a word.", (1, 4096))
    dropout: float | None = _option(None, float, "The share of features hidden.", (0, 0.99))
    l2: float = _option(0.0, float, "Adds l2/2 times the squared weights to the loss.", (0, 1e6))
    seed: int = _option(0, int, "Fixes the first weights and the batches.", (0, 2**63 - 1))
    freeze_recurrence: bool = _option(False, bool, "Keep W_hh as it starts.")

    balance: bool = _option(False, bool, "Make rare classes count as much as common ones.")
    exact_labels: bool = _option(
        False, bool, "Take each label as it stands: merge none, and doubt none."
    )
    tokenizer: str = _option("unicode", str, "How a classifier splits text.", TOKENIZERS)
    vocabulary: Any = _option(None, object, "The only tokens to use, one a line.")
    vectors: Any = _option(
        None, object, "english, a Hugging Face model's name or folder, or a text file of vectors."
    )
    teacher: str | None = _option(
        None, str, "A transformer to label texts: english, sentiment, a hub name or a folder."
    )
    unlabelled: Any = _option(None, object, "More texts for the teacher to label.", many=True)
    freeze_vectors: bool = _option(False, bool, "Do not fine-tune the vectors.")

    radius: int = _option(2, int, "Tagger: words seen on each side.", (0, 50))
    activation: str = _option("relu", str, "Tagger: the hidden non-linearity.", ACTIVATIONS)
    entity: str | None = _option(None, str, "Tagger: report only this entity type.", many=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend == "manual":
            self.refuse("--backend manual", "impl")
            if self.optimizer == "adagrad":
                raise InputError("--optimizer adagrad does not go with --backend manual")
            if self.device not in ("auto", "cpu"):
                raise InputError("--backend manual runs on the CPU only")
        if self.textbook:
            self.refuse("--textbook", "recipe", "vectors", "embedding_dim", "teacher")
            if self.optimizer not in (None, "sgd"):
                raise InputError("--optimizer does not go with --textbook, which is plain SGD")
            if self.impl == "fused":
                raise InputError(
                    "--impl fused does not go with --textbook, which is plain autograd"
                )
        if self.freeze_vectors and self.vectors is None and self.teacher is None:
            raise InputError("--freeze-vectors needs --vectors")
        if self.unlabelled is not None and self.teacher is None:
            raise InputError("--unlabelled needs --teacher")
        if self.resume and self.out is None:
            raise InputError("--resume needs the --out of the interrupted run")

    def given(self, names: Iterable[str]) -> list[str]:
        """Those of the options that are not at their defaults."""
        changed = []
        for name in names:
            value, default = getattr(self, name), getattr(Options, name)
            if value is not default and (default is None or value != default):
                changed.append(name)
        return changed

    def refuse(self, reason: str, *names: str) -> None:
        for name in self.given(names):
            raise InputError(f"{flag(name)} does not go with {reason}")


@dataclasses.dataclass(frozen=True)
class Comparing(Reading):
    """How to train the twins side by side."""

    model: str | None = _option(None, str, "elman (the default), gru, lstm or softmax.")
    report: str | None = _option(None, str, "An HTML page of the curves and errors to write.")
    json: bool = _option(False, bool, "Print the results as JSON.")
    steps: int = _option(120, int, "Steps of SGD.", (1, 100_000))
    lr: float = _option(
        0.005, float, "The learning rate; a multiple of it for the words.", (1e-30, math.inf)
    )
    batch_size: int = _option(16, int, "Texts a step.", (1, 128))
    hidden_size: int = _option(32, int, "Hidden units.", (1, 1024))
    seed: int = _option(0, int, "Fixes the sample, weights and batches.", (0, 2**63 - 1))
    device: str = _option("auto", str, "Of the torch side.", ("auto", "cpu", "cuda"))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind, allowed, name = field.metadata["kind"], field.metadata["allowed"], flag(field.name)
    if kind in (int, float):
        return _checked_number(name, value, kind, *allowed)
    if kind is list:
        return _one_or_several(name, value)
    if kind is str and isinstance(value, list | tuple):
        raise InputError(f"{name} takes one value; it was given {list(value)}")
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if field.name == "sheet" and isinstance(value, int):
        return str(value)
    if allowed and value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    if not isinstance(value, kind) or (kind is str and not value):
        raise InputError(f"{name} must be {'text' if kind is str else 'True or False'}: {value!r}")
    return value


def _one_or_several(name: str, value: object) -> str | tuple[str, ...] | None:
    values = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, str | int) and each != "" for each in values):
        raise InputError(f"{name} must be a name or a number: {value!r}")
    names = tuple(map(str, values))
    return names[0] if len(names) == 1 else names or None


def _checked_number(name: str, value: Any, kind: type, low: float, high: float) -> Any:
    family = numbers.Integral if kind is int else numbers.Real
    is_number = isinstance(value, family) and not isinstance(value, bool)
    if is_number and low <= value <= high and value != math.inf:
        return kind(value)
    what = "a whole number" if kind is int else "a number"
    span = "above 0" if high == math.inf else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be {what} {span}, not {value!r}")
