"""Training steps by the NumPy twins. The torch backend has the same methods."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from manual import elman, softmax, window
from manual.sgd import sgd_step
from manual.words import Weights
from rnn_torch.options import Options
from rnn_torch.text.encoded import Array
from rnn_torch.training.batches import Batch
from rnn_torch.training.initial import Start


class ManualBackend:
    def __init__(self, model: str, start: Start, clip: dict[str, float], options: Options) -> None:
        twins: dict[str, Callable[..., Any]] = {
            "elman": elman.loss_and_grads,
            "softmax": softmax.loss_and_grads,
            "window": functools.partial(window.loss_and_grads, activation=options.activation),
        }
        self.loss_and_grads = twins[model]
        self.arrays, self.rates, self.clip = start.weights, start.rates, clip

    def place(self, array: Array) -> Array:
        return array

    def step(self, batch: Batch, lr: float) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # the loop reports a diverged run
            loss, grads = self.loss_and_grads(self.arrays, *batch[:4], sparse=True)
            rates = {name: lr * rate for name, rate in self.rates.items()}
            sgd_step(self.arrays, {name: grads[name] for name in rates}, rates, self.clip)
        return float(loss)

    def divide(self, name: str, divisor: Array) -> None:
        self.arrays[name] /= divisor

    def numbers(self, losses: list[Any]) -> list[float]:
        return losses

    def weights(self) -> Weights:
        return self.arrays

    def optimizer_state(self) -> Weights:
        return {}

    def restore_optimizer(self, state: Weights) -> None:
        """SGD has no state."""
