"""--teacher from 300 labels, beside the encoder itself, and from no labels at all."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import rnn_torch
from benchmarks import behaviour, peers
from benchmarks.timing import data_file, header, process, row, training

SETS = "sst2", "trec", "banking", "emotion"
LABELS, DRAWS = 300, 3
FEW_TEXTS = 3000


def _write(path: Path, rows: list[tuple[str, str]]) -> Path:
    path.write_text("".join(f"{a}\t{b}\n" for a, b in [("label", "text"), *rows]), "utf-8")
    return path


def _accuracy(path: Path, test: Path) -> float:
    """By hand, since a small sample may lack one of the test data's classes."""
    true, texts = peers.read(str(test))
    return 100 * peers.accuracy(true, [each.label for each in rnn_torch.load(path).predict(texts)])


def _few_labels(data: Path, folder: Path) -> None:
    titles = "--vectors english", "the encoder", "--teacher english", "its shown score"
    header(f"{LABELS} labels, test accuracy", *titles, "seconds", "peak GB")
    for name in SETS:
        rows = list(zip(*peers.read(str(data_file(data, name, "train"))), strict=True))
        test, model, found = data_file(data, name, "test"), folder / "model", []
        for seed in range(DRAWS):
            random.Random(seed).shuffle(rows)
            few = _write(folder / "few.tsv", rows[:LABELS])
            blank = [("", text) for _, text in rows[LABELS:]]
            rnn_torch.train(few, vectors="english", out=model, quiet=True)
            plain = _accuracy(model, test)
            encoder = process(sys.executable, peers.__file__, "encoder", few, test)
            everything = _write(folder / "all.tsv", rows[:LABELS] + blank)
            done = training(everything, "--teacher", "english", "--out", model)
            scores = [plain, 100 * encoder.printed["test"]["accuracy"], _accuracy(model, test)]
            found.append([*scores, 100 * done.printed["valid"]["accuracy"], *done[:2]])
        row(name, *(f"{statistics.mean(column):.1f}" for column in zip(*found, strict=True)))


def _no_labels(data: Path, folder: Path) -> None:
    reviews = peers.read(str(data_file(data, "imdb", "train")))[1]
    random.Random(0).shuffle(reviews)
    tests = [peers.read(str(data_file(data, name, "test"))) for name in ("sst2", "imdb")]
    titles = "seconds", "peak GB", "agreement", "SST-2", "IMDB", *behaviour.suites()
    header("raw IMDB reviews", *titles, "SST-2 sentences a second")
    for count in len(reviews), FEW_TEXTS:
        (folder / "raw.txt").write_text("\n".join(reviews[:count]), "utf-8")
        done = training(folder / "raw.txt", "--teacher", "sentiment", "--out", folder / "model")
        model, scores = rnn_torch.load(folder / "model"), [done.printed["valid"]["accuracy"]]
        for true, texts in tests:
            names = dict(zip(model.labels, sorted(set(true)), strict=True))
            scores.append(peers.accuracy(true, [names[x.label] for x in model.predict(texts)]))
        began = time.perf_counter()
        speed = len(model.predict(tests[0][1])) / (time.perf_counter() - began)
        shown = [f"{100 * score:.1f}" for score in scores]
        costs = f"{done.seconds:.0f}", f"{done.gigabytes:.1f}"
        row(f"{count:,}", *costs, *shown, *behaviour.accuracies(model), f"{speed:,.0f}")


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _no_labels(arguments.data, Path(folder))
        _few_labels(arguments.data, Path(folder))
