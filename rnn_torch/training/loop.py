"""One recipe on one training set: its features, its first weights and the epoch loop."""

import dataclasses
import math
from typing import Any

import numpy as np

from manual.words import Weights
from rnn_torch.data.examples import Examples
from rnn_torch.errors import DivergedError
from rnn_torch.prediction.model import Model
from rnn_torch.terminal import progress_bar
from rnn_torch.training import initial
from rnn_torch.training.batches import Batcher, hiding
from rnn_torch.training.job import Job
from rnn_torch.training.manual_backend import ManualBackend
from rnn_torch.training.recipes import Recipe

CHECK_EVERY = 50  # steps between looks at the loss


class Trainer:
    """`saved` holds the weights and the optimiser's state of an interrupted run."""

    def __init__(self, job: Job, recipe: Recipe, examples: Examples, saved: Weights) -> None:
        recipe = dataclasses.replace(recipe, batch_size=min(recipe.batch_size, len(examples)))
        self.job, self.recipe, options = job, recipe, job.options
        targets = job.blank.targets(examples)
        self.features, texts, pretrained = job.features(recipe, examples, targets)
        shares = np.bincount(targets, minlength=len(job.blank.labels)).clip(min=1) / len(targets)
        facts = initial.Facts(len(self.features.scale), shares, texts.lengths.mean(), pretrained)
        start = initial.start(recipe, options, facts)
        start.weights.update({name: saved[name] for name in start.weights.keys() & saved.keys()})
        self.rates = start.rates

        table = initial.table_name(start.weights)
        clip = {name: 1.0 for name in start.rates if name != table and not recipe.textbook}
        self.backend: Any
        if options.backend == "manual":
            self.backend = ManualBackend(recipe.model, start, clip, options)
        else:
            from rnn_torch.training.torch_backend import TorchBackend

            self.backend = TorchBackend(recipe.model, start, clip, options, job.processes)
        if saved:
            self.backend.restore_optimizer(saved)
        hidden = hiding(recipe, texts, pretrained)
        self.batcher = Batcher(texts, targets, recipe, options.seed, hidden, self.backend.place)

    def epoch(self, epoch: int) -> float:
        """Trains on every text once, and returns the mean loss. Epochs count from 0."""
        recipe, plan = self.recipe, self.batcher.plan(epoch)
        losses: list[float] = []
        pending, sizes = [], []
        with progress_bar(f"epoch {epoch + 1}/{recipe.epochs}", self.job.talks) as show:
            batches = self.batcher.batches(epoch, plan, self.job.processes.share)
            for step, batch in enumerate(batches):
                lr = recipe.lr
                if not recipe.textbook:  # it falls in a line to 0, and a small batch counts less
                    lr *= 1 - (epoch + step / len(plan)) / recipe.epochs
                    lr *= batch.targets / self.batcher.usual_targets
                pending.append(self.backend.step(batch, lr))
                sizes.append(batch.targets)
                if self.job.options.l2:
                    self._shrink(lr * self.job.options.l2)
                if len(pending) == CHECK_EVERY or step + 1 == len(plan):
                    for loss in self.backend.numbers(pending):
                        losses.append(loss)
                        if not math.isfinite(loss):
                            raise self.diverged(epoch, len(losses))
                    pending.clear()
                    show(step + 1, len(plan))
        if not all(np.isfinite(weight).all() for weight in self.backend.weights().values()):
            raise self.diverged(epoch, len(plan))
        return float(np.average(losses, weights=sizes))

    def _shrink(self, strength: float) -> None:
        """L2's step, in the form that is stable at any strength. Biases are left out."""
        for name, rate in self.rates.items():
            if not name.startswith("b"):
                self.backend.divide(name, np.asarray(1 + strength * rate))

    def diverged(self, epoch: int, step: int) -> DivergedError:
        return DivergedError(
            f"training diverged: the loss is not finite at step {step} of epoch {epoch + 1}. "
            f"Try a smaller --lr than {self.recipe.lr:g}."
        )

    def model(self) -> Model:
        """The model as it stands. On the CPU it shares the weights that training changes."""
        weights = self.backend.weights()
        return dataclasses.replace(self.job.blank, weights=weights, features=self.features)

    def state(self) -> Weights:
        return self.backend.weights() | self.backend.optimizer_state()
