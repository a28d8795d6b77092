"""Which device trains, and how batches get there."""

import functools
import warnings

import numpy as np
import torch
from torch import Tensor

from manual.words import Array
from rnn_torch.errors import InputError
from rnn_torch.options import Options
from rnn_torch.training.batches import Place


class Device(Place):
    at_once = 1 << 20

    def __init__(self, name: str) -> None:
        self.name = name

    def put(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.name)

    def draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Tensor:
        if self.name != "cuda":
            return self.put(super().draws(rng, shape))
        generator = torch.Generator(self.name).manual_seed(int(rng.integers(1 << 62)))
        return torch.rand(shape, generator=generator, device=self.name)


def pick_device(options: Options) -> str:
    """One text at a time, as --textbook takes them, is slower on a GPU."""
    name = options.device
    if name == "auto":
        is_usable = not options.textbook and torch.cuda.is_available() and not fault_of("cuda")
        name = "cuda" if is_usable else "cpu"
    if not {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}[name].is_available():
        raise InputError(f"--device {name}: torch finds no such device here; use --device cpu")
    if name != "cpu" and (fault := fault_of(name)):
        raise InputError(
            f"--device {name}: this torch cannot run on it ({fault}); use --device cpu"
        )
    return name


@functools.cache
def fault_of(device: str) -> str | None:
    """torch counts a GPU even if its build has no code for it, so this tries some."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).tanh().sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return None
