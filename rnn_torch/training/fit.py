"""`fit`: from examples and settings to a model. It reads no file and prints nothing."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch import model_file
from rnn_torch.data.examples import Examples
from rnn_torch.models import constant_unit
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.models.recipes import Recipe
from rnn_torch.tasks.scores import Summary, main_figure
from rnn_torch.training import balance, calibration
from rnn_torch.training.problem import Problem, Tokenised, tokenise
from rnn_torch.training.processes import Processes
from rnn_torch.training.trainer import SMALL_CORPUS
from rnn_torch.training.trial import NOTHING_SAVED, Saved, Trial
from rnn_torch.training.validation import validation_of

# A later recipe is compared with the leader row by row, in standard errors of their difference.
PROMISING = 1.0  # on one fold, to be worth all the folds
CONVINCING = 3.0  # on all of them, to win: chance gives that about once in 700 tries
STILL_WRONG = 0.75  # of the majority guess's errors; with fewer, a costly try is not made


class Watcher:
    """Is told how a fit goes. This one ignores it all."""

    def say(self, message: str) -> None: ...

    @contextlib.contextmanager
    def progress(self, title: str) -> Iterator[Callable[[float], None]]:
        """Yields a function that takes each further share of the work that is done."""
        yield lambda share: None

    def trial_begins(self, trial: Trial) -> None: ...

    def epoch_ends(self, trials: Sequence[Trial], leader: Trial) -> None:
        """With `[trial.saved() for trial in trials]`, a later fit goes on from here."""


class Fitted(NamedTuple):
    model: Any
    valid: Examples | None  # the rows that validation scored,
    logits: Array  # and its answers, each by a network that had not seen that row


def fit(
    problem: Problem,
    watcher: Watcher | None = None,
    processes: Processes | None = None,
    saved: Sequence[Saved] = (),
) -> Fitted:
    return _Contest(problem, watcher or Watcher(), processes or Processes(), saved).run()


def candidates(problem: Problem) -> list[Recipe]:
    """The recipes to try, the likeliest first."""
    options, size, recipes = problem.options, problem.size, problem.architecture.recipes
    if options.textbook or options.recipe:
        return [recipe for recipe in recipes if recipe.name == (options.recipe or "textbook")]
    over_vectors = [recipe for recipe in recipes if recipe.frozen_vectors]
    if over_vectors and problem.vectors is not None and options.embedding_dim is None:
        first, *others = over_vectors
        return [next((recipe for recipe in others if recipe.suits(size)), first)]
    first, *others = (recipe for recipe in recipes if not recipe.frozen_vectors)
    return [first, *(recipe for recipe in others if recipe.suits(size))]


def _giving_shares_for_no_word(network: Network | Joined, shares: Array) -> Network | Joined:
    first, *others = network.members
    empty = sum(member.weights[member.architecture.output[-1]] for member in network.members)
    weights = constant_unit.with_empty_text_shifted(first.weights, np.log(shares) - empty)
    first = dataclasses.replace(first, weights=weights)
    return Joined([first, *others]) if others else first


class _Contest:
    def __init__(
        self, problem: Problem, watcher: Watcher, processes: Processes, saved: Sequence[Saved]
    ) -> None:
        self.problem, self.watcher, self.processes, self.saved = problem, watcher, processes, saved
        self.trials: list[Trial] = []
        self.leader: Trial | None = None
        self.recipes = candidates(problem)
        validation = validation_of(problem, self.recipes[0].textbook, watcher.say)
        self.split, self.valid, self.truth, self.groups = validation

    def run(self) -> Fitted:
        network: Network | Joined
        if self.recipes[0].joined and not self.problem.options.recipe:
            partner = self._best_trial(self.problem.of_the_partner())
            own = self._best_trial(self.problem)
            network, logits = self._joined([own, partner])
        else:
            own = self._best_trial(self.problem)
            network, logits = own.network(), own.logits
        if own.recipe.frozen_vectors:
            network = _giving_shares_for_no_word(network, self._shares(own))
        if self.problem.options.balance:
            offsets = balance.offsets(self._shares(own), logits, self.truth.targets)
            network, logits = network.shifted(offsets), logits + offsets.astype(np.float32)
        for member in network.members:
            model_file.round_to_half(member.weights[member.architecture.table(member.weights)])

        task = own.judgement.task
        if isinstance(network, Joined) and self.split.parts:
            task = task.judge(logits, self.truth).task
        model = task.model(network, self.problem.options.backend)
        model.columns, model.summary = self.problem.train.columns, self._summary(own, model, logits)
        return Fitted(model, self.valid or None, logits)

    def _shares(self, trial: Trial) -> Array:
        truth = trial.data.truth
        counts = np.bincount(truth.targets, truth.weights, self.problem.task.outputs)
        return counts / counts.sum()

    def _best_trial(self, problem: Problem) -> Trial:
        first, *others = candidates(problem)
        leader = self._trial(tokenise(problem, first))
        self.leader = self.leader or leader
        for recipe in others:
            if self._could_be_beaten(leader, alone=problem is self.problem):
                leader = self.leader = self._challenge(leader, tokenise(problem, recipe))
        self.watcher.say(f"Took recipe {leader.recipe.name}, epoch {leader.best_epoch}.")
        return leader

    def _joined(self, trials: list[Trial]) -> tuple[Joined, Array]:
        """Their sum, each with the weight that validation gives it."""
        weights = [1 / len(trials)] * len(trials)
        if self.split.parts:
            answers = [trial.logits for trial in trials]
            weights = calibration.factors(answers, self.truth.targets, self.truth.weights).tolist()
        pairs = list(zip(trials, weights, strict=True))
        terms = " + ".join(f"{weight:.2f} × {trial.recipe.name}" for trial, weight in pairs)
        self.watcher.say(f"Joined them as {terms}.")
        logits = np.sum([weight * trial.logits for trial, weight in pairs], axis=0)
        return Joined([trial.network().scaled(weight) for trial, weight in pairs]), logits

    def _could_be_beaten(self, leader: Trial, alone: bool) -> bool:
        errors, targets = int(self._wrong(leader).sum()), self.truth.targets
        if errors < CONVINCING**2:  # not even by a recipe that makes none
            return False
        if alone and len(leader.data.corpus.texts.ids) <= SMALL_CORPUS:  # a try is cheap
            return True
        return errors > STILL_WRONG * (len(targets) - np.bincount(targets).max())

    def _challenge(self, leader: Trial, data: Tokenised) -> Trial:
        if len(self.split.parts) > 1:
            self.watcher.say(f"Trying recipe {data.settings.recipe.name} on one fold.")
            if self._lead(self._trial(data, screening=True), leader) < PROMISING:
                return leader
        challenger = self._trial(data)
        return challenger if self._lead(challenger, leader) >= CONVINCING else leader

    def _wrong(self, trial: Trial) -> Array:
        return trial.logits.argmax(axis=1) != trial.truth.targets

    def _lead(self, challenger: Trial, leader: Trial) -> float:
        """McNemar's statistic on the rows that both answered. A group of copies counts once."""
        wrong = self._wrong(challenger)
        gains = self._wrong(leader)[: len(wrong)].astype(int) - wrong
        groups = self.groups.repeat(self.truth.lengths)[: len(wrong)]
        by_group = np.bincount(groups, gains)
        return float(by_group.sum() / max(math.sqrt(np.square(by_group).sum()), 1))

    def _trial(self, data: Tokenised, screening: bool = False) -> Trial:
        split, truth = self.split, self.truth
        if screening:
            split = split._replace(parts=split.parts[:1])
            truth = truth.take(np.arange(len(split.parts[0])))
        number = len(self.trials)
        saved = self.saved[number] if number < len(self.saved) else NOTHING_SAVED
        trial = Trial(data, split, truth, self.processes, saved, screening)
        self.trials.append(trial)
        self.watcher.trial_begins(trial)
        if not screening:
            self.watcher.say(f"Recipe {trial.recipe.name}, {data.sizes.features - 1:,} features:")

        while not trial.finished:
            began, title = time.perf_counter(), f"epoch {len(trial.history) + 1}/{trial.epochs}"
            with self.watcher.progress(title) as advance:
                scores = trial.next_epoch(advance)
            self.watcher.epoch_ends(self.trials, self.leader or trial)
            line = f"  {title}  loss {trial.history[-1]['loss']:.4f}"
            if scores:
                line += f"  valid loss {scores['loss']:.4f}  {main_figure(scores)}"
            if not screening:
                self.watcher.say(f"{line}  {time.perf_counter() - began:.1f} s")
        trial.trainers.clear()  # and with them the folds' weights
        return trial

    def _summary(self, leader: Trial, model: Any, logits: Array) -> Summary:
        scores = model.task.scores(logits, self.truth) if self.split.parts else None
        return {
            "examples": len(self.problem.train),
            "labels": model.labels,
            "model": model.kind,
            "recipe": leader.recipe.name,
            "best_epoch": leader.best_epoch,
            "refit": self.split.refit and bool(self.split.parts),
            "history": leader.history,
            "validation": self.split.kind,
            "valid": scores,
            "test": None,
        }
