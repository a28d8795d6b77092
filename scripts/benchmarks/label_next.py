"""200 rows that --label-next picks, against 200 random ones, added to 300 labelled rows."""

import argparse
import random
import statistics

import rnn_torch
from benchmarks import peers
from benchmarks.timing import data_file, header, row

SETS = "sst2", "trec", "banking", "emotion"
LABELLED, MORE, DRAWS = 300, 200, 10
Pairs = list[tuple[str, str]]


def _accuracy(model: rnn_torch.Classifier, test: tuple[list[str], list[str]]) -> float:
    true, texts = test
    return 100 * peers.accuracy(true, [each.label for each in model.predict(texts)])


def _draw(rows: Pairs, test: tuple[list[str], list[str]], seed: int) -> list[float]:
    rows = random.Random(seed).sample(rows, len(rows))
    first, rest = rows[:LABELLED], rows[LABELLED:]
    model = rnn_torch.train(first, quiet=True)
    picked = [rest[i] for i in model.label_next([text for _, text in rest], MORE)]
    later = [rnn_torch.train(first + more, quiet=True) for more in (rest[:MORE], picked)]
    return [_accuracy(each, test) for each in (model, *later)]


def run(arguments: argparse.Namespace) -> None:
    titles = f"{LABELLED} rows", f"and {MORE} random", f"and {MORE} by --label-next"
    header("test accuracy", *titles, "lead ± its standard error")
    for name in SETS:
        rows = list(zip(*peers.read(str(data_file(arguments.data, name, "train"))), strict=True))
        test = peers.read(str(data_file(arguments.data, name, "test")))
        draws = [_draw(rows, test, seed) for seed in range(DRAWS)]
        means = [f"{statistics.mean(column):.1f}" for column in zip(*draws, strict=True)]
        leads = [picked - by_chance for _, by_chance, picked in draws]
        error = statistics.stdev(leads) / DRAWS**0.5
        row(name, *means, f"{statistics.mean(leads):+.1f} ± {error:.1f}")
