"""The taggers' test scores, with each kind of vectors."""

import argparse
from typing import Any

from benchmarks.accuracy import mean_score
from benchmarks.timing import data_file, header, row

CASED = "google-bert/bert-base-cased"


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.data
    tables = {
        "none": None,
        "GloVe": data_file(folder, "glove", "glove"),
        "english": "english",
        CASED: CASED,
    }
    models: dict[str, Any] = {"window": {"model": "window"}, "GRU alone": {"recipe": "two-way"}}
    models["the default: both"] = {}
    header("test F1, %", "--vectors", *models)
    for name, titles in (
        ("wikigold", ["none", "GloVe", CASED]),
        ("wnut17", ["none", "GloVe", "english"]),
    ):
        for title in titles:
            scores = [
                mean_score(folder, name, "f1", vectors=tables[title], **how)
                for how in models.values()
            ]
            row(name, title, *scores)
