"""`predict --file --out` on a million rows, against pandas with a scikit-learn pipeline."""

import argparse
import pickle
import random
import sys
import tempfile
from pathlib import Path

import polars

import rnn_torch
from benchmarks import peers
from benchmarks.timing import RNN_TORCH, data_file, header, process, row

ROWS = 1_000_000
PEER = """
import pickle, sys, pandas
pipeline, source, out = pickle.load(open(sys.argv[1], "rb")), *sys.argv[2:]
frame = pandas.read_csv(source, dtype=str, keep_default_na=False)
p = pipeline.predict_proba(frame["text"])
frame["predicted"] = pipeline.classes_[p.argmax(axis=1)]
frame["probability"] = p.max(axis=1).round(4)
frame.to_csv(out, index=False)
"""


def run(arguments: argparse.Namespace) -> None:
    path = data_file(arguments.data, "sst2", "train")
    train = peers.read(str(path))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rnn_torch.train(path, out=folder / "model", quiet=True)
        (folder / "pipeline").write_bytes(pickle.dumps(peers.tfidf_pipeline(train)))
        ids = [f"{i:08}" for i in range(ROWS)]
        frame = polars.DataFrame({"id": ids, "text": random.Random(0).choices(train[1], k=ROWS)})
        frame.write_csv(folder / "in.csv")
        frame.write_parquet(folder / "in.parquet")
        frame.write_ndjson(folder / "in.jsonl")

        header("a million SST-2 sentences", "seconds", "peak GB")
        for suffix in ".csv", ".parquet", ".jsonl":
            files = "--file", folder / f"in{suffix}", "--out", folder / f"out{suffix}"
            done = process(*RNN_TORCH, "predict", folder / "model", *files)
            row(f"rnn-torch predict, {suffix}", f"{done.seconds:.1f}", f"{done.gigabytes:.2f}")
        done = process(
            sys.executable, "-c", PEER, *(folder / f for f in ("pipeline", "in.csv", "out.csv"))
        )
        row("pandas and tf-idf, .csv", f"{done.seconds:.1f}", f"{done.gigabytes:.2f}")
