"""Default runs on samples of each data set, as they are and with a near-copy of every row."""

import argparse
import random
import statistics
import warnings
from collections.abc import Callable
from typing import NamedTuple

import rnn_torch
from benchmarks import peers
from benchmarks.timing import data_file, header, row
from rnn_torch.data.examples import Request
from rnn_torch.data.reader import read
from rnn_torch.options import Reading

SETS = "sst2", "sst5", "trec", "banking", "emotion", "imdb", "nsmc"
DRAWS = {20: 4, 50: 4, 100: 4, 300: 6, 1000: 2, 3000: 1}  # by rows; each is run both ways
TEST_ROWS = 3000
NEAR_COPIES: list[Callable[[str], str]] = [
    lambda text: f"{text} ",
    str.upper,
    lambda text: f"{text} #{len(text) * 997}",
    lambda text: f"RT @name{len(text)}: {text}",
]
Pairs = list[tuple[str, str]]


class Outcome(NamedTuple):
    """In points of accuracy."""

    lead: float  # over tf-idf
    error: float  # of the validation score, against the test score
    covered: bool  # whether the 95% interval holds the test score


def _pairs(arguments: argparse.Namespace, name: str, part: str) -> Pairs:
    examples = read(data_file(arguments.data, name, part), Request(Reading()))
    return list(zip(examples.labels, examples.texts, strict=True))


def _outcome(train: Pairs, test: Pairs) -> Outcome | None:
    """A test row of a class that the sample lacks counts as wrong for both."""
    try:
        model = rnn_torch.train(train, quiet=True)
    except rnn_torch.InputError:  # nearly every row has a class of its own
        return None
    true, texts = map(list, zip(*test, strict=True))
    labels, train_texts = map(list, zip(*train, strict=True))
    with warnings.catch_warnings(action="ignore"):
        theirs = peers.tfidf((labels, train_texts), texts)[0]
    ours = [result.label for result in model.predict(texts)]
    accuracy, valid = peers.accuracy(true, ours), model.summary["valid"]
    if valid is None:  # no class has two different texts
        return None
    low, high = valid["accuracy_interval"]
    lead = accuracy - peers.accuracy(true, theirs)
    return Outcome(100 * lead, 100 * abs(valid["accuracy"] - accuracy), low <= accuracy <= high)


def run(arguments: argparse.Namespace) -> None:
    outcomes: dict[tuple[int, bool], dict[str, list[Outcome]]] = {}
    for name in SETS:
        rows, test = _pairs(arguments, name, "train"), _pairs(arguments, name, "test")
        test = random.Random(0).sample(test, min(len(test), TEST_ROWS))
        for size, draws in DRAWS.items():
            for seed in range(draws):
                sample = random.Random(seed).sample(rows, size)
                copies = [(label, NEAR_COPIES[seed % 4](text)) for label, text in sample]
                for copied, train in (False, sample), (True, sample + copies):
                    if outcome := _outcome(train, test):
                        outcomes.setdefault((size, copied), {}).setdefault(name, []).append(outcome)

    titles = "runs", "mean lead over tf-idf", "least lead", "mean error of the shown score"
    header("rows", *titles, "interval holds")
    for (size, copied), by_set in sorted(outcomes.items()):
        every = [outcome for some in by_set.values() for outcome in some]
        least, where = min(
            (outcome.lead, name) for name, some in by_set.items() for outcome in some
        )
        leads, errors, covered = map(statistics.mean, zip(*every, strict=True))
        title = f"{size:,}, each twice" if copied else f"{size:,}"
        row(
            title,
            len(every),
            f"{leads:+.1f}",
            f"{least:+.1f} ({where})",
            f"{errors:.1f}",
            f"{covered:.0%}",
        )
