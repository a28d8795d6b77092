"""Test scores with no flags, beside the same model with W_hh frozen and the softmax baseline."""

import argparse
import statistics
from pathlib import Path
from typing import Any

import rnn_torch
from benchmarks.timing import data_file, header, row

WNUT = "wnut17train", "emerging.dev", "emerging.test"


def mean_score(folder: Path, name: str, figure: str, **options: Any) -> str:
    names = WNUT if name == "wnut17" else ("train", "valid", "test")
    train, test = (data_file(folder, name, part) for part in names[::2])
    valid = next((folder / name).glob(f"{names[1]}.*"), None)
    models: list[Any] = [
        rnn_torch.train(train, valid, test=test, seed=s, quiet=True, **options) for s in range(3)
    ]
    return f"{100 * statistics.mean(model.summary['test'][figure] for model in models):.2f}"


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.data
    glove = data_file(folder, "glove", "glove")
    header("test accuracy, %", "elman", "W_hh frozen", "softmax")
    variants: list[dict[str, Any]] = [{}, {"freeze_recurrence": True}, {"model": "softmax"}]
    for name in "imdb", "sst2", "sst5", "trec", "banking", "emotion", "nsmc", "order":
        row(name, *(mean_score(folder, name, "accuracy", **options) for options in variants))
    for frozen in False, True:
        score = mean_score(folder, "sst2", "accuracy", vectors=glove, freeze_vectors=frozen)
        row(f"sst2, GloVe {'frozen' if frozen else 'fine-tuned'}", score, "", "")
    header("test F1, %", "window", "with GloVe")
    for name in "wikigold", "wnut17":
        row(name, mean_score(folder, name, "f1"), mean_score(folder, name, "f1", vectors=glove))
