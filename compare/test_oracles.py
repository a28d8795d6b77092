"""Checks that share no code with ours: finite differences, torch's layers and scikit-learn."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from compare.cases import every_kind
from manual import softmax
from manual.differences import finite_differences
from manual.sgd import sgd_step
from rnn_torch import SoftmaxClassifier
from rnn_torch.models.registry import ELMAN, GRU, LSTM
from rnn_torch.teaching.measure import assert_close
from rnn_torch.teaching.parity import IMPLEMENTATIONS, random_case, results

every_impl = pytest.mark.parametrize("impl", IMPLEMENTATIONS)


@pytest.mark.grid(5)
@every_kind
def test_central_finite_differences(kind):
    case = random_case(seed=4, lengths=[5, 0, 2], hidden=3, **kind)
    slopes = finite_differences(lambda _: results(case, "manual")["loss"], case.weights)
    expected = {f"d{name}": slope for name, slope in slopes.items()}
    for impl in IMPLEMENTATIONS:
        assert_close(results(case, impl), expected, 1e-7)  # a difference is only good to ε / step


@every_impl
@pytest.mark.parametrize("embedding", [None, 5])
@pytest.mark.parametrize("lengths", [[1], [2], [3], [500], [4, 9, 1, 9]], ids=str)
@pytest.mark.parametrize(
    ("architecture", "layer"),
    [(ELMAN, torch.nn.RNN), (GRU, torch.nn.GRU), (LSTM, torch.nn.LSTM)],
    ids=["elman", "gru", "lstm"],
)
def test_torchs_layers(architecture, layer, impl, embedding, lengths):
    case = random_case(architecture, 5, lengths, embedding=embedding)
    w = {name: torch.tensor(value, requires_grad=True) for name, value in case.weights.items()}
    rnn = layer(len(w["W_xh"]), len(w["W_hh"]), dtype=torch.float64)
    shared = {"weight_ih_l0": w["W_xh"].T, "weight_hh_l0": w["W_hh"].T, "bias_ih_l0": w["b_h"]}
    shared["bias_hh_l0"] = w.get("b_hh", torch.zeros_like(w["b_h"]))
    vectors = w["embedding"] if embedding else torch.eye(len(w["W_xh"]), dtype=torch.float64)
    texts = [vectors[row[:n]] for row, n in zip(case.tokens, lengths, strict=True)]
    last = torch.cat([torch.func.functional_call(rnn, shared, x)[0][-1:] for x in texts])
    logits = last @ w["W_hy"] + w["b_y"]
    loss = F.cross_entropy(logits, torch.tensor(case.labels))
    loss.backward()
    expected = {f"d{name}": value.grad for name, value in w.items()}
    assert_close(
        results(case, impl), expected | {"logits": logits.detach(), "loss": loss.item()}, 1e-10
    )


@pytest.mark.parametrize("size", [1, 1e4])
@pytest.mark.parametrize("soft", [False, True])
def test_dense_softmax_with_distributions_and_huge_logits(size, soft):
    rng = np.random.default_rng(0)
    weights = {"W": rng.normal(size=(5, 4)) * size, "b": rng.normal(size=4)}
    x, labels = (
        rng.normal(size=(9, 5)),
        rng.dirichlet([1] * 4, 9) if soft else rng.integers(4, size=9),
    )
    net = SoftmaxClassifier(5, 4).double()
    net.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    expected = F.cross_entropy(net(torch.tensor(x)), torch.tensor(labels))
    expected.backward()
    loss, grads = softmax.loss_and_grads(weights, x, None, labels)
    assert_close(
        grads | {"loss": loss}, {"W": net.W.grad, "b": net.b.grad, "loss": expected.item()}, 1e-10
    )


def test_dense_softmax_converges_to_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    rng, l2 = np.random.default_rng(0), 0.05
    labels = rng.integers(3, size=200)
    x = rng.normal(size=(200, 4)) + np.eye(3, 4)[labels]
    weights = {"W": np.zeros((4, 3)), "b": np.zeros(3)}
    for _ in range(1000):
        grads = softmax.loss_and_grads(weights, x, None, labels)[1]
        sgd_step(weights, grads | {"W": grads["W"] + l2 * weights["W"]}, 0.5)
    expected = LogisticRegression(alpha=l2 * len(x), tol=1e-10).fit(x, labels).predict_proba(x)
    found = torch.tensor(softmax.forward(weights, x)[0]).softmax(dim=1).numpy()
    assert np.abs(found - expected).max() < 1e-3
