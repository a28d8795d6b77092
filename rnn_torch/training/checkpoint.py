"""The two files beside --out while a run lasts: its best model, and what resuming needs."""

import dataclasses
import hashlib
import itertools
import json
import os
from pathlib import Path
from typing import Any

from manual.words import Weights
from rnn_torch import files
from rnn_torch.errors import InputError
from rnn_torch.options import Reading, flag
from rnn_torch.prediction import model_file
from rnn_torch.training.job import Job

# These do not change what is learned, or change it only through the data's digest.
_FREE = {"valid", "test", "out", "report", "resume", "json", "quiet", "device", "vectors"}
_FREE |= {"vocabulary", "model", *(field.name for field in dataclasses.fields(Reading))}


def side_files(out: str) -> tuple[Path, Path]:
    path = Path(out)
    return path.with_name(f"{path.stem}.best{path.suffix}"), path.with_name(f"{path.name}.resume")


def _identity(job: Job) -> dict[str, Any]:
    digest = hashlib.sha256(job.vectors.values.tobytes() if job.vectors else b"")
    columns = [job.known, job.vectors.words if job.vectors else []]
    for column in columns + [
        c for part in (job.train, job.valid) for c in (part.texts, part.labels)
    ]:
        for value in column:
            digest.update(f"{value}\0".encode("utf-8", "surrogatepass"))
        digest.update(b"\1")
    names = [field.name for field in dataclasses.fields(job.options) if field.name not in _FREE]
    settings = {flag(name): getattr(job.options, name) for name in names}
    return settings | {"--model": job.blank.kind, "data": digest.hexdigest()}


class Checkpoint:
    def __init__(self, job: Job, out: str) -> None:
        self.job, self.identity, self.out = job, _identity(job), Path(out)
        self.best, self.path = side_files(out)

    def set_aside(self) -> None:
        """A fresh run must not write over an interrupted one, so that one gets another name."""
        if not self.best.exists():
            return
        outs = (str(self.out.with_stem(f"{self.out.stem}-{n}")) for n in itertools.count(1))
        out = next(
            out for out in outs if not any(map(os.path.exists, [Path(out), *side_files(out)]))
        )
        for old, new in zip((self.best, self.path), side_files(out), strict=True):
            if old.exists():
                old.rename(new)
        self.job.say(f"Starting afresh. To finish the interrupted run: --out {out} --resume")

    def write(self, progress: dict[str, Any], state: Weights) -> None:
        model_file.write(self.path, state, "rnn_torch_resume", [self.identity, progress])

    def read(self) -> tuple[dict[str, Any], Weights]:
        state, (identity, progress) = model_file.read(self.path, "rnn_torch_resume", "checkpoint")
        for name, value in json.loads(json.dumps(self.identity)).items():
            if identity.get(name) != value:
                was = (
                    "other data"
                    if name == "data"
                    else f"other settings ({name} {identity.get(name)})"
                )
                raise InputError(f"cannot resume: the run in {self.path} had {was}")
        return progress, state

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.best.unlink(missing_ok=True)
        for path in self.path, self.best, self.out:
            files.remove_leftovers(path)
