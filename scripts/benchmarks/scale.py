"""How time and memory grow with the data, and with the number of processes."""

import argparse
import os
import random
import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.timing import data_file, header, process, row, training

Row = tuple[str, str]


def _varied(rows: list[Row], copies: int) -> Iterator[Row]:
    """Each copy drops a fifth of the words, so that it brings new n-grams as new reviews would."""
    rng = random.Random(0)
    for _ in range(copies):
        for label, text in rows:
            words = text.split()
            yield (
                label,
                " ".join(word for word in words + words[: len(words) // 4] if rng.random() > 0.2),
            )


def _short(rows: list[Row], count: int) -> Iterator[Row]:
    """Stretches of 20 words."""
    rng = random.Random(0)
    for label, text in rng.choices(rows, k=count):
        start = rng.randrange(max(len(text) - 120, 1))
        yield label, " ".join(text[start : start + 300].split()[1:21])


def _cap_memory() -> None:
    """Not the address space, most of which the CUDA build of torch fills with its libraries."""
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))


def run(arguments: argparse.Namespace) -> None:
    train = data_file(arguments.data, "imdb", "train")
    rows = list(zip(*peers.read(str(train)), strict=True))
    header("training on", "seconds", "peak GB")
    with tempfile.TemporaryDirectory() as folder:
        for name, made, how in [
            ("IMDB", iter(rows), {}),
            ("ten times IMDB", _varied(rows, 10), {}),
            (
                "a million rows of 20 words, memory capped at 4 GB",
                _short(rows, 10**6),
                {"preexec_fn": _cap_memory},
            ),
        ]:
            with open(path := Path(folder, "data.tsv"), "w", encoding="utf-8") as file:
                file.write("label\ttext\n")
                file.writelines(f"{label}\t{text}\n" for label, text in made)
            done = training(path, **how)
            row(name, f"{done.seconds:.1f}", f"{done.gigabytes:.2f}")

    header("IMDB, one thread a process", "1 process, s", "2 processes, s")
    script, one_thread = (
        Path(__file__).parents[1] / "train.py",
        os.environ | {"OMP_NUM_THREADS": "1"},
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
    for flags in [], ["--hidden-size", "256", "--batch-size", "128", "--epochs", "1"]:
        command = [script, train, "--json", "--quiet", *flags]
        runs = [process(*launcher, "--nproc-per-node", n, *command, env=one_thread) for n in (1, 2)]
        row(" ".join(flags) or "defaults", *(f"{done.seconds:.1f}" for done in runs))
