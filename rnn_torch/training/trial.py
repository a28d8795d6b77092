"""One recipe under validation. Its folds go through each epoch together, and the best is kept.

A later epoch has had a gentler rate, so it is taken unless it is clearly worse.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array, Weights
from rnn_torch.data.splits import Split
from rnn_torch.kernels.interface import Team
from rnn_torch.models.network import Network
from rnn_torch.tasks.scores import Epoch, Scores
from rnn_torch.tasks.task import Judgement, Truth
from rnn_torch.text.chunks import cores, on_all_cores
from rnn_torch.training import calibration
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes
from rnn_torch.training.trainer import Trainer, backend_name


class Saved(NamedTuple):
    """A trial's state after an epoch."""

    history: list[Epoch]
    best_epoch: int
    arrays: Weights  # "logits", and then "OWNER/weight" for the kept model and for each trainer

    def of(self, owner: int | str) -> Weights:
        named = ((key.partition("/"), value) for key, value in self.arrays.items())
        return {name: value for (prefix, _, name), value in named if prefix == str(owner)}


NOTHING_SAVED = Saved([], 0, {})


class Trial:
    """Under cross-validation, a further network on all the rows gives the model that is kept.

    `truth` is that of the split's parts, one after another. A `screening` keeps no model.
    """

    def __init__(
        self,
        data: Tokenised,
        split: Split,
        truth: Truth,
        processes: Processes,
        saved: Saved = NOTHING_SAVED,
        screening: bool = False,
    ) -> None:
        self.data, self.truth, self.processes = data, truth, processes
        self.screening = screening
        self.recipe, self.epochs = data.settings.recipe, data.settings.epochs
        everything, valid = np.arange(len(data.truth.lengths)), data.problem.valid
        if valid is not None:
            self.exams, row_sets = [data.corpus.features.encode(valid.texts)], [everything]
        else:
            self.exams = [data.corpus.texts.take(part) for part in split.parts]
            row_sets = [np.delete(everything, part) for part in split.parts]
        if split.refit and not screening:
            row_sets.insert(0, everything)  # first, as it takes longest

        self.backend = backend_name(data, processes)
        team = Team(max(cores() // len(row_sets), 1))

        def trainer(i: int) -> Trainer:
            return Trainer(data, row_sets[i], self.backend, processes, saved.of(i), team)

        self.trainers = self._each(trainer, range(len(row_sets)))
        self.history, self.best_epoch = list(saved.history), saved.best_epoch
        network = self.trainers[0].network()
        # What training or calibration changes.
        self.learned = list({*self.trainers[0].rules.rates, *network.architecture.output})
        self.kept = dataclasses.replace(network, weights=network.weights | saved.of("kept"))
        self.logits = saved.arrays.get("logits", np.empty((0, data.sizes.outputs), np.float32))
        self.judgement = Judgement(data.problem.task, np.empty(0))
        if len(self.logits):
            self.judgement = data.problem.task.judge(self.logits, truth)

    def _each(self, work: Callable[[int], Any], numbers: Sequence[int]) -> list[Any]:
        """torch has threads of its own, and several processes must take their steps in turn."""
        return on_all_cores(work, numbers) if self.backend == "kernel" else list(map(work, numbers))

    @property
    def finished(self) -> bool:
        return len(self.history) == self.epochs

    def next_epoch(self, advance: Callable[[float], None]) -> Scores | None:
        """Trains and validates. `advance` is told each further share of the epoch that is done."""
        epoch, unexamined = len(self.history), len(self.trainers) - len(self.exams)

        def work(i: int) -> tuple[float, Array | None]:
            trainer = self.trainers[i]
            loss = trainer.epoch(epoch, lambda share: advance(share / len(self.trainers)))
            return loss, None if i < unexamined else self._examine(
                trainer.network(), i - unexamined
            )

        losses, answers = zip(*self._each(work, range(len(self.trainers))), strict=True)
        figures: Epoch = {"epoch": epoch + 1, "loss": losses[0]}
        self.history.append(figures)
        if not self.exams:
            self._keep()
            return None

        logits = self.processes.from_first(np.concatenate(answers[unexamined:]))
        if not np.isfinite(logits).all():
            raise self.trainers[0].diverged(epoch, len(self.trainers[0].batcher.plan(epoch)))
        sharpness = 1.0
        if self.recipe.calibrated and not self.data.problem.options.l2:  # which sets it itself
            sharpness = float(
                calibration.factors([logits], self.truth.targets, self.truth.weights)[0]
            )
            logits *= sharpness
        judgement = self.data.problem.task.judge(logits, self.truth)
        scores = judgement.task.scores(logits, self.truth)
        figures["valid_loss"], figures["valid_f1"] = scores["loss"], scores["f1"]
        figures["valid_accuracy"] = scores["accuracy"]
        if (
            epoch == 0
            or self.recipe.textbook
            or not judgement.is_clearly_worse_than(self.judgement)
        ):
            self.logits, self.judgement = logits, judgement
            self._keep(sharpness)
        return scores

    def _examine(self, network: Network, part: int) -> Array:
        return network.logits_of_encoded(self.exams[part], self.data.problem.options.backend)

    def _keep(self, sharpness: float = 1) -> None:
        weights = self.trainers[0].network().weights
        for name in self.learned:
            if self.finished:
                self.kept.weights[name] = weights[name]
            elif self.best_epoch:  # into the earlier copy, since fresh memory is slow to get
                self.kept.weights[name][...] = weights[name]
            else:
                self.kept.weights[name] = weights[name].copy()
        self.kept, self.best_epoch = self.kept.scaled(sharpness), len(self.history)

    def network(self) -> Network:
        """The kept network, in the form that predicts fastest."""
        if not self.recipe.frozen_vectors:
            return self.kept
        return dataclasses.replace(
            self.kept, weights=self.kept.architecture.fold(self.kept.weights)
        )

    def model(self) -> Any:
        return self.judgement.task.model(self.network(), self.data.problem.options.backend)

    def saved(self) -> Saved:
        kept = {name: self.kept.weights[name] for name in self.learned}
        owners: dict[int | str, Weights] = {"kept": kept}
        if not self.finished:
            owners |= {i: trainer.state() for i, trainer in enumerate(self.trainers)}
        arrays = {"logits": self.logits}
        for owner, weights in owners.items():
            arrays |= {f"{owner}/{name}": value for name, value in weights.items()}
        return Saved(self.history, self.best_epoch, arrays)
