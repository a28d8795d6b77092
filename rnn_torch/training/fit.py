"""`fit`: from examples and settings to a model. It reads no file and prints nothing."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch import model_file
from rnn_torch.data.examples import Examples
from rnn_torch.models import constant_unit
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.scores import Scores, Summary
from rnn_torch.tasks import counting
from rnn_torch.tasks.model import AnyModel
from rnn_torch.training import balance, calibration
from rnn_torch.training.calibration import Calibration
from rnn_torch.training.problem import Problem
from rnn_torch.training.processes import ONE_PROCESS, Processes
from rnn_torch.training.search import Search, recipes_for
from rnn_torch.training.trainer import EpochResult, Trainer
from rnn_torch.training.trial import Trial, TrialState
from rnn_torch.training.validation import SHORT_TEXT, Validation, validation_of

WORTH_JOINING = 0.1  # of the errors must be mended


class Watcher:
    """Is told how a fit goes. This one ignores it all."""

    def fit_begins(self, validation: Validation) -> None: ...

    def trial_begins(self, trial: Trial) -> None: ...

    @contextlib.contextmanager
    def epoch(self, trial: Trial) -> Iterator[Callable[[float], None]]:
        """Yields a function that takes each further share of the epoch that is done."""
        yield lambda share: None

    def epoch_ends(self, search: Search, scores: Scores | None) -> None:
        """With `[trial.saved() for trial in search.tried]`, a later fit goes on from here."""

    def fit_ends(self, winners: Sequence[Trial], weights: Sequence[float]) -> None: ...


class Fitted(NamedTuple):
    model: AnyModel
    valid: Examples  # the rows that validation scored,
    logits: Array  # and its answers, each by a network that had not seen that row


def fit(
    problem: Problem,
    watcher: Watcher | None = None,
    processes: Processes = ONE_PROCESS,
    saved: Sequence[TrialState] = (),
    validation: Validation | None = None,
) -> Fitted:
    watcher = watcher or Watcher()
    validation = validation or validation_of(problem, once=recipes_for(problem)[0].textbook)
    watcher.fit_begins(validation)
    search = Search(problem, validation, processes, saved)

    for trial in search.trials():  # one recipe, with a trainer for each fold
        watcher.trial_begins(trial)
        while not trial.finished:
            with watcher.epoch(trial) as advance:
                results = _epoch(trial, advance)
            watcher.epoch_ends(search, trial.judge(results))

    winners = search.winners
    if problem.taught and problem.taught.from_pieces and not _partner_helps(winners, validation):
        winners = winners[:1]
    joining = _joining(winners, validation)
    watcher.fit_ends(winners, joining.factors)
    return _finished(problem, validation, winners, joining)


def _epoch(trial: Trial, advance: Callable[[float], None]) -> list[EpochResult]:
    """Each of the trial's trainers takes its next epoch, side by side if they can."""
    called_off = threading.Event()

    def advance_by_one(share: float) -> None:
        if called_off.is_set():
            raise CancelledError
        advance(share / len(trial.trainers))

    def train(trainer: Trainer) -> EpochResult:
        return trainer.epoch(len(trial.history), advance_by_one)

    if trial.trainers[0].at_once == 1:
        return list(map(train, trial.trainers))
    with ThreadPoolExecutor(trial.trainers[0].at_once) as pool:
        try:
            return list(pool.map(train, trial.trainers))
        finally:  # after Ctrl-C or an error, the others must not go on to the epoch's end
            called_off.set()


def _joining(winners: list[Trial], validation: Validation) -> Calibration:
    """How an ensemble adds its members' logits."""
    if len(winners) == 1 or not validation.split.parts:
        return Calibration.neutral(len(winners))
    answers, task = [trial.logits for trial in winners], winners[0].data.problem.task
    return calibration.fitted(answers, task, validation.truth, winners[0].prior())


def _partner_helps(winners: list[Trial], validation: Validation) -> bool:
    """On short texts. An n-gram partner undoes "not bad", so it must be worth that."""
    task, truth = winners[0].data.problem.task, validation.truth
    is_short = np.array([len(text) <= SHORT_TEXT for text in validation.examples.texts])
    together = _joining(winners, validation).applied([trial.logits for trial in winners])
    alone, joined = winners[0].errors()[is_short], task.errors(together, truth)[is_short]
    return bool(joined.sum() < (1 - WORTH_JOINING) * alone.sum())


def _finished(
    problem: Problem, validation: Validation, winners: list[Trial], joining: Calibration
) -> Fitted:
    own, truth = winners[0], validation.truth
    pairs = zip(winners, joining.factors, strict=True)
    members = [trial.network().scaled(weight) for trial, weight in pairs]
    members[0] = members[0].shifted(joining.offsets)
    logits = joining.applied([trial.logits for trial in winners])

    if own.recipe.frozen_vectors:
        members[0] = _giving_shares_for_no_word(members, own.prior())
    if problem.options.balance:
        offsets = balance.offsets(np.exp(own.prior()), logits, truth.targets)
        members[0] = members[0].shifted(offsets)
        logits += offsets.astype(np.float32)
    for member in members:
        model_file.round_to_half(member.weights[member.architecture.table(member.weights)])

    task = own.judgement.task
    if len(members) > 1 and validation.split.parts:
        task = task.judge(logits, truth).task
    model = task.model(Joined(members) if len(members) > 1 else members[0], problem.options.backend)
    model.columns = problem.train.columns
    if validation.split.parts and not task.per_word:
        model.counting = counting.records(task.probabilities(logits), task.wanted(truth))
    model.summary = Summary(
        examples=len(problem.train),
        labels=model.labels,
        model=model.kind,
        backend=problem.options.backend,
        device=own.device,
        recipe=own.recipe.name,
        teacher=problem.taught.teacher if problem.taught else None,
        best_epoch=own.best_epoch,
        refit=validation.split.refit and bool(validation.split.parts),
        history=own.history,
        validation="teacher" if truth.by_teacher else validation.split.kind,
        valid=task.validation_scores(logits, truth) if validation.split.parts else None,
        test=None,
    )
    return Fitted(model, validation.examples, logits)


def _giving_shares_for_no_word(members: list[Network], prior: Array) -> Network:
    """The first member, changed so that all together give an empty text the classes' shares."""
    empty = sum(member.weights[member.architecture.output[-1]] for member in members)
    weights = constant_unit.with_empty_text_shifted(members[0].weights, prior - empty)
    return dataclasses.replace(members[0], weights=weights)
