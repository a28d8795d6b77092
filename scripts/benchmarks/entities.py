"""The taggers' test scores, with each kind of vectors."""

import argparse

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
    runs = [(name, model) for name in ("wikigold", "wnut17") for model in ("window", "gru")]
    header("test F1, %, by --vectors", *(f"{name}, {model}" for name, model in runs))
    for title, vectors in tables.items():
        row(
            title,
            *(mean_score(folder, name, "f1", model=model, vectors=vectors) for name, model in runs),
        )
