"""What users wait for beside the arithmetic: compiling, and other programs on the same cores."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.process import SENTENCE, sample_of
from benchmarks.timing import CORES, RNN_TORCH, data_file, header, process, row, training


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _first_calls(data_file(arguments.data, "sst2", "train"), Path(folder))
    imdb = data_file(arguments.data, "imdb", "train")
    _busy_machine(imdb)
    _vectors(imdb, data_file(arguments.data, "imdb", "test"))


def _first_calls(table: Path, folder: Path) -> None:
    model = folder / "model"
    commands: dict[str, list[str | Path]] = {
        "train": [sample_of(table, folder), "--quiet", "--out", model],
        "predict": [model, SENTENCE],
    }
    header("rnn-torch", "seconds with no kernel compiled", "with all of them")
    for command, given in commands.items():
        cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / command)}
        first = process(*RNN_TORCH, command, *given, "--json", env=cold)
        later = process(*RNN_TORCH, command, *given, "--json", repeats=3)
        row(command, f"{first.seconds:.2f}", f"{later.seconds:.2f}")


@contextlib.contextmanager
def _busy(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _busy_machine(train: Path) -> None:
    header(f"IMDB beside {2 * CORES} busy processes", "seconds")
    with _busy(2 * CORES):
        for name, limit in ("default", {}), ("one thread", {"OMP_NUM_THREADS": "1"}):
            row(name, f"{training(train, repeats=2, env=os.environ | limit).seconds:.1f}")


def _vectors(train: Path, test: Path) -> None:
    header("IMDB", "seconds", "peak GB", "test accuracy")
    seconds, gigabytes, printed = training(train, "--test", test, "--vectors", "english")
    accuracy = printed["test"]["accuracy"]
    row("--vectors english", f"{seconds:.1f}", f"{gigabytes:.2f}", f"{accuracy:.2%}")
