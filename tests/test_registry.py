"""A model from outside the package is its two twins and one entry."""

import types

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import rnn_torch
from manual.losses import cross_entropy
from manual.words import lookup, lookup_backward, real_words
from rnn_torch.models import registry
from rnn_torch.models.recipes import Recipe
from rnn_torch.modules import words
from rnn_torch.teaching.measure import assert_close
from rnn_torch.teaching.parity import random_case, results
from tests import samples


def forward(weights, tokens, lengths, scale=None):
    batch = real_words(weights["E"], tokens, lengths, scale)
    a = np.tanh(lookup(weights["E"], batch).sum(axis=1))
    return a @ weights["U"], (batch, a)


def loss_and_grads(weights, tokens, lengths, labels, scale=None, sparse=False):
    y, (batch, a) = forward(weights, tokens, lengths, scale)
    loss, dy = cross_entropy(y, labels)
    dx = (dy @ weights["U"].T * (1 - a**2))[:, None].repeat(batch.real.shape[1], axis=1)
    return loss, {"U": a.T @ dy, "E": lookup_backward(weights["E"], batch, dx, sparse)}


class SquashedBag(torch.nn.Module):
    def __init__(self, sizes, impl, sparse):
        super().__init__()
        self.sparse = sparse
        self.E = torch.nn.Parameter(torch.empty(sizes.features, sizes.hidden))
        self.U = torch.nn.Parameter(torch.empty(sizes.hidden, sizes.outputs))

    def forward(self, tokens, lengths, scale=None):
        batch = words.checked(self.E, tokens, lengths, scale)
        return words.lookup(self.E, batch, self.sparse).sum(dim=1).tanh() @ self.U

    def loss(self, tokens, lengths, labels, scale=None):
        return F.cross_entropy(self(tokens, lengths, scale), labels)


TOY = registry.Architecture(
    "toy",
    task="classify",
    twin=types.SimpleNamespace(forward=forward, loss_and_grads=loss_and_grads),
    module=SquashedBag,
    shapes=lambda sizes: {"E": (sizes.features, sizes.hidden), "U": (sizes.hidden, sizes.outputs)},
    sizes=lambda weights: registry.Sizes(len(weights["E"]), *weights["U"].shape[::-1]),
    recipes=(Recipe("plain", rate=1.0),),
)


@pytest.fixture(autouse=True)
def registered():
    yield registry.register(TOY)
    registry.ARCHITECTURES.remove(TOY)


def test_it_trains_on_both_backends_saves_loads_and_predicts(cli, tmp_path):
    data = samples.write_tsv(tmp_path / "data", samples.reviews())
    by_twin = rnn_torch.train(data, model="toy", backend="manual", epochs=10)
    assert cli("train", data, "--model", "toy", "--epochs", 10, "--out", "toy").code == 0
    loaded = rnn_torch.load("toy")
    assert_close(loaded.weights, by_twin.weights, 1e-4)
    assert loaded.evaluate(samples.reviews(seed=1))["accuracy"] > 0.95
    assert cli("predict", "toy", "so superb").out.startswith("positive")
    assert (
        "--vectors does not go with the toy"
        in cli("train", data, "--model=toy", "--vectors=v").code
    )


def test_it_passes_parity(cli):
    case = random_case(TOY, seed=0, lengths=[4, 0, 9], features=2)
    assert_close(results(case, "manual"), results(case, "autograd"), 1e-10)
    assert "toy, to classify" in cli("check").out


@pytest.mark.parametrize(
    "architecture", list(registry.ARCHITECTURES), ids=lambda entry: f"{entry.name}-{entry.task}"
)
def test_a_model_trains_and_predicts_by_the_same_kernel(architecture):
    net = architecture.module(registry.Sizes(5, 2, hidden=3, embedding=4))
    assert architecture.kernel is not None and net.kernel() is architecture.kernel
