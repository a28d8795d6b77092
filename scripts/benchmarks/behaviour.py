"""Negation and contrast, on sentences from templates that no model is trained on."""

import argparse
import itertools
import tempfile
from pathlib import Path
from typing import Any

import rnn_torch
from benchmarks.peers import accuracy
from benchmarks.timing import header, row, training

THINGS = "film", "story", "meal", "hotel", "album", "service"
WORDS = {
    "positive": ("good", "great", "funny", "enjoyable", "interesting", "impressive"),
    "negative": ("bad", "boring", "awful", "dull", "terrible", "annoying"),
}
PLAIN = "the {} was {}", "this {} is really {}", "I thought the {} was {}."
NEGATED = "the {} was not {}", "this {} isn't {}", "The {} was not very {}."
CONTRASTED = "the idea was {2} but the {0} was {1}", "The start is {2}, but the {0} is {1}."
ENGLISH = ["--vectors", "english"]
MODELS = {
    "the default": [],
    "Elman over vectors + the default": ENGLISH,
    "GRU over vectors alone": ["--model", "gru", "--recipe", "last", *ENGLISH],
    "GRU over vectors + the default": ["--model", "gru", *ENGLISH],
    "LSTM over vectors alone": ["--model", "lstm", "--recipe", "last", *ENGLISH],
    "LSTM over vectors + the default": ["--model", "lstm", *ENGLISH],
}


def suites() -> dict[str, list[tuple[str, str]]]:
    """(label, text) pairs."""
    found: dict[str, list[tuple[str, str]]] = {"plain": [], "not good": [], "not bad": []}
    found["X but Y"] = []
    for label, opposite in itertools.permutations(WORDS):
        negated = found["not good" if label == "positive" else "not bad"]
        for thing, word in itertools.product(THINGS, WORDS[label]):
            found["plain"] += [(label, template.format(thing, word)) for template in PLAIN]
            negated += [(opposite, template.format(thing, word)) for template in NEGATED]
            for template, other in itertools.product(CONTRASTED, WORDS[opposite]):
                found["X but Y"].append((label, template.format(thing, word, other)))
    return found


def accuracies(model: Any) -> list[str]:
    shares = []
    for pairs in suites().values():
        labels, texts = map(list, zip(*pairs, strict=True))
        shares.append(accuracy(labels, [result.label for result in model.predict(texts)]))
    return [f"{100 * share:.0f}" for share in shares]


def run(arguments: argparse.Namespace) -> None:
    header("trained on sst2-phrases", "seconds", "SST-2 test", *suites())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        for title, flags in MODELS.items():
            seconds, _, printed = training("sst2-phrases", *flags, "--out", path)
            on_sst2 = f"{100 * printed['test']['accuracy']:.1f}"
            row(title, f"{seconds:.0f}", on_sst2, *accuracies(rnn_torch.load(path)))
