"""One network on some rows: its scales, its first weights, and the steps of an epoch."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from manual.words import Array, Weights
from rnn_torch.errors import DivergedError
from rnn_torch.kernels.recurrence import MAX_HIDDEN
from rnn_torch.models import initial
from rnn_torch.models.network import Network
from rnn_torch.text import scales
from rnn_torch.training.array_backend import KernelBackend, Rules, TwinBackend
from rnn_torch.training.batches import Batcher, Source, dropout_rates
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes

CHECK_EVERY = 50  # steps between looks at the loss
CLIP = 1.0  # the largest norm of a dense gradient
SMALL_CORPUS = 1_000_000  # tokens; training on fewer takes about as long as importing torch


def backend_name(data: Tokenised, processes: Processes) -> str:
    """The twin, torch or, where the defaults leave the choice and the data is small, the kernel."""
    options = data.problem.options
    if options.backend == "manual":
        return "twin"
    is_free = options.impl == "auto" and options.device in ("auto", "cpu") and processes.size == 1
    is_plain = options.optimizer == "sgd" and not options.textbook
    is_small = len(data.corpus.texts.ids) <= SMALL_CORPUS and data.sizes.hidden <= MAX_HIDDEN
    has_kernel = data.problem.architecture.kernel is not None
    return "kernel" if is_free and is_plain and is_small and has_kernel else "torch"


class Trainer:
    """`saved` holds the weights and the optimiser's state of an interrupted run."""

    def __init__(self, data: Tokenised, rows: Array, processes: Processes, saved: Weights) -> None:
        task, architecture, options = data.problem[:3]
        batch_size = min(data.settings.batch_size, len(rows))
        self.settings = dataclasses.replace(data.settings, batch_size=batch_size)
        self.options, self.processes = options, processes

        texts, targets = data.corpus.texts.take(rows), data.truth.take(rows).targets
        features, needed = data.corpus.features, data.corpus.needed
        if self.settings.recipe.evidence:
            features = scales.weighted(features, texts, needed, targets)
        else:
            features = scales.unweighted(features, texts, needed)
        texts = features.scaled(texts)

        counts = np.bincount(targets, minlength=task.outputs) + 1  # Laplace's rule, for few rows
        facts = initial.Facts(
            shapes=architecture.shapes(data.sizes),
            rng=np.random.default_rng([options.seed, 0]),
            shares=counts / counts.sum(),
            mean_length=float(texts.lengths.mean()),
            batch_size=batch_size,
            pretrained=data.pretrained,
        )
        start = self.settings.recipe.start(facts)
        weights = {
            name: np.ascontiguousarray(saved.get(name, start.weights[name]), np.float32)
            for name in facts.shapes
        }
        switches = {name: getattr(options, name) for name in architecture.switches}
        self._network = Network(architecture, features, weights, switches)
        self.rules = self._rules(start, facts)
        self.backend = self._backend(backend_name(data, processes))
        if saved:
            self.backend.restore_optimizer(saved)

        labels = data.truth.targets if task.per_word else targets
        rates = dropout_rates(self.settings, texts, data.pretrained)
        source = Source(texts, labels, task.per_word, rates)
        self.batcher = Batcher(source, self.settings, options.seed, self.backend.place)

    def _rules(self, start: initial.Start, facts: initial.Facts) -> Rules:
        table, (_, width) = next(iter(facts.shapes.items()))
        rates = {name: np.array(rate, np.float32) for name, rate in start.rates.items()}
        if self.options.freeze_recurrence:
            del rates["W_hh"]
        if self.options.freeze_vectors:
            rates[table] = rates[table] * (np.arange(width) >= facts.pretrained_width)
        rates = {name: rate for name, rate in rates.items() if rate.any()}
        clipped = [] if self.settings.recipe.textbook else [name for name in rates if name != table]
        return Rules(rates, start.adaptive_rates, dict.fromkeys(clipped, CLIP), table)

    def _backend(self, name: str) -> Any:
        if name == "torch":
            from rnn_torch.training.torch_backend import TorchBackend

            return TorchBackend(self._network, self.rules, self.options, self.processes)
        return {"twin": TwinBackend, "kernel": KernelBackend}[name](self._network, self.rules)

    def epoch(self, epoch: int, advance: Callable[[float], None] = lambda share: None) -> float:
        """Trains on every text once, and returns the mean loss. Epochs count from 0."""
        settings, plan = self.settings, self.batcher.plan(epoch)
        losses: list[float] = []
        unread, targets = [], []
        for step, batch in enumerate(self.batcher.batches(epoch, plan, self.processes.share)):
            lr = settings.lr
            if not settings.recipe.textbook:  # it falls in a line to 0; a small batch counts less
                lr *= 1 - (epoch + step / len(plan)) / settings.epochs
                lr *= batch.targets / float(self.batcher.usual_targets)
            unread.append(self.backend.step(batch, lr))
            targets.append(batch.targets)
            if self.options.l2 and self.options.optimizer == "sgd":
                self._shrink(lr * self.options.l2)
            if len(unread) == CHECK_EVERY or step + 1 == len(plan):
                for loss in self.backend.numbers(unread):
                    losses.append(loss)
                    if not math.isfinite(loss):
                        raise self.diverged(epoch, len(losses))
                advance(len(unread) / len(plan))
                unread.clear()
        weights = self.backend.weights()
        if not all(np.isfinite(weights[name]).all() for name in self.rules.rates):
            raise self.diverged(epoch, len(plan))
        return float(np.dot(losses, targets) / max(sum(targets), 1))

    def _shrink(self, strength: float) -> None:
        """L2's step, in the form that is stable at any strength. Biases are left out."""
        for name, rate in self.rules.rates.items():
            if self._network.weights[name].ndim > 1:
                self.backend.divide(name, np.asarray(1 + strength * rate))

    def diverged(self, epoch: int, step: int) -> DivergedError:
        return DivergedError(
            f"training diverged: the loss is not finite at step {step} of epoch {epoch + 1}. "
            f"Try a smaller --lr than {self.settings.lr:g}."
        )

    def network(self) -> Network:
        """The network as it stands. On the CPU it shares the weights that training changes."""
        return dataclasses.replace(self._network, weights=self.backend.weights())

    def state(self) -> Weights:
        return self.backend.weights() | self.backend.optimizer_state()
