"""How far a class's estimated share of a file is from the truth, after training on few rows."""

import argparse
from collections import defaultdict

import numpy as np

import rnn_torch
from benchmarks import peers
from benchmarks.timing import data_file, header, row

SETS = "sst2", "sst5", "trec", "emotion"
TRAINED_ON, FILE_ROWS, DRAWS = 300, 1500, 10


def run(arguments: argparse.Namespace) -> None:
    found = defaultdict(list)
    for name in SETS:
        labels, texts = map(np.array, peers.read(str(data_file(arguments.data, name, "train"))))
        for seed in range(100, 100 + DRAWS):
            rng = np.random.default_rng(seed)
            seen, rest = np.split(rng.permutation(len(texts)), [TRAINED_ON])
            model = rnn_torch.train(zip(labels[seen], texts[seen], strict=True), quiet=True)
            rest = rest[np.isin(labels[rest], model.labels)]
            marks = labels[rest, None] == model.labels
            usual = marks.mean(axis=0)
            mixes = {"as in training": usual, "even": np.full(len(usual), 1 / len(usual))}
            mixes["random"] = rng.dirichlet(np.full(len(usual), 1.5))
            for title, mix in mixes.items():
                chances = marks @ (mix / usual)
                drawn = rng.choice(len(rest), FILE_ROWS, p=chances / chances.sum())
                true, file = marks[drawn].mean(axis=0), texts[rest[drawn]].tolist()
                predicted = np.array([result.label for result in model.predict(file)])
                counted = (predicted[:, None] == model.labels).mean(axis=0)
                share, low, high = np.array([each[1:] for each in model.shares(file)]).T
                holds = (low <= true) & (true <= high)
                errors = np.abs(counted - true).mean(), np.abs(share - true).mean()
                found[title].append([*errors, holds.mean()])
    header("the file's mix", "error of counting, points", "error of the estimate", "interval holds")
    for title, figures in found.items():
        counting, estimate, held = 100 * np.mean(figures, axis=0)
        row(title, f"{counting:.1f}", f"{estimate:.1f}", f"{held:.0f}%")
