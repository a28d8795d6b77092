"""Test scores with no flags, beside the same model with W_hh frozen, and the other models."""

import argparse
import statistics
from pathlib import Path
from typing import Any

import rnn_torch
from benchmarks.timing import data_file, header, row

WNUT = "wnut17train", "emerging.dev", "emerging.test"
LARGE = "imdb", "nsmc"  # these run with one seed
VARIANTS: dict[str, dict[str, Any]] = {
    "elman": {},
    "W_hh frozen": {"freeze_recurrence": True},
    "softmax": {"model": "softmax"},
    "gru alone": {"model": "gru", "recipe": "gated"},
    "lstm alone": {"model": "lstm", "recipe": "gated"},
    "gru + elman": {"model": "gru"},
    "lstm + elman": {"model": "lstm"},
}


def mean_score(folder: Path, name: str, figure: str, seeds: int = 3, **options: Any) -> str:
    names = WNUT if name == "wnut17" else ("train", "valid", "test")
    train, test = (data_file(folder, name, part) for part in names[::2])
    valid = next((folder / name).glob(f"{names[1]}.*"), None)
    models: list[Any] = [
        rnn_torch.train(train, valid, test=test, seed=s, quiet=True, **options)
        for s in range(seeds)
    ]
    return f"{100 * statistics.mean(model.summary['test'][figure] for model in models):.2f}"


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.data
    header("test accuracy, %", *VARIANTS)
    for name in "sst2", "sst5", "trec", "banking", "emotion", "order", "imdb", "nsmc":
        seeds = 1 if name in LARGE else 3
        scores = [mean_score(folder, name, "accuracy", seeds, **how) for how in VARIANTS.values()]
        row(name, *scores)
