"""A whole run around `fit`: files in and out, notes, checkpoints and torchrun."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rnn_torch import files, terminal
from rnn_torch.data.examples import Data, shown
from rnn_torch.data.reader import is_path
from rnn_torch.errors import DivergedError, InputError
from rnn_torch.options import Options
from rnn_torch.tasks.scores import Progress, Scores, never_predicted
from rnn_torch.text.copies import count_copies
from rnn_torch.training.checkpoint import Checkpoint, SideFiles, claimed
from rnn_torch.training.fit import Fitted, Watcher, fit
from rnn_torch.training.inputs import Inputs, check_model, read_inputs
from rnn_torch.training.processes import Processes
from rnn_torch.training.trial import Saved, Trial

Report = Callable[[Fitted, Inputs], str]  # draws the page of --report
OnEpoch = Callable[[Progress], object]


class Reporter(Watcher):
    """Talks on standard error, and keeps the checkpoint. Only the first process does either."""

    def __init__(self, options: Options, rank: int, on_epoch: OnEpoch | None) -> None:
        self.on_epoch = on_epoch if rank == 0 else None
        self.options, self.talks = options, rank == 0 and not options.quiet
        self.checkpoint: Checkpoint | None = None
        self.named_the_device = False

    def say(self, message: str) -> None:
        if self.talks:
            terminal.note(message)

    def progress(self, title: str) -> Any:
        return terminal.progress_bar(title, shown=self.talks)

    def trial_begins(self, trial: Trial) -> None:
        if trial.backend == "torch" and not self.named_the_device:
            self.named_the_device = True
            if note := _device_note(self.options):
                self.say(note)

    def epoch_ends(self, trials: Sequence[Trial], leader: Trial) -> None:
        if self.checkpoint:
            self.checkpoint.write_if_due(trials, leader)
        if self.on_epoch and not trials[-1].screening:
            self.on_epoch({"recipe": trials[-1].recipe.name, **trials[-1].history[-1]})

    def earlier_run(self) -> list[Saved]:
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


def run(data: Data | None, options: Options, report: Report, on_epoch: OnEpoch | None) -> Any:
    check_model(options)
    if options.device not in ("auto", "cpu"):
        _device_note(options)  # which refuses a device that is not there
    with contextlib.ExitStack() as stack:
        processes = stack.enter_context(_joined(options))
        reporter, first = Reporter(options, processes.rank, on_epoch), processes.rank == 0
        if first:
            _check_outputs(data, options)
        if first and options.out:
            stack.enter_context(claimed(options.out, options.resume))
        inputs = read_inputs(data, options, reporter.say)
        if first and options.out:
            reporter.checkpoint = Checkpoint(inputs.problem, options.out)
        saved = processes.from_first(reporter.earlier_run())
        try:
            fitted = fit(inputs.problem, reporter, processes, saved)
            if first:
                _deliver(fitted, inputs, reporter, report)
        except BaseException as error:
            _say_what_is_kept(reporter.checkpoint, error)
            raise
    return fitted.model


def _device_note(options: Options) -> str | None:
    from rnn_torch.training.torch_backend import device_note

    return device_note(options)


@contextlib.contextmanager
def _joined(options: Options) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield Processes()
    elif options.backend == "manual":
        raise InputError("--backend manual runs in one process; start it without torchrun")
    else:
        from rnn_torch.training.distributed import group

        with group(options) as processes:
            yield processes


def _check_outputs(data: Any, options: Options) -> None:
    given = [options.vectors, options.vocabulary]
    for part in data, options.valid, options.test:
        given += part if isinstance(part, list | tuple) else [part]
    used: list[Any] = [source for source in given if is_path(source) and os.path.exists(source)]
    if options.out:
        files.check_writable(options.out, "--out", used)
        for path in SideFiles.of(options.out):
            files.check_writable(path, "--out's side file", used)
        used += [options.out, *SideFiles.of(options.out)]
    if options.report:
        files.check_writable(options.report, "--report", used)


def _warnings(scores: Scores, per_word: bool, options: Options) -> Iterator[str]:
    if per_word and scores["f1"] == 0:
        yield "This model found no entity. More data, or other settings, may help."
    if not per_word and scores["accuracy"] <= scores["majority"] and not options.balance:
        yield (
            f"This model is no better than always answering the majority class "
            f"({scores['majority']:.1%}). More data, or other settings, may help."
        )
    if missed := never_predicted(scores):
        remedy = "More examples" if options.balance or per_word else "--balance, or more rows,"
        yield f"The model never predicted {shown(missed)}. {remedy} may help."


def _deliver(fitted: Fitted, inputs: Inputs, reporter: Reporter, report: Report) -> None:
    model, options = fitted.model, reporter.options
    model.summary["examples"] = inputs.rows
    if inputs.test:
        model.summary["test"] = model.score(inputs.test)
        parts = inputs.test, inputs.problem.train
        if seen := count_copies(*(model.task.plain_texts(part.texts) for part in parts)):
            reporter.say(f"{seen:,} of the test texts are copies or near-copies of training texts.")
    if scores := model.summary["test"] or model.summary["valid"]:
        for message in _warnings(scores, model.task.per_word, options):
            reporter.say(message)
    if options.out:
        model.save(options.out)
        reporter.say(f"Saved {options.out}.")
    if reporter.checkpoint:
        reporter.checkpoint.remove()
    if options.report:
        files.write_text(options.report, report(fitted, inputs))
        reporter.say(f"Wrote {options.report}.")
    if options.json:
        print(json.dumps(model.summary))


def _say_what_is_kept(checkpoint: Checkpoint | None, error: BaseException) -> None:
    if checkpoint and checkpoint.files.best.exists():
        terminal.note(f"The run did not finish. Its best model is in {checkpoint.files.best}.")
        if not isinstance(error, DivergedError):
            terminal.note("The same command with --resume continues it.")
