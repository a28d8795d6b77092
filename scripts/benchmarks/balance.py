"""`--balance` on unbalanced cuts of the data sets, against a balanced logistic regression."""

import argparse
import random
from collections import Counter

import numpy as np

import rnn_torch
from benchmarks import peers
from benchmarks.timing import data_file, header, row

CUTS = [("emotion", 2000, 0.05), ("sst2", 2000, 0.05), ("sst2", 3500, 0.15), ("trec", 3000, 0.03)]
CUTS += [("imdb", 5000, 0.05)]  # (data, rows, the rare class's share)
DRAWS = 3
Pairs = list[tuple[str, str]]


def cut(pairs: Pairs, rare: str, rows: int, share: float, seed: int) -> Pairs:
    """One class against the rest."""
    rng = random.Random(seed)
    few, rest = (
        [text for label, text in pairs if (label == rare) == flag] for flag in (True, False)
    )
    rest = rng.sample(rest, min(round(rows * (1 - share)), len(rest)))
    few = rng.sample(few, min(round(len(rest) * share / (1 - share)), len(few)))
    return [("rare", text) for text in few] + [("rest", text) for text in rest]


def figures(train: Pairs, test: Pairs) -> list[float]:
    """The rare class's recall and the macro F1: without the flag, with it, and the peers'."""
    from sklearn.metrics import f1_score, recall_score

    (labels, train_texts), (true, texts) = (
        map(list, zip(*part, strict=True)) for part in (train, test)
    )
    models = [rnn_torch.train(train, balance=flag, quiet=True) for flag in (False, True)]
    answers = [[result.label for result in model.predict(texts)] for model in models]
    for C in 1, 10:
        answers.append(peers.tfidf_pipeline((labels, train_texts), C, "balanced").predict(texts))
    scores = []
    for found in answers:
        scores += [
            recall_score(true, found, pos_label="rare"),
            f1_score(true, found, average="macro"),
        ]
    return scores


def run(arguments: argparse.Namespace) -> None:
    header("rare class's recall, macro F1", "default", "--balance", "balanced tf-idf, C=1", "C=10")
    for name, rows, share in CUTS:
        files = (str(data_file(arguments.data, name, part)) for part in ("train", "test"))
        train, test = (list(zip(*peers.read(file), strict=True)) for file in files)
        rare = Counter(label for label, _ in train).most_common()[0][0]
        test = cut(test, rare, 10_000, share, seed=0)
        means = np.mean(
            [figures(cut(train, rare, rows, share, s), test) for s in range(DRAWS)], axis=0
        )
        cells = [f"{recall:.2f}, {f1:.2f}" for recall, f1 in means.reshape(-1, 2)]
        row(f"{share:.0%} of {rows:,} rows of {name}", *cells)
