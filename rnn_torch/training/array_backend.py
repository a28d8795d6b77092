"""Training steps on NumPy arrays. The torch backend has the same methods."""

from typing import Any, NamedTuple

import numpy as np

from manual.adam import BETA_1, BETA_2, adam_step, corrections, next_step
from manual.losses import cross_entropy
from manual.sgd import clipped, sgd_step
from manual.words import Array, Gradients, Weights
from rnn_torch.kernels.cpu import adam, rows
from rnn_torch.kernels.interface import Team, Words
from rnn_torch.models.network import Network
from rnn_torch.training.batches import Batch


class Rules(NamedTuple):
    """How the weights are updated. One with no rate is frozen."""

    rates: dict[str, Array]  # multiples of the learning rate, under SGD
    adaptive_rates: dict[str, float]  # the same under Adagrad and Adam
    clip: dict[str, float]
    table: str  # whose gradient is sparse
    optimizer: str
    l2: float  # as a part of the gradient, which makes the table's dense; SGD shrinks instead


class TwinBackend:
    """By the NumPy twin."""

    def __init__(self, network: Network, rules: Rules) -> None:
        self.network, self.rules = network, rules
        self.rates, self.state = rules.rates, dict[str, Array]()
        if rules.optimizer == "adam":
            multiples = rules.adaptive_rates
            self.rates = {
                k: np.float32(multiples[k]) * (rate > 0) for k, rate in rules.rates.items()
            }

    def place(self, array: Array) -> Array:
        return array

    def step(self, batch: Batch, lr: float) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # the trainer reports a diverged run
            loss, grads = self._loss_and_grads(batch)
            rates = {name: lr * rate for name, rate in self.rates.items()}
            update = self._adam_step if self.rules.optimizer == "adam" else self._sgd_step
            update({name: grads[name] for name in rates}, rates)
        return float(loss)

    def _loss_and_grads(self, batch: Batch) -> tuple[float, Gradients]:
        network, (tokens, lengths, labels, scale, *_) = self.network, batch
        return network.architecture.twin.loss_and_grads(
            network.weights, tokens, lengths, labels, scale, not self.rules.l2, **network.switches
        )

    def _sgd_step(self, grads: Gradients, rates: dict[str, Array]) -> None:
        sgd_step(self.network.weights, grads, rates, self.rules.clip)

    def _adam_step(self, grads: Gradients, rates: dict[str, Array]) -> None:
        weights = self.network.weights
        for name, grad in grads.items():
            if name in self.rules.clip:
                grads[name] = grad = clipped(grad, self.rules.clip[name])
            if self.rules.l2 and weights[name].ndim > 1:
                grads[name] = grad + self.rules.l2 * weights[name]
        self._move_by_adam(grads, rates)

    def _move_by_adam(self, grads: Gradients, rates: dict[str, Array]) -> None:
        adam_step(self.network.weights, grads, self.state, rates)

    def divide(self, name: str, divisor: Array) -> None:
        self.network.weights[name] /= divisor

    def numbers(self, losses: list[Any]) -> list[float]:
        return losses

    def weights(self) -> Weights:
        return self.network.weights

    def optimizer_state(self) -> Weights:
        return self.state

    def restore_optimizer(self, state: Weights) -> None:
        self.state = {key: value for key, value in state.items() if key not in self.weights()}


class KernelBackend(TwinBackend):
    """By the kernels that the nn.Module would call, without the second it takes to import torch."""

    def __init__(self, network: Network, rules: Rules, team: Team) -> None:
        super().__init__(network, rules)
        self.team = team

    def _loss_and_grads(self, batch: Batch) -> tuple[float, Gradients]:
        network, (tokens, lengths, labels, scale, *_) = self.network, batch
        kernel, words = network.architecture.kernel, Words.padded(tokens, lengths, scale)
        y, saved = kernel.forward(network.weights, words, self.team, True, network.switches)
        if network.architecture.per_word:
            labels = labels[np.arange(tokens.shape[1]) < lengths[:, None]]
        loss, dy = cross_entropy(y, labels)
        return loss, kernel.backward(network.weights, saved, dy, self.rules.rates, self.team)

    def _sgd_step(self, grads: Gradients, rates: dict[str, Array]) -> None:
        table = self.rules.table
        if table in grads:
            touched, values = grads.pop(table)
            rows.update(self.network.weights[table], touched, values, rates[table], self.team)
        super()._sgd_step(grads, rates)

    def _move_by_adam(self, grads: Gradients, rates: dict[str, Array]) -> None:
        weights, state = self.network.weights, self.state
        t = next_step(weights, grads, state)
        for name, grad in grads.items():
            touched, values = grad if isinstance(grad, tuple) else (None, grad)
            factor, epsilon = corrections(t, sparse=touched is not None)
            moments = adam.Moments(state[f"{name}.m"], state[f"{name}.v"], BETA_1, BETA_2, epsilon)
            adam.step(weights[name], touched, values, moments, factor * rates[name])
