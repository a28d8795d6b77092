"""The files beside --out while a run lasts: its best model, what resuming needs, and a lock."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock

from rnn_torch import __version__, files, model_file
from rnn_torch.errors import InputError
from rnn_torch.options import Reading, flag
from rnn_torch.training.problem import Problem
from rnn_torch.training.trial import Trial, TrialState

KEY = "rnn_torch_resume"
BYTES_A_SECOND = 50e6  # of training that checkpoints may write: about a tenth of what a disk takes
# These do not change what is learned, or change it only through the data's digest.
_FREE = {"valid", "test", "out", "report", "resume", "json", "quiet", "device", "vectors"}
_FREE |= {
    "vocabulary",
    "unlabelled",
    "model",
    *(field.name for field in dataclasses.fields(Reading)),
}


class SideFiles(NamedTuple):
    best: Path
    resume: Path
    lock: Path
    teacher: Path

    @classmethod
    def of(cls, out: str | Path) -> "SideFiles":
        path = Path(out)
        target = path.resolve()  # two names for one file must meet at one lock
        return cls(
            best=path.with_name(f"{path.stem}.best{path.suffix}"),
            resume=path.with_name(f"{path.name}.resume"),
            lock=target.with_name(f".{target.name}.lock"),
            teacher=path.with_name(f"{path.name}.teacher"),
        )


@contextlib.contextmanager
def claimed(out: str, resume: bool) -> Iterator[None]:
    """Holds --out for this run. The system lets go of the lock however the process ends."""
    side = SideFiles.of(out)
    lock = filelock.FileLock(side.lock, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another run is training {out} right now; give another --out") from None
    try:
        if resume and not (side.resume.exists() or side.teacher.exists()) and os.path.exists(out):
            raise InputError(
                f"there is no interrupted run to resume, and {out} is a finished model. To train "
                "a new one in its place, leave out --resume."
            )
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows cannot remove it until it is released
            side.lock.unlink()
        lock.release()


def _identity(problem: Problem) -> dict[str, object]:
    digest = hashlib.sha256(problem.vectors.values.data if problem.vectors else b"")
    columns = [problem.vocabulary or [], getattr(problem.vectors, "words", [])]
    for part in filter(None, (problem.train, problem.valid)):
        columns += [part.texts, part.labels]
    for column in columns:
        for value in column:
            digest.update(f"{value}\0".encode("utf-8", "surrogatepass"))
        digest.update(b"\1")
    names = [field.name for field in dataclasses.fields(problem.options) if field.name not in _FREE]
    settings = {flag(name): getattr(problem.options, name) for name in names}
    settings["--model"] = problem.architecture.name
    return settings | {"data": digest.hexdigest(), "release": __version__}


class Checkpoint:
    def __init__(self, problem: Problem, out: str) -> None:
        self.identity, self.out, self.files = _identity(problem), Path(out), SideFiles.of(out)
        self.columns = problem.train.columns
        self.last_written = time.monotonic()

    def set_aside(self) -> Path | None:
        """A fresh run must not write over an interrupted one, so that one gets another --out."""
        if not (self.files.best.exists() or self.files.resume.exists()):
            return None
        for n in itertools.count(1):
            out = self.out.with_stem(f"{self.out.stem}-{n}")
            if not any(map(os.path.exists, [out, *SideFiles.of(out)])):
                break
        moved = SideFiles.of(out)
        for old, new in (self.files.best, moved.best), (self.files.resume, moved.resume):
            if old.exists():
                old.rename(new)
        return out

    def write_if_due(self, trials: Sequence[Trial], leader: Trial) -> None:
        """The first epoch always leaves both files, if only with a note to start again."""
        arrays: model_file.Tensors = {}
        progress = []
        for number, trial in enumerate(trials):
            history, best_epoch, own = trial.saved()
            arrays |= {f"{number}:{name}": value for name, value in own.items()}
            progress.append([history, best_epoch])
        size = sum(array.nbytes for array in arrays.values())
        is_due = time.monotonic() - self.last_written >= size / BYTES_A_SECOND
        if self.files.resume.exists() and (trials[-1].finished or not is_due):
            return
        if not is_due:
            arrays, progress = {}, []
        model = leader.model()
        model.columns = self.columns
        model.save(self.files.best)
        model_file.write(self.files.resume, arrays, KEY, [self.identity, progress])
        self.last_written = time.monotonic()

    def read(self) -> list[TrialState]:
        arrays, (identity, progress) = model_file.read(self.files.resume, KEY, "checkpoint")
        if identity.get("release") != __version__:
            raise InputError(f"cannot resume: {self.files.resume} is from another release")
        for name, value in json.loads(json.dumps(self.identity)).items():
            if identity[name] != value:
                was = (
                    "other data" if name == "data" else f"other settings ({name} {identity[name]})"
                )
                raise InputError(f"cannot resume: the run in {self.files.resume} had {was}")
        saved = [TrialState(history, best_epoch, {}) for history, best_epoch in progress]
        for key, value in arrays.items():
            number, _, name = key.partition(":")
            saved[int(number)].arrays[name] = value
        return saved

    def remove(self) -> None:
        for path in self.files.resume, self.files.best, self.files.teacher:
            path.unlink(missing_ok=True)
            files.remove_leftovers(path)
        files.remove_leftovers(self.out)
