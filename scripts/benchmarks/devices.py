"""A whole default run on a device and on the CPU. Without --data the reviews are made up."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import data_file, header, row, training


def _made_up(path: Path) -> Path:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("label\ttext\n")
        for i, length in enumerate(rng.lognormal(5.4, 0.6, 25_000).astype(int) + 1):
            words = (50_000 ** rng.random(length)).astype(int)
            words[::40] += words[::40] % 2 != i % 2  # a few words lean to the label
            file.write(f"{i % 2}\t{' '.join(f'w{word}' for word in words)}\n")
    return path


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        given = arguments.data and data_file(arguments.data, "imdb", "train")
        train = given or _made_up(Path(folder, "reviews.tsv"))
        header("device", "impl", "seconds", "validation accuracy")
        for device, impl in (
            ("cpu", "auto"),
            (arguments.device, "auto"),
            (arguments.device, "fused"),
        ):
            done = training(train, "--device", device, "--impl", impl, repeats=2)
            row(device, impl, f"{done.seconds:.1f}", f"{done.printed['valid']['accuracy']:.2%}")
