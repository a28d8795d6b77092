"""One recipe under validation. Its folds go through each epoch together, and the best is kept.

A later epoch has had a gentler rate, so it is taken unless it is clearly worse.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from manual.words import Array, Weights
from rnn_torch.data.splits import Split
from rnn_torch.models.network import Network
from rnn_torch.scores import Epoch, Scores
from rnn_torch.tasks.model import AnyModel
from rnn_torch.tasks.task import Judgement
from rnn_torch.text.chunks import on_all_cores
from rnn_torch.text.encoded import Encoded
from rnn_torch.training import calibration
from rnn_torch.training.calibration import Calibration
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes
from rnn_torch.training.start import start_of
from rnn_torch.training.trainer import EpochResult, Job, ManualTrainer, Trainer
from rnn_torch.training.validation import Validation

# A recipe that wins has shown it within a fifth of its epochs, in all the runs that we have seen.
FAIR_CHANCE, HOPELESS = 0.3, 4.0  # a share of the epochs, and standard errors behind by then


class TrialState(NamedTuple):
    """A trial's state after an epoch."""

    history: list[Epoch]
    best_epoch: int
    arrays: Weights  # "logits", and then "OWNER/weight" for the kept model and for each trainer

    def of(self, owner: int | str) -> Weights:
        named = ((key.partition("/"), value) for key, value in self.arrays.items())
        return {name: value for (prefix, _, name), value in named if prefix == str(owner)}


NOTHING_SAVED = TrialState([], 0, {})


class Trial:
    """Under cross-validation, a further network on all the rows gives the model that is kept.

    With a `rival` it is a screening: it has one fold, keeps no model, and may give up early.
    """

    def __init__(
        self,
        data: Tokenised,
        validation: Validation,
        processes: Processes,
        saved: TrialState = NOTHING_SAVED,
        rival: "Trial | None" = None,
    ) -> None:
        split, truth, self.groups = validation.split, validation.truth, validation.groups
        if rival:
            split = split._replace(parts=split.parts[:1], refit=False)
            truth = truth.take(np.arange(len(split.parts[0])))
        self.data, self.truth, self.processes, self.rival = data, truth, processes, rival
        self.recipe, self.epochs = data.settings.recipe, data.settings.epochs
        self.trainers = _trainers(data, split, processes, saved)
        self.device = self.trainers[0].device
        self.history, self.best_epoch = list(saved.history), saved.best_epoch
        network = self.trainers[0].network()
        # The names of the weights that training or calibration changes.
        self.learned = list({*self.trainers[0].rules.rates, *network.architecture.output})
        self.kept = dataclasses.replace(network, weights=network.weights | saved.of("kept"))
        self.logits = saved.arrays.get("logits", np.empty((0, data.sizes.outputs), np.float32))
        self.judgement = Judgement(data.problem.task, np.empty(0))
        if len(self.logits):
            self.judgement = data.problem.task.judge(self.logits, truth)
        if self.finished:
            self.trainers.clear()

    @property
    def finished(self) -> bool:
        if self.rival and len(self.history) == math.ceil(FAIR_CHANCE * self.epochs):
            return self.epochs == 1 or self.lead_over(self.rival) < -HOPELESS
        return len(self.history) == self.epochs

    def lead_over(self, other: "Trial") -> float:
        """McNemar's statistic on the rows that both answered. A group of copies counts once."""
        errors = self.errors()
        gains = other.errors()[: len(errors)] - errors
        by_group = np.bincount(self.groups[: len(errors)], gains)
        return float(by_group.sum() / max(math.sqrt(np.square(by_group).sum()), 1))

    def judge(self, results: list[EpochResult]) -> Scores | None:
        """Records the trainers' epoch, and keeps its network unless that is clearly worse."""
        figures: Epoch = {"epoch": len(self.history) + 1, "loss": results[0].loss}
        self.history.append(figures)
        answers = [result.logits for result in results if result.logits is not None]
        scores = self._validate(np.concatenate(answers), figures) if answers else None
        if not answers:
            self._keep(Calibration.neutral())
        if self.finished:
            self.trainers.clear()  # and with them the folds' weights
        return scores

    def _validate(self, logits: Array, figures: Epoch) -> Scores:
        logits = self.processes.from_first(logits)
        task, calibrated = self.data.problem.task, Calibration.neutral()
        if self.recipe.calibrated and not self.data.problem.options.l2:  # which sets it itself
            calibrated = calibration.fitted([logits], task, self.truth, self.prior())
            logits = calibrated.applied([logits])
        judgement = task.judge(logits, self.truth)
        scores = judgement.task.validation_scores(logits, self.truth)
        figures["valid_loss"], figures["valid_f1"] = scores["loss"], scores["f1"]
        figures["valid_accuracy"] = scores["accuracy"]
        is_first = len(self.history) == 1
        if is_first or self.recipe.textbook or not judgement.is_clearly_worse_than(self.judgement):
            self.logits, self.judgement = logits, judgement
            self._keep(calibrated)
        return scores

    def _keep(self, calibrated: Calibration) -> None:
        weights = self.trainers[0].network().weights
        for name in self.learned:
            if self.finished:
                self.kept.weights[name] = weights[name]
            elif self.best_epoch:  # into the earlier copy, since fresh memory is slow to get
                self.kept.weights[name][...] = weights[name]
            else:
                self.kept.weights[name] = weights[name].copy()
        self.kept = self.kept.scaled(*calibrated.factors).shifted(calibrated.offsets)
        self.best_epoch = len(self.history)

    def network(self) -> Network:
        """The kept network, in the form that predicts fastest."""
        if not self.recipe.frozen_vectors:
            return self.kept
        return dataclasses.replace(
            self.kept, weights=self.kept.architecture.fold(self.kept.weights)
        )

    def errors(self) -> Array:
        """On each validation text."""
        return self.data.problem.task.errors(self.logits, self.truth)

    def prior(self) -> Array:
        """The logits that give each label its share of the training rows."""
        task = self.data.problem.task
        return task.prior(self.data.truth, extra=task.per_word)  # some tags never occur

    def model(self) -> AnyModel:
        return self.judgement.task.model(self.network(), self.data.problem.options.backend)

    def saved(self) -> TrialState:
        kept = {name: self.kept.weights[name] for name in self.learned}
        owners: dict[int | str, Weights] = {"kept": kept}
        if not self.finished:
            owners |= {i: trainer.state() for i, trainer in enumerate(self.trainers)}
        arrays = {"logits": self.logits}
        for owner, weights in owners.items():
            arrays |= {f"{owner}/{name}": value for name, value in weights.items()}
        return TrialState(self.history, self.best_epoch, arrays)


def _trainers(
    data: Tokenised, split: Split, processes: Processes, saved: TrialState
) -> list[Trainer]:
    """One for each part of the split. For a refit, a first one trains on all the rows."""
    everything, valid = np.arange(len(data.truth.lengths)), data.problem.valid
    parts: list[tuple[Array, Encoded | None]] = [(everything, None)] if split.refit else []
    if valid is not None:
        parts.append((everything, data.corpus.features.encode(valid.texts)))
    else:
        for held_out in split.parts:
            parts.append((np.delete(everything, held_out), data.corpus.texts.take(held_out)))
    own_data = [data.for_part(part) for part in range(-split.refit, len(split.parts))]

    def job(number: int) -> Job:
        rows, exam = parts[number]
        network, rules = start_of(own_data[number], rows, saved.of(number))
        return Job(rows, exam, saved.of(number), network, rules, len(parts))

    # Only NumPy's work goes to other threads, since each thread has a current GPU of its own.
    jobs = zip(own_data, on_all_cores(job, range(len(parts))), strict=True)
    if data.problem.options.backend == "manual":
        return [ManualTrainer(own, job, processes) for own, job in jobs]
    from rnn_torch.training.torch_trainer import TorchTrainer

    return [TorchTrainer(own, job, processes) for own, job in jobs]
