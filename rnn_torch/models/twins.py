"""What training, prediction and the comparisons ask of a NumPy twin."""

from types import ModuleType
from typing import Any, NamedTuple, Protocol

import manual.pooling
import manual.two_way
from manual.words import Array, Gradients, Weights


class Twin(Protocol):
    """A module of `manual`, or anything with the same functions.

    The rest of each call is `scale`, then `sparse` for the gradients, and the model's switches.
    """

    def forward(
        self, weights: Weights, tokens: Array, lengths: Array, /, *rest: Any, **switches: Any
    ) -> tuple[Array, object]:
        """The logits, and what the backward pass needs."""

    def backward(
        self, weights: Weights, saved: Any, dy: Array, /, *rest: Any, **switches: Any
    ) -> Gradients:
        """Given the logits' gradient. Only several labels on a text need it."""

    def loss_and_grads(
        self,
        weights: Weights,
        tokens: Array,
        lengths: Array,
        labels: Array,
        /,
        *rest: Any,
        **switches: Any,
    ) -> tuple[float, Gradients]:
        """The batch's mean loss, and each weight's gradient."""


class Recurrent(NamedTuple):
    """A cell's twin that takes `pool=`, as its module does."""

    cell: ModuleType

    def forward(self, *args: Any, pool: str = "last") -> tuple[Array, object]:
        if pool == "last":
            return self.cell.forward(*args)
        return manual.pooling.forward(self.cell, *args)

    def backward(self, *args: Any, pool: str = "last") -> Gradients:
        if pool == "last":
            return self.cell.backward(*args)
        return manual.pooling.backward(self.cell, *args)

    def loss_and_grads(self, *args: Any, pool: str = "last") -> tuple[float, Gradients]:
        if pool == "last":
            return self.cell.loss_and_grads(*args)
        return manual.pooling.loss_and_grads(self.cell, *args)


class TwoWay(NamedTuple):
    """A cell's twin, reading both ways."""

    cell: ModuleType

    def forward(self, *args: Any) -> tuple[Array, object]:
        return manual.two_way.forward(self.cell, *args)

    def backward(self, *args: Any) -> Gradients:
        return manual.two_way.backward(self.cell, *args)

    def loss_and_grads(self, *args: Any) -> tuple[float, Gradients]:
        return manual.two_way.loss_and_grads(self.cell, *args)
