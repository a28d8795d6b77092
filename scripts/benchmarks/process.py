"""Whole processes on IMDB, from the raw files to the test score, and then predicting."""

import argparse
import sys
import tempfile
from pathlib import Path

import rnn_torch
from benchmarks import peers
from benchmarks.timing import RNN_TORCH, data_file, header, installed, process, race, row, training


def run(arguments: argparse.Namespace) -> None:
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
        sentence = "It is a quiet triumph, with a cast that never once strikes a false note."
        times = race(
            {"all": [lambda: model.predict(texts)], "one": [lambda: model.predict(sentence)]}
        )
        header("predicting", "")
        row(f"{len(texts):,} raw reviews", f"{times['all']:.2f} s")
        if "fasttext" in runs:
            row("the same by fastText", f"{runs['fasttext'].printed['predict_seconds']:.2f} s")
        row("one sentence", f"{times['one'] * 1e3:.3f} ms")
        cold = process(*RNN_TORCH, "predict", path, sentence, "--json", repeats=5)
        row("rnn-torch predict, cold", f"{cold.seconds:.2f} s")
        row(
            "python -c 'import torch'",
            f"{process(sys.executable, '-c', 'import torch', repeats=5).seconds:.2f} s",
        )
        row("model file", f"{path.stat().st_size / 1e6:.0f} MB")
