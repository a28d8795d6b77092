"""A whole training step: lookup, recurrence, loss, backward and SGD, with sparse gradients."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.timing import Work, by_threads, data_file, header, race, row
from manual import elman
from rnn_torch import ElmanClassifier
from rnn_torch.data.examples import Request
from rnn_torch.data.reader import read
from rnn_torch.options import Reading
from rnn_torch.teaching.measure import assert_close
from rnn_torch.text import corpus
from rnn_torch.text.features import WORDS
from rnn_torch.training.optimizers import SGD
from rnn_torch.training.start import Rules

VOCABULARY, BATCH, BATCHES, LR = 50_000, 32, 16, 0.01
Batch = tuple[Tensor, Tensor, Tensor]


class Peer(nn.Module):
    def __init__(self, H: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, H, sparse=True)
        self.rnn, self.output = nn.RNN(H, H), nn.Linear(H, 2)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        states = self.rnn(self.embedding(tokens.T))[0]
        return self.output(states[lengths - 1, torch.arange(len(tokens), device=tokens.device)])

    def weights(self, one_hot: bool) -> dict[str, Tensor]:
        """The same function in our parameters."""
        rnn, table = self.rnn, self.embedding.weight
        W_xh, W_hh, b_xh, b_hh = rnn.parameters()
        first = {"W_xh": table @ W_xh.T} if one_hot else {"embedding": table, "W_xh": W_xh.T}
        rest = {
            "W_hh": W_hh.T,
            "b_h": b_xh + b_hh,
            "W_hy": self.output.weight.T,
            "b_y": self.output.bias,
        }
        return {name: value.detach().contiguous().clone() for name, value in (first | rest).items()}


def _batches(arguments: argparse.Namespace) -> list[Batch]:
    """Batches from all along the texts, sorted by length."""
    rng = np.random.default_rng(0)
    if arguments.data:
        texts = read(data_file(arguments.data, "imdb", "train"), Request(Reading())).texts
        fitted = corpus.of_texts(
            texts, "unicode", WORDS, False, corpus.Wanted(VOCABULARY - 1)
        ).texts
        ids, lengths = fitted.ids[:, 0], fitted.lengths
    else:
        print("No --data: lengths are drawn log-normal with IMDB's mean, and words by Zipf's law.")
        lengths = rng.lognormal(5.4, 0.6, 25_000).astype(int) + 1
        ids = (VOCABULARY ** rng.random(lengths.sum())).astype(int)
    starts, order, batches = lengths.cumsum() - lengths, lengths.argsort(), []
    for i in range(BATCHES):
        rows = order[int((i + 0.5) * len(order) / BATCHES) :][:BATCH]
        tokens = ids.take(starts[rows, None] + np.arange(lengths[rows].max()), mode="clip")
        arrays = tokens, lengths[rows], rng.integers(2, size=BATCH)
        a, b, c = (
            torch.tensor(array, dtype=torch.int64, device=arguments.device) for array in arrays
        )
        batches.append((a, b, c))
    return batches


def torch_epoch(net: nn.Module, loss_of: Callable[..., Tensor], batches: list[Any]) -> Work:
    """The loop that a user of the module would write."""
    optimizer = torch.optim.SGD(net.parameters(), lr=LR)

    def work() -> float:
        for batch in batches:
            optimizer.zero_grad()
            loss = loss_of(net, *batch)
            loss.backward()
            optimizer.step()
        return loss.item()  # which also waits for a GPU

    return work


def trainer_epoch(net: nn.Module, loss_of: Callable[..., Tensor], batches: list[Any]) -> Work:
    """The step of `rnn-torch train`, which has an SGD of its own."""
    named = dict(net.named_parameters())
    rates = {name: np.ones((), np.float32) for name in named}
    optimizer = SGD(named, Rules("sgd", rates, clip={}, l2={}, decays={}), saved={})

    def work() -> float:
        for batch in batches:
            loss = loss_of(net, *batch)
            grads = torch.autograd.grad(loss, list(named.values()))
            optimizer.step(dict(zip(named, grads, strict=True)), LR)
        return loss.item()

    return work


def _loss(net: nn.Module, tokens: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(net(tokens, lengths), labels)


def _manual_epoch(weights: dict[str, Any], batches: list[Batch]) -> Work:
    def work() -> None:
        for tokens, lengths, labels in batches:
            grads = elman.loss_and_grads(weights, tokens, lengths, labels, sparse=True)[1]
            elman.sgd_step(weights, grads, LR)

    return work


def run(arguments: argparse.Namespace) -> None:
    batches, device = _batches(arguments), arguments.device
    words = sum(int(batch[1].sum()) for batch in batches)
    print("The one-hot model does half the arithmetic of the others.")
    header("H", "model", "k tokens/s", "× nn.Embedding + nn.RNN")
    for H in (64, 128):
        torch.manual_seed(0)
        peer = Peer(H).to(device)
        runners = {"nn.Embedding + nn.RNN": by_threads(torch_epoch(peer, _loss, batches))}
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            expected = {"logits": peer(*batches[0][:2]).cpu()}
        for name, width in ("one-hot", None), ("embedded", H):
            for impl in ["auto"] if device == "cpu" else ["auto", "fused"]:
                net = ElmanClassifier(VOCABULARY, H, 2, width, impl, sparse=True).to(device)
                net.load_state_dict(peer.weights(one_hot=not width))
                assert_close({"logits": net(*batches[0][:2]).detach().cpu()}, expected, 1e-4)
                for update, epoch in ("our SGD", trainer_epoch), ("torch.optim", torch_epoch):
                    runners[f"{name}, {impl}, {update}"] = by_threads(epoch(net, _loss, batches))
            if device == "cpu":
                weights = {k: v.numpy() for k, v in peer.weights(one_hot=not width).items()}
                assert_close({"logits": elman.forward(weights, *batches[0][:2])[0]}, expected, 1e-4)
                runners[f"manual.elman, {name}"] = [_manual_epoch(weights, batches)]
        times = race(runners, rounds=5)
        for name, seconds in times.items():
            row(
                H,
                name,
                f"{words / seconds / 1e3:,.0f}",
                f"{times['nn.Embedding + nn.RNN'] / seconds:.1f}",
            )
