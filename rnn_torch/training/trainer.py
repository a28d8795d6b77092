"""One network on some rows: its scales, its first weights, and the steps of an epoch."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from manual.words import Array, Weights
from rnn_torch.errors import DivergedError
from rnn_torch.kernels.cpu.recurrence import MAX_HIDDEN
from rnn_torch.kernels.interface import ALONE, Team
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
    """The twin, torch or, where the defaults leave the choice and the job is small, the kernel."""
    (_, architecture, options, *_), settings = data.problem, data.settings
    if options.backend == "manual":
        return "twin"
    is_free = options.impl == "auto" and options.device in ("auto", "cpu") and processes.size == 1
    is_plain = settings.optimizer == settings.recipe.optimizer and not options.l2
    has_kernel = architecture.kernel is not None and data.sizes.hidden <= MAX_HIDDEN
    is_small = len(data.corpus.texts.ids) <= SMALL_CORPUS
    if is_free and is_plain and has_kernel and is_small and not options.textbook:
        return "kernel"
    return "torch"


class Trainer:
    """`saved` holds the weights and the optimiser's state of an interrupted run."""

    def __init__(
        self,
        data: Tokenised,
        rows: Array,
        backend: str,
        processes: Processes,
        saved: Weights,
        team: Team = ALONE,
    ) -> None:
        task, architecture, options = data.problem[:3]
        batch_size = min(data.settings.batch_size, len(rows))
        self.settings = dataclasses.replace(data.settings, batch_size=batch_size)
        self.options, self.processes = options, processes

        texts, truth = data.corpus.texts.take(rows), data.truth.take(rows)
        targets = truth.targets
        features, needed = data.corpus.features, data.corpus.needed
        if self.settings.recipe.evidence:
            features = scales.weighted(features, texts, needed, targets)
        else:
            features = scales.unweighted(features, texts, needed)
        texts = features.scaled(texts)

        counts = np.bincount(targets, truth.weights, task.outputs) + 1  # Laplace's rule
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
        chosen = vars(self.settings.recipe) | vars(options)
        switches = {name: chosen[name] for name in architecture.switches}
        decay = self.settings.recipe.decay
        self.decays: dict[str, Any] = {name: decay for name in weights if decay and "W_xh" in name}
        self._network = Network(architecture, features, weights, switches)
        self.rules = self._rules(start, facts)
        if options.l2 and self.settings.optimizer == "sgd":  # biases are left out
            for name, rate in self.rules.rates.items():
                if weights[name].ndim > 1:
                    self.decays[name] = self.decays.get(name, 0) + options.l2 * rate
        self.backend = self._backend(backend, team)
        if saved:
            self.backend.restore_optimizer(saved)

        labels = data.truth.targets if task.per_word else targets
        rates = dropout_rates(self.settings, texts, data.pretrained)
        source = Source(texts, labels, task.per_word, rates, truth.weights, task.outputs)
        self.batcher = Batcher(source, self.settings, options.seed, self.backend.place)

    def _rules(self, start: initial.Start, facts: initial.Facts) -> Rules:
        table, (_, width) = next(iter(facts.shapes.items()))
        rates = {name: np.array(rate, np.float32) for name, rate in start.rates.items()}
        if self.options.freeze_recurrence:
            rates = {name: rate for name, rate in rates.items() if not name.startswith("W_hh")}
        if self.options.freeze_vectors and table in rates:
            rates[table] = rates[table] * (np.arange(width) >= facts.pretrained_width)
        rates = {name: rate for name, rate in rates.items() if rate.any()}
        clipped = [] if self.settings.recipe.textbook else [name for name in rates if name != table]
        optimizer = self.settings.optimizer
        l2 = 0 if optimizer == "sgd" else self.options.l2
        return Rules(
            rates, start.adaptive_rates, dict.fromkeys(clipped, CLIP), table, optimizer, l2
        )

    def _backend(self, name: str, team: Team) -> Any:
        if name == "torch":
            from rnn_torch.training.torch_backend import TorchBackend

            return TorchBackend(self._network, self.rules, self.options, self.processes)
        if name == "kernel":
            return KernelBackend(self._network, self.rules, team)
        return TwinBackend(self._network, self.rules)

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
            for name, decay in self.decays.items():  # in the form that is stable at any strength
                self.backend.divide(name, np.asarray(1 + lr * decay, np.float32))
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

    def diverged(self, epoch: int, step: int) -> DivergedError:
        return DivergedError(
            f"training diverged: the loss is not finite at step {step} of epoch {epoch + 1}. "
            f"Try a smaller --lr than {self.settings.lr:g}."
        )

    def network(self) -> Network:
        """The network as it stands. On the CPU it shares the weights that training changes."""
        return dataclasses.replace(self._network, weights=self.backend.weights())

    def state(self) -> Weights:
        """All that training changes."""
        weights = self.backend.weights()
        return {name: weights[name] for name in self.rules.rates} | self.backend.optimizer_state()
