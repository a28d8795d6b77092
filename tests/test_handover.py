"""From a trained model into other people's code."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import rnn_torch
from tests import samples

TEXTS = ["a superb film", "", "Anna lives in Oslo"]


@pytest.mark.parametrize("kind", samples.DATA)
def test_the_module_takes_encode_as_it_comes_and_has_its_own_weights(saved, kind):
    model = rnn_torch.load(saved[kind])
    net, expected = model.to_module(), model.predict_proba(TEXTS)
    p = net(*model.encode(TEXTS)).softmax(dim=-1).detach().numpy()
    for found, wanted in zip(p, expected, strict=True):
        assert np.allclose(found[: len(wanted)], wanted, atol=1e-5)

    for parameter in net.parameters():
        parameter.data.zero_()
    assert np.array_equal(model.predict_proba(TEXTS)[0], expected[0])
    model.weights = net.state_dict()
    assert np.ptp(model.predict_proba(TEXTS)[0]) == 0


@pytest.mark.grid(1)
@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.Adam])
@pytest.mark.parametrize("kind", ["elman", "softmax", "lstm"])
def test_fine_tuning_by_the_parameter_groups_keeps_the_model_and_learns(kind, optimizer):
    def long(rows):  # since a change to W_hh acts at every word
        return [(label, " ".join([text] * 8)) for label, text in rows]

    model, more = (
        rnn_torch.train(long(samples.noisy(1500)), model=kind),
        long(samples.noisy(1500, 1)),
    )
    test = long(samples.noisy(1500, 2))
    before, loss_before = model.evaluate(test)["accuracy"], model.evaluate(more)["loss"]
    net = model.to_module()
    step = optimizer(rnn_torch.parameter_groups(net, optimizer.__name__.lower()))
    for start in range(0, len(more), 32):
        labels, texts = zip(*more[start : start + 32], strict=True)
        step.zero_grad()
        targets = torch.tensor(list(map(model.labels.index, labels)))
        torch.nn.functional.cross_entropy(net(*model.encode(texts)), targets).backward()
        step.step()
    model.weights = net.state_dict()
    assert model.evaluate(test)["accuracy"] > before - 0.01
    assert model.evaluate(more)["loss"] < loss_before


def test_on_epoch_gets_each_epochs_figures_and_the_file_keeps_the_summary(tmp_path):
    seen = []
    model = rnn_torch.train(samples.reviews(), epochs=3, on_epoch=seen.append, out=tmp_path / "m")
    assert seen == [{"recipe": "memory"} | epoch for epoch in model.summary["history"]]
    assert rnn_torch.load(tmp_path / "m").summary == model.summary and len(seen) == 3


def test_serving_needs_only_numpy_numba_and_safetensors(saved):
    hidden = ["torch", "polars", "pooch", "typer", "rich", "matplotlib", "filelock", "scipy"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({hidden})); import rnn_torch\n"
        "print(*(rnn_torch.load(path).predict('superb').label for path in sys.argv[1:]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, saved["elman"], saved["lstm"]])
    assert printed.split() == [b"positive"] * 2


def test_balance_finds_more_of_a_rare_class(tmp_path):
    def unbalanced(seed):
        rows = samples.noisy(6000, seed)
        return [row for i, row in enumerate(rows) if row[0] == "0" or i % 24 == 1]

    plain, balanced = (
        rnn_torch.train(unbalanced(0), test=unbalanced(1), balance=flag, out=tmp_path / "m").summary
        for flag in (False, True)
    )
    recalls = [summary["test"]["per_class"]["1"]["recall"] for summary in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.1 and balanced["test"]["f1"] > plain["test"]["f1"]
    assert rnn_torch.load(tmp_path / "m").evaluate(unbalanced(1)) == balanced["test"]
