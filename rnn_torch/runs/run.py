"""A whole run around `fit`: files in and out, notes, checkpoints and torchrun."""

import contextlib
import importlib
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from rnn_torch import files, terminal
from rnn_torch.data.examples import Data
from rnn_torch.errors import DivergedError, InputError
from rnn_torch.kernels.cpu import cache
from rnn_torch.loading import TrainedModel
from rnn_torch.options import Options
from rnn_torch.pages.report import training_page
from rnn_torch.runs import notes
from rnn_torch.runs.checkpoint import Checkpoint, SideFiles, claimed
from rnn_torch.runs.findings import findings_of
from rnn_torch.runs.inputs import check_model, read_problem
from rnn_torch.scores import Progress, Scores, main_figure
from rnn_torch.training.fit import Fitted, Watcher, fit
from rnn_torch.training.problem import Problem
from rnn_torch.training.processes import ONE_PROCESS, Processes
from rnn_torch.training.search import Search
from rnn_torch.training.trial import Trial, TrialState
from rnn_torch.training.validation import Validation

if TYPE_CHECKING:
    from rnn_torch.distillation.few_labels import Teaching

MOST_LINES = 30  # of one trial's epochs
OnEpoch = Callable[[Progress], object]


class Run(Watcher):
    """Talks on standard error, keeps the checkpoint and saves. Only the first process does so."""

    def __init__(
        self, data: Data | None, options: Options, processes: Processes, on_epoch: OnEpoch | None
    ) -> None:
        self.options, self.processes, self.is_first = options, processes, processes.rank == 0
        self.on_epoch = on_epoch if self.is_first else None
        self.talks = self.is_first and not options.quiet
        if not self.talks:
            cache.compile_silently()
        self.problem, self.teaching = self._inputs(data)
        self.validation = self.teaching and self.teaching.validation
        self.checkpoint: Checkpoint | None = None
        if self.is_first and options.out:
            self.checkpoint = Checkpoint(self.problem, options.out)
        self.saved = processes.from_first(self._earlier_run())
        self.epoch_began = 0.0
        # A generator, so it is said once, and no sooner than torch has to be waited for.
        self.first_notes = notes.of_trainer(options)

    def _inputs(self, data: Data | None) -> tuple[Problem, "Teaching | None"]:
        if self.options.teacher is None:
            return read_problem(data, self.options, self.say), None
        if self.processes.size > 1:
            raise InputError("--teacher runs in one process; start it without torchrun")
        from rnn_torch.runs.taught import TaughtRun

        store = SideFiles.of(self.options.out).teacher if self.options.out else None
        return TaughtRun(self.options, store, self.say, self.talks).problem(data)

    def say(self, *messages: str) -> None:
        for message in messages if self.talks else ():
            terminal.note(message)

    def _say_each(self, messages: Iterable[str]) -> None:
        """A quiet run does not work them out."""
        if self.talks:
            self.say(*messages)

    def _earlier_run(self) -> list[TrialState]:
        if self.checkpoint is None:
            return []
        if self.options.resume and self.checkpoint.files.resume.exists():
            saved = self.checkpoint.read()
            self.say(f"Resuming after epoch {len(saved[-1].history) if saved else 0}.")
            return saved
        if self.options.resume:
            self.say("No finished epoch to resume from; starting at the beginning.")
        if moved := self.checkpoint.set_aside():
            self.say(f"Starting afresh. To finish the interrupted run: --out {moved} --resume")
        return []

    def fit_begins(self, validation: Validation) -> None:
        self._say_each(notes.of_validation(validation, self.problem))

    def trial_begins(self, trial: Trial) -> None:
        self._say_each(self.first_notes)
        if trial.rival:
            self.say(f"Trying recipe {trial.recipe.name!r} on one fold.")
        else:
            self.say(f"Recipe {trial.recipe.name!r}, {trial.data.sizes.features - 1:,} features:")

    @contextlib.contextmanager
    def epoch(self, trial: Trial) -> Iterator[Callable[[float], None]]:
        self.epoch_began = time.perf_counter()
        title = f"epoch {len(trial.history) + 1}/{trial.epochs}"
        with terminal.progress_bar(title, shown=self.talks) as advance:
            yield advance

    def epoch_ends(self, search: Search, scores: Scores | None) -> None:
        trial = search.tried[-1]
        if self.checkpoint:
            self.checkpoint.write_if_due(search.tried, search.leader)
        if trial.rival:
            return
        if self.on_epoch:
            self.on_epoch({"recipe": trial.recipe.name, **trial.history[-1]})
        if (trial.epochs - len(trial.history)) % math.ceil(trial.epochs / MOST_LINES):
            return
        line = f"  epoch {len(trial.history)}/{trial.epochs}  loss {trial.history[-1]['loss']:.4f}"
        if scores:
            line += f"  valid loss {scores['loss']:.4f}  {main_figure(scores)}"
        self.say(f"{line}  {time.perf_counter() - self.epoch_began:.1f} s")

    def fit_ends(self, winners: Sequence[Trial], weights: Sequence[float]) -> None:
        self.say(
            *(
                f"Kept epoch {trial.best_epoch} of recipe {trial.recipe.name!r}."
                for trial in winners
            )
        )
        if len(winners) > 1:
            terms = [
                f"{weight:.2f} × {trial.kept.architecture.name} ({trial.recipe.name})"
                for trial, weight in zip(winners, weights, strict=True)
            ]
            self.say(f"The model is an ensemble: {' + '.join(terms)}.")

    def deliver(self, fitted: Fitted) -> TrainedModel:
        if self.teaching and self.teaching.is_clearly_worse(fitted):
            self.say("The student is clearly worse than a model without a teacher. Training that.")
            fitted = fit(self.teaching.untaught)
        if self.is_first:
            self._hand_over(fitted)
        return fitted.model

    def _hand_over(self, fitted: Fitted) -> None:
        model, options, test = fitted.model, self.options, self.problem.test
        model.summary["examples"] = self.problem.rows
        if test:
            model.summary["test"] = model.score(test)
            self._say_each(notes.of_test(test, self.problem))
        if scores := model.summary["test"] or model.summary["valid"]:
            self._say_each(notes.of_scores(scores, model.task.per_word, options))
        if options.out:
            model.save(options.out)
            self.say(f"Saved {options.out}.")
        if self.checkpoint:
            self.checkpoint.remove()
        if options.report:
            files.write_text(
                options.report, training_page(model.summary, findings_of(fitted, test))
            )
            self.say(f"Wrote {options.report}.")
        if options.json:
            print(json.dumps(model.summary))


@contextlib.contextmanager
def started(data: Data | None, options: Options, on_epoch: OnEpoch | None) -> Iterator[Run]:
    """Whatever can be refused is refused before the data is read."""
    check_model(options)
    if options.device not in ("auto", "cpu"):
        list(notes.of_trainer(options))
    with contextlib.ExitStack() as stack:
        processes = stack.enter_context(_joined(options))
        if processes.rank == 0:
            _check_outputs(data, options)
        if processes.rank == 0 and options.out:
            stack.enter_context(claimed(options.out, options.resume))
        if (
            options.backend == "torch" and not options.teacher
        ):  # which takes about as long as reading the data
            stack.enter_context(ThreadPoolExecutor(1)).submit(importlib.import_module, "torch")
        run = Run(data, options, processes, on_epoch)
        try:
            yield run
        except BaseException as error:
            _say_what_is_kept(run.checkpoint, error)
            raise


@contextlib.contextmanager
def _joined(options: Options) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield ONE_PROCESS
    elif options.backend == "manual":
        raise InputError("--backend manual runs in one process; start it without torchrun")
    else:
        from rnn_torch.runs.distributed import group

        with group(options) as processes:
            yield processes


def _check_outputs(data: Data | None, options: Options) -> None:
    given = [options.vectors, options.vocabulary]
    for part in data, options.valid, options.test, options.unlabelled:
        given += part if isinstance(part, list | tuple) else [part]
    paths = [source for source in given if isinstance(source, str | os.PathLike)]
    used: list[files.PathLike] = list(filter(os.path.exists, paths))
    if options.out:
        files.check_writable(options.out, "--out", used)
        for path in SideFiles.of(options.out):
            files.check_writable(path, "--out's side file", used)
        used += [options.out, *SideFiles.of(options.out)]
    if options.report:
        files.check_writable(options.report, "--report", used)


def _say_what_is_kept(checkpoint: Checkpoint | None, error: BaseException) -> None:
    if checkpoint and checkpoint.files.best.exists():
        terminal.note(f"The run did not finish. Its best model is in {checkpoint.files.best}.")
        if not isinstance(error, DivergedError):
            terminal.note("The same command with --resume continues it.")
