"""Several labels on a text: GoEmotions beside the peers, and memory with ten times the labels."""

import argparse
import os
import statistics
import sys
import tempfile
import zlib
from pathlib import Path

from benchmarks import peers
from benchmarks.timing import data_file, header, installed, process, row, training

SEEDS = 3
VARIANTS = {"rnn-torch train": [], "--vectors english": ["--vectors", "english"]}


def _with_more_labels(source: Path, target: Path, times: int) -> Path:
    """Each label is split into so many, by the text's first word."""
    lines = ["label\ttext\n"]
    for labels, text in zip(*peers.read(str(source)), strict=True):
        part = zlib.crc32(text.partition(" ")[0].encode()) % times
        lines.append(",".join(f"{label}{part}" for label in labels.split(",")) + f"\t{text}\n")
    target.write_text("".join(lines), "utf-8")
    return target


def run(arguments: argparse.Namespace) -> None:
    train, valid, test = (
        data_file(arguments.data, "goemotions", part) for part in ("train", "valid", "test")
    )
    runs = {}
    for title, flags in VARIANTS.items():
        for told, given in ("", ["--valid", valid]), (", no --valid", []):
            runs[title + told] = [
                training(train, "--test", test, "--seed", seed, *given, *flags)
                for seed in range(SEEDS)
            ]
    for name, module in ("tfidf", "sklearn"), ("fasttext", "fasttext"):
        if installed(module):
            command = sys.executable, "-m", "benchmarks.label_peers", name, train, valid, test
            scripts = {"PYTHONPATH": str(Path(__file__).parents[1])}
            runs[name] = [process(*command, env=os.environ | scripts)]
    header("GoEmotions", "seconds", "peak GB", "test macro F1", "test micro F1")
    for title, some in runs.items():
        scores = (
            statistics.mean(done.printed["test"][name] for done in some)
            for name in ("f1", "micro_f1")
        )
        seconds, gigabytes = min(done.seconds for done in some), some[0].gigabytes
        row(title, f"{seconds:.1f}", f"{gigabytes:.2f}", *(f"{100 * x:.1f}" for x in scores))

    header("labels", "seconds", "peak GB")
    with tempfile.TemporaryDirectory() as folder:
        for times in 1, 10:
            done = training(_with_more_labels(train, Path(folder, "train.tsv"), times))
            row(str(len(done.printed["labels"])), f"{done.seconds:.1f}", f"{done.gigabytes:.2f}")
