"""What a kernel is, and what it is given. This file needs neither Numba nor Triton."""

import abc
import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from manual.words import Array, Gradients, Weights


class Team(NamedTuple):
    """The threads that a CPU kernel may use."""

    size: int = 1
    openmp: int = 0  # the address of `GOMP_parallel`, if there is one
    is_crowded: bool = False  # so the work is cut up as usual, but one thread does all the parts


ALONE = Team()


class Words(NamedTuple):
    """A batch as the kernels take it. Text b is the rows from starts[b] on; any others pad."""

    ids: Array  # (rows, K)
    scale: Array | None  # (rows, K)
    starts: Array  # (B,)
    lengths: Array  # (B,)

    @classmethod
    def padded(cls, tokens: Array, lengths: Array, scale: Array | None) -> "Words":
        B, T, K = tokens.shape
        scale = None if scale is None else scale.reshape(B * T, K)
        return cls(tokens.reshape(B * T, K), scale, np.arange(B) * T, lengths)


class Kernel:
    """A `forward` and a `backward` pass, for one layer or for a whole model."""

    most_hidden: float = math.inf  # units that it can take
    fastest_up_to: float = math.inf  # units, for which torch's own operations are slower

    def supports(self, hidden_size: int, impl: str) -> bool:
        return hidden_size <= (self.most_hidden if impl == "fused" else self.fastest_up_to)


class ModelKernel[Saved](Kernel, abc.ABC):
    """A NumPy twin's two passes, from word ids to logits and back, with no work on padding."""

    per_word = False  # it scores each real word, and not each text

    @abc.abstractmethod
    def forward(
        self,
        weights: Weights,
        words: Words,
        team: Team,
        learning: bool,
        switches: Mapping[str, str],
    ) -> tuple[Array, Saved]:
        """`learning` says that a backward pass may follow."""

    @abc.abstractmethod
    def backward(
        self, weights: Weights, saved: Saved, dy: Array, learned: Collection[str], team: Team
    ) -> Gradients:
        """At least the gradients of the `learned` weights. The word table's is (rows, values)."""
