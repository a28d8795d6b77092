"""One network on some rows, and the steps of its epochs.

There are two trainers. `ManualTrainer` is the NumPy twin, and torch_trainer.py has the nn.Module.
"""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, SupportsFloat

import numpy as np

from manual import several_labels
from manual.adam import adam_step
from manual.sgd import clipped, sgd_step
from manual.words import Array, Gradients, Weights
from rnn_torch.errors import DivergedError
from rnn_torch.models.network import Network
from rnn_torch.text.encoded import Encoded
from rnn_torch.training.batches import Batch, Batcher, Place
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes
from rnn_torch.training.start import Rules

CHECK_EVERY = 50  # steps between looks at the loss


class Job(NamedTuple):
    """What one trainer is to do."""

    rows: Array  # to train on
    exam: Encoded | None  # the validation texts
    saved: Weights  # the state of an interrupted run
    network: Network  # as it starts
    rules: Rules
    trainers: int  # of the same trial, this one included


class EpochResult(NamedTuple):
    loss: float
    logits: Array | None  # of the validation texts


class Trainer(abc.ABC):
    device = "cpu"
    at_once = 1  # how many of a trial's trainers may work side by side

    def __init__(self, data: Tokenised, job: Job, processes: Processes, place: Place) -> None:
        self.settings, self.options = data.settings, data.problem.options
        self.job, self.rules, self.processes = job, job.rules, processes
        self.batcher = Batcher(data, job.rows, job.network.features, place, processes.texts)

    def epoch(self, epoch: int, advance: Callable[[float], None]) -> EpochResult:
        """Trains on every text once, and answers the validation texts. Epochs count from 0.

        `advance` is told each further share of the epoch that is done.
        """
        plan = self.batcher.plan(epoch)
        losses: list[float] = []
        unread, targets = [], []
        for step, batch in enumerate(self.batcher.batches(epoch, plan)):
            lr = self._learning_rate(epoch + step / len(plan), batch)
            unread.append(self.step(batch, lr))
            targets.append(batch.targets)
            if len(unread) == CHECK_EVERY or step + 1 == len(plan):
                for loss in map(float, unread):
                    losses.append(loss)
                    self._check(math.isfinite(loss), epoch, len(losses))
                advance(len(unread) / len(plan))
                unread.clear()

        self._check(self.is_finite(), epoch, len(plan))
        logits = None
        if self.job.exam is not None:
            logits = self.answers(self.job.exam)
            self._check(np.isfinite(logits).all(), epoch, len(plan))
        return EpochResult(float(np.dot(losses, targets) / max(sum(targets), 1)), logits)

    def _learning_rate(self, epochs_done: float, batch: Batch) -> float:
        """It falls in a line to 0, and a small batch counts less."""
        if self.settings.recipe.textbook:
            return self.settings.lr
        left = 1 - epochs_done / self.settings.epochs
        return self.settings.lr * left * (batch.targets / self.batcher.usual_targets)

    def _check(self, is_finite: bool | np.bool_, epoch: int, step: int) -> None:
        if not is_finite:
            raise DivergedError(
                f"training diverged: the loss is not finite at step {step} of epoch {epoch + 1}. "
                f"Try a smaller --lr than {self.settings.lr:g}."
            )

    def network(self) -> Network:
        """The network as it stands. On the CPU it shares the weights that training changes."""
        return dataclasses.replace(self.job.network, weights=self.weights())

    def state(self) -> Weights:
        """All that training changes."""
        weights = self.weights()
        return {name: weights[name] for name in self.rules.rates} | self.optimizer_state()

    def is_finite(self) -> bool:
        weights = self.weights()
        return all(np.isfinite(weights[name]).all() for name in self.rules.rates)

    def answers(self, exam: Encoded) -> Array:
        return self.network().logits_of_encoded(exam, self.options.backend)

    @abc.abstractmethod
    def step(self, batch: Batch, lr: float) -> SupportsFloat:
        """Updates the weights, and returns the batch's loss."""

    @abc.abstractmethod
    def weights(self) -> Weights: ...

    @abc.abstractmethod
    def optimizer_state(self) -> Weights: ...


class ManualTrainer(Trainer):
    def __init__(self, data: Tokenised, job: Job, processes: Processes) -> None:
        super().__init__(data, job, processes, Place())
        self.moments = {key: value for key, value in job.saved.items() if key not in self.weights()}

    def step(self, batch: Batch, lr: float) -> float:
        weights, rules = self.weights(), self.rules
        rates = {name: lr * rate for name, rate in rules.rates.items()}
        with np.errstate(over="ignore", invalid="ignore"):  # `epoch` reports a diverged run
            loss, grads = self._loss_and_grads(batch, sparse=not rules.l2)
            grads = {name: grads[name] for name in rates}
            if rules.optimizer == "sgd":
                sgd_step(weights, grads, rates, rules.clip)
            else:
                for name, limit in rules.clip.items():
                    grads[name] = clipped(grads[name], limit)
                for name, strength in rules.l2.items():
                    grads[name] = grads[name] + strength * weights[name]
                adam_step(weights, grads, self.moments, rates)
            for name, decay in rules.decays.items():
                weights[name] /= np.asarray(1 + lr * decay, np.float32)
        return loss

    def _loss_and_grads(self, batch: Batch, sparse: bool) -> tuple[float, Gradients]:
        network, weights = self.job.network, self.weights()
        twin, switches = network.architecture.twin, network.switches
        if not self.batcher.task.several:
            return twin.loss_and_grads(weights, *batch[:4], sparse, **switches)
        y, saved = twin.forward(weights, batch.tokens, batch.lengths, batch.scale, **switches)
        loss, dy = several_labels.loss_and_dy(y, batch.labels, batch.weight)
        return loss, twin.backward(weights, saved, dy, sparse, **switches)

    def weights(self) -> Weights:
        return self.job.network.weights

    def optimizer_state(self) -> Weights:
        return self.moments
