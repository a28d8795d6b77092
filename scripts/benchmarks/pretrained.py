"""`--vectors english` beside the whole encoder that its table comes from, and the other peers."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import rnn_torch
from benchmarks import peers
from benchmarks.accuracy import mean_score
from benchmarks.process import SENTENCE
from benchmarks.timing import data_file, header, process, race, row, training

SETS = "sst2", "sst5", "trec", "banking", "emotion"
FEW_ROWS, DRAWS = 200, 6
VARIANTS: dict[str, dict[str, Any]] = {
    "the ensemble": {},
    "with W_hh frozen": {"freeze_recurrence": True},
    "the network over vectors alone": {"recipe": "pooled"},
}


def _from_few_rows(folder: Path, name: str, **options: Any) -> float:
    rows = list(zip(*peers.read(str(data_file(folder, name, "train"))), strict=True))
    true, texts = peers.read(str(data_file(folder, name, "test")))
    scores = []
    for seed in range(DRAWS):
        model = rnn_torch.train(random.Random(seed).sample(rows, FEW_ROWS), quiet=True, **options)
        scores.append(peers.accuracy(true, [result.label for result in model.predict(texts)]))
    return 100 * statistics.mean(scores)


def _accuracy(folder: Path) -> None:
    header("test accuracy, %", *VARIANTS)
    for name in SETS:
        scores = [
            mean_score(folder, name, "accuracy", vectors="english", **options)
            for options in VARIANTS.values()
        ]
        row(name, *scores)
    for name in "sst2", "trec":
        row(
            f"{FEW_ROWS} rows of {name}",
            f"{_from_few_rows(folder, name, vectors='english'):.2f}",
            "",
            "",
        )


def _speed(folder: Path, name: str) -> None:
    train, test = (data_file(folder, name, part) for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model")
        runs = {
            "rnn-torch train": training(train, "--test", test, repeats=2),
            "--vectors english": training(
                train, "--test", test, "--vectors", "english", "--out", path, repeats=2
            ),
        }
        for peer in "tfidf", "fasttext", "encoder":
            runs[peer] = process(sys.executable, peers.__file__, peer, train, test)
        header(name, "seconds", "peak GB", "test accuracy")
        for title, (seconds, gigabytes, printed) in runs.items():
            row(title, f"{seconds:.1f}", f"{gigabytes:.2f}", f"{printed['test']['accuracy']:.1%}")

        texts, times = peers.read(str(test))[1], []
        for _ in range(5):
            model = rnn_torch.load(path)  # afresh, since it remembers how it has split each word
            model.predict("the")  # the first call sets up, and counts as loading
            began = time.perf_counter()
            model.predict(texts)
            times.append(time.perf_counter() - began)
        theirs = runs["encoder"].printed["predict_seconds"]
        one = race({"": [lambda: model.predict(SENTENCE)]})[""]
        header(f"predicting {name} with --vectors english", "")
        row("texts a second", f"{len(texts) / min(times):,.0f}")
        row("× the encoder", f"{theirs / min(times):.0f}")
        row("one sentence", f"{one * 1e3:.2f} ms")
        row("model file", f"{path.stat().st_size / 1e6:.0f} MB")


def run(arguments: argparse.Namespace) -> None:
    for name in "sst2", "trec":
        _speed(arguments.data, name)
    _accuracy(arguments.data)
