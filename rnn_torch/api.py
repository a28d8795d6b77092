"""`rnn_torch.train`: check the request, run it, and hand over the results."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from rnn_torch import files, terminal
from rnn_torch.data.reader import is_path
from rnn_torch.errors import DivergedError, InputError
from rnn_torch.options import Options
from rnn_torch.prediction.model import Model
from rnn_torch.training.checkpoint import side_files
from rnn_torch.training.job import Job
from rnn_torch.training.processes import Processes
from rnn_torch.training.run import Run


def train(data: Any = None, valid: Any = None, **keywords: Any) -> Any:
    """Train a classifier or a tagger, and return it. Its `summary` tells how the run went.

    `data` is a path, a data set's name, a data frame or (label, text) pairs; None is the demo.
    Each flag of `rnn-torch train` is a keyword (see `rnn_torch.options.Options`).
    """
    options = Options.of({"valid": valid, **keywords})
    with _joined(options) as group:
        if group.rank == 0:
            _check_outputs(data, options)
        gpu = _gpu_name(options)
        job = Job(data, options, group)
        if gpu:
            job.say(f"Training on {gpu}.")
        run = Run(job)
        try:
            model = run.finish()
            if group.rank == 0:
                _deliver(model, run)
        except BaseException as error:
            if run.checkpoint and run.checkpoint.best.exists():
                terminal.note(
                    f"The run did not finish. Its best model is in {run.checkpoint.best}."
                )
                if not isinstance(error, DivergedError):
                    terminal.note("The same command with --resume continues it.")
            raise
    return model


@contextlib.contextmanager
def _joined(options: Options) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield Processes()
    elif options.backend == "manual":
        raise InputError("--backend manual runs in one process; start it without torchrun")
    else:
        from rnn_torch.training.distributed import group

        with group(options.device) as processes:
            yield processes


def _check_outputs(data: Any, options: Options) -> None:
    given = data, options.valid, options.test, options.vectors, options.vocabulary
    used = [source for source in given if is_path(source) and os.path.exists(source)]
    if options.out:
        files.check_writable(options.out, "--out", used)
        for path in side_files(options.out):
            files.check_writable(path, "--out's side file", used)
        used += [options.out, *side_files(options.out)]
    if options.report:
        files.check_writable(options.report, "--report", used)


def _gpu_name(options: Options) -> str | None:
    """Also refuses a device that is not there."""
    if options.backend == "manual":
        return None
    import torch

    from rnn_torch.training.torch_backend import pick_device

    kind = pick_device(options.device).type
    return {"cpu": None, "mps": "mps"}[kind] if kind != "cuda" else torch.cuda.get_device_name()


def _deliver(model: Model, run: Run) -> None:
    job, options, summary = run.job, run.job.options, model.summary or {}
    if job.test:
        summary["test"] = model.score(job.test)
    scores = summary["test"] or summary["valid"]
    if scores["f1"] == 0 if job.valid.tagged else scores["accuracy"] <= scores["majority"]:
        job.say(
            f"This model is no better than always answering the majority class "
            f"({scores['majority']:.1%}). More data, or other settings, may help."
        )
    if options.out:
        model.save(options.out)
        job.say(f"Saved {options.out}.")
    if run.checkpoint:
        run.checkpoint.remove()
    if options.report:
        from rnn_torch.teaching.report import training_page

        # A refitted model has seen the validation rows, so their mistakes are the earlier one's.
        judged, examples = (model, job.test) if job.test else (run.best, job.valid)
        files.write_text(options.report, training_page(summary, judged, examples))
        job.say(f"Wrote {options.report}.")
    if options.json:
        print(json.dumps(summary))
