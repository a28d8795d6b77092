"""Whole processes from the raw files to the test score, on small data and IMDB, and predicting."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import rnn_torch
from benchmarks import peers
from benchmarks.timing import RNN_TORCH, data_file, header, installed, process, race, row, training

SENTENCE = "It is a quiet triumph, with a cast that never once strikes a false note."


def run(arguments: argparse.Namespace) -> None:
    _small(arguments)
    _imdb(arguments)


def sample_of(table: Path, folder: Path) -> Path:
    """300 of its rows."""
    sample = folder / "sample.tsv"
    header_line, *lines = table.read_text("utf-8").splitlines(keepends=True)
    sample.write_text("".join([header_line, *random.Random(0).sample(lines, 300)]), "utf-8")
    return sample


def _small(arguments: argparse.Namespace) -> None:
    sets = {
        name: [data_file(arguments.data, name, part) for part in ("train", "test")]
        for name in ("sst2", "trec", "banking", "emotion")
    }
    with tempfile.TemporaryDirectory() as folder:
        sample, model = sample_of(sets["sst2"][0], Path(folder)), Path(folder, "model")
        sets["300 rows of sst2"] = [sample, sets["sst2"][1]]
        header("whole process", "seconds", "tf-idf's", "×", "test accuracy", "tf-idf's")
        for name, (train, test) in sets.items():
            ours = training(train, "--test", test, "--out", model, repeats=4)
            theirs = process(sys.executable, peers.__file__, "tfidf", train, test, repeats=3)
            times = ours.seconds, theirs.seconds, theirs.seconds / ours.seconds
            scores = (f"{done.printed['test']['accuracy']:.1%}" for done in (ours, theirs))
            row(name, *(f"{value:.1f}" for value in times), *scores)


def _imdb(arguments: argparse.Namespace) -> None:
    train, test = (data_file(arguments.data, "imdb", part) for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "imdb.safetensors")
        training(train, "--test", test, "--out", path)  # which also compiles the kernels
        runs = {
            " ".join(["rnn-torch train", *flags]): training(
                train, "--test", test, *flags, repeats=3
            )
            for flags in ([], ["--epochs", "1"], ["--model", "softmax"])
        }
        for name, module in ("tfidf", "sklearn"), ("fasttext", "fasttext"):
            if installed(module):
                runs[name] = process(sys.executable, peers.__file__, name, train, test, repeats=3)
        header("whole process", "seconds", "peak GB", "test accuracy")
        for name, (seconds, gigabytes, printed) in runs.items():
            row(name, f"{seconds:.1f}", f"{gigabytes:.2f}", f"{printed['test']['accuracy']:.2%}")

        model, texts = rnn_torch.load(path), peers.read(str(test))[1]
        times = race(
            {"all": [lambda: model.predict(texts)], "one": [lambda: model.predict(SENTENCE)]}
        )
        header("predicting", "")
        row(f"{len(texts):,} raw reviews", f"{times['all']:.2f} s")
        if "fasttext" in runs:
            row("the same by fastText", f"{runs['fasttext'].printed['predict_seconds']:.2f} s")
        row("one sentence", f"{times['one'] * 1e3:.3f} ms")
        cold = process(*RNN_TORCH, "predict", path, SENTENCE, "--json", repeats=5)
        row("rnn-torch predict, cold", f"{cold.seconds:.2f} s")
        row(
            "python -c 'import torch'",
            f"{process(sys.executable, '-c', 'import torch', repeats=5).seconds:.2f} s",
        )
        row("model file", f"{path.stat().st_size / 1e6:.0f} MB")
