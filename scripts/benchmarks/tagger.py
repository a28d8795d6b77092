"""The window tagger's training step against plain PyTorch, and tagging against CRFsuite."""

import argparse
import functools
import tempfile
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import rnn_torch
from benchmarks.entities import CASED
from benchmarks.step import torch_epoch, trainer_epoch
from benchmarks.timing import Work, by_threads, data_file, header, installed, race, row
from rnn_torch.data.examples import Examples, Request
from rnn_torch.data.reader import read
from rnn_torch.models.network import as_module
from rnn_torch.models.registry import WINDOW
from rnn_torch.options import Reading
from rnn_torch.teaching.measure import assert_close
from rnn_torch.text.word_features import feature_lines


class Plain(nn.Module):
    """The same network, from nn.Embedding and nn.Linear."""

    def __init__(self, weights: dict[str, Any]) -> None:
        super().__init__()
        embedding, W, b, U = (torch.tensor(weights[name]) for name in ("embedding", "W", "b", "U"))
        self.embedding = nn.Embedding.from_pretrained(embedding, False, padding_idx=0, sparse=True)
        self.hidden, self.output = nn.Linear(*W.shape), nn.Linear(len(U), U.shape[1], bias=False)
        self.embedding.weight.data[0] = 0
        self.hidden.load_state_dict({"weight": W.T, "bias": b})
        self.output.load_state_dict({"weight": U.T})

    def forward(self, tokens: Tensor, lengths: Tensor, scale: Tensor) -> Tensor:
        padded = F.pad(
            self.embedding(tokens).sum(dim=2), (0, 0, 2, 2)
        )  # unknowns and padding are id 0
        x = torch.cat([padded[:, i : i + tokens.shape[1]] for i in range(5)], dim=2)
        return self.output(self.hidden(x).relu())


def _loss(net: nn.Module, tokens: Tensor, lengths: Tensor, scale: Tensor, tags: Tensor) -> Tensor:
    return F.cross_entropy(net(tokens, lengths, scale).flatten(0, 1), tags.flatten())


def _training(model: Any, train: Examples, size: int, ours_by: Any) -> dict[str, float]:
    order, batches = np.argsort([len(words) for words in train.texts]), []
    for start in range(0, len(order), size):
        part = train.take(order[start : start + size])
        tokens, lengths, scale = map(torch.from_numpy, model.encode(part.texts))
        tags = torch.full(tokens.shape[:2], -100)
        tags[torch.arange(tags.shape[1]) < lengths[:, None]] = torch.from_numpy(
            model.task.truth(part).targets
        )
        batches.append((tokens, lengths, scale, tags))
    weights = {name: value.copy() for name, value in model.weights.items()}
    nets = {
        "ours": as_module(WINDOW, weights, activation="relu", sparse=True),
        "peer": Plain(weights),
    }
    ours, peer = ({"loss": _loss(net, *batches[-1]).item()} for net in nets.values())
    assert_close(ours, peer, 1e-4)
    epochs = {"ours": ours_by, "peer": torch_epoch}
    return race(
        {k: by_threads(epochs[k](net, _loss, batches)) for k, net in nets.items()}, rounds=5
    )


def _crf(train: Examples, test: Examples, path: str) -> Work:
    """Words and shapes in a window of five, and the word's affixes."""
    import pycrfsuite

    def features(words: list[str]) -> list[list[str]]:
        own = [feature_lines(word).split("\n") for word in words]
        near = [range(max(i - 2, 0), min(i + 3, len(own))) for i in range(len(own))]
        return [
            [f"{j - i}{own[j][k]}" for j in near[i] for k in (0, 2)] + own[i][4:8]
            for i in range(len(own))
        ]

    trainer = pycrfsuite.Trainer(params={"c1": 0.1, "c2": 0.1, "max_iterations": 60}, verbose=False)
    for words, tags in zip(train.texts, train.labels, strict=True):
        trainer.append(features(words), tags)
    trainer.train(path)
    tagger = pycrfsuite.Tagger()
    tagger.open(path)
    return lambda: [tagger.tag(features(words)) for words in test.texts]


def run(arguments: argparse.Namespace) -> None:
    train, test = (
        read(data_file(arguments.data, "wikigold", p), Request(Reading()))
        for p in ("train", "test")
    )
    model: Any = rnn_torch.train(
        data_file(arguments.data, "wikigold", "train"), model="window", quiet=True
    )
    header("WikiGold", "k words/s", "the peer's", "×")

    def report(name: str, examples: Examples, times: dict[str, float]) -> None:
        words = sum(map(len, examples.texts))
        speeds = [f"{words / times[who] / 1e3:,.0f}" for who in ("ours", "peer")]
        row(name, *speeds, f"{times['peer'] / times['ours']:.1f}")

    for size in 16, 64:
        for update, epoch in ("our SGD", trainer_epoch), ("torch.optim", torch_epoch):
            title = f"training on {size} sentences, {update}, against plain PyTorch"
            report(title, train, _training(model, train, size, epoch))
    if installed("pycrfsuite"):
        from seqeval.metrics import f1_score

        models = {"window": model, "the default": rnn_torch.train(train, quiet=True)}
        models["GRU alone"] = rnn_torch.train(train, recipe="two-way", quiet=True)
        models["the default, cased BERT's table"] = rnn_torch.train(
            train, vectors=CASED, quiet=True
        )
        with tempfile.TemporaryDirectory() as folder:
            crf = _crf(train, test, f"{folder}/crf")
            for name, tagger in models.items():
                taggers: dict[str, Work] = {
                    "ours": functools.partial(tagger.tag, test.texts),
                    "peer": crf,
                }
                f1 = [f"{f1_score(test.labels, tag()):.1%}" for tag in taggers.values()]
                times = race({who: [tag] for who, tag in taggers.items()})
                report(f"tagging by {name}, against CRFsuite (F1 {f1[0]} and {f1[1]})", test, times)
