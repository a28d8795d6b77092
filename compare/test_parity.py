"""Every implementation against plain autograd, with shared weights."""

import numpy as np
import pytest
import torch

from compare.cases import LENGTHS, every_kind
from manual import elman, pooling
from manual.adam import adam_step
from manual.sgd import sgd_step
from rnn_torch.models.registry import ELMAN
from rnn_torch.teaching.measure import TOLERANCE, assert_close
from rnn_torch.teaching.parity import IMPLEMENTATIONS, random_case, results, tensors, torch_loss

every_dtype = pytest.mark.parametrize("dtype", TOLERANCE)


def assert_all_agree(case, dtype):
    expected = results(case, "autograd")
    for impl in IMPLEMENTATIONS:
        for sparse in (False, True):
            found = results(case, impl, sparse)
            assert_close(found, expected, TOLERANCE[dtype])
            assert {np.asarray(found[name]).dtype.name for name in found if name != "loss"} == {
                dtype
            }


@pytest.mark.grid(80)
@every_kind
@every_dtype
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_logits_loss_and_gradients(kind, dtype, lengths):
    assert_all_agree(random_case(seed=1, lengths=lengths, dtype=dtype, **kind), dtype)


@pytest.mark.grid(40)
@every_kind
@every_dtype
@pytest.mark.parametrize("seed", range(6))
def test_random_shapes(kind, dtype, seed):
    rng = np.random.default_rng(seed)
    shape = {"hidden": int(rng.choice([1, 2, 15, 16, 33, 50, 64, 100, 129, 300]))}
    shape |= {"classes": int(rng.integers(2, 20))}
    lengths = rng.integers(0, 20, rng.integers(1, 70)).tolist()
    assert_all_agree(random_case(seed=seed, lengths=lengths, dtype=dtype, **shape | kind), dtype)


@pytest.mark.grid(12)
@every_kind
@pytest.mark.parametrize(("impl", "clip"), [("fused", None), ("manual", 0.1)])
def test_100_sgd_steps(kind, impl, clip):
    """The reference is torch.optim.SGD on the plain form."""
    case = random_case(seed=2, lengths=[21, 3], **kind)  # long, so W_hh has spectral norm 1
    weights = {name: value.copy() for name, value in case.weights.items()}
    net = case.module("autograd")
    optimizer = torch.optim.SGD(net.parameters(), lr=0.05)
    losses, expected = [], []
    for step in range(100):
        batch = random_case(seed=100 + step, lengths=[6, 0, step % 9, 2], **kind)
        optimizer.zero_grad()
        loss = torch_loss(net, batch)
        loss.backward()
        for parameter in net.parameters():
            if clip and parameter.grad.norm() > clip:
                parameter.grad *= clip / parameter.grad.norm()
        optimizer.step()
        expected.append(loss.item())

        found = results(batch._replace(weights=weights), impl, sparse=True)
        sgd_step(weights, {name: found[f"d{name}"] for name in weights}, 0.05, clip)
        losses.append(found["loss"])
    trained = {name: value.numpy() for name, value in net.state_dict().items()}
    assert_close(weights | {"losses": losses}, trained | {"losses": expected}, 1e-10)


@pytest.mark.parametrize("impl", ["fused", "manual"])
def test_a_tie_for_the_maximum_goes_to_its_first_step(impl):
    case = random_case(ELMAN, seed=0, lengths=[30, 2], pool="max")
    case.weights["W_hh"][:] = 0  # so a repeated word gives the very same state
    assert_close(results(case, impl), results(case, "autograd"), 1e-10)


@pytest.mark.parametrize("sparse", [False, True])
def test_100_adam_steps(sparse):
    """The reference is torch.optim.Adam, and SparseAdam for the word table."""
    case = random_case(ELMAN, seed=2, lengths=[21], pool="max")
    weights, state = {name: value.copy() for name, value in case.weights.items()}, {}
    net = case.module("autograd", sparse)
    table, *dense = net.parameters()
    optimizers = [(torch.optim.SparseAdam if sparse else torch.optim.Adam)([table], 0.01)]
    optimizers.append(torch.optim.Adam(dense, 0.01))
    for step in range(100):
        batch = random_case(ELMAN, seed=100 + step, lengths=[3, 0, 2])
        net.zero_grad()
        net.loss(*tensors(batch)).backward()
        for optimizer in optimizers:
            optimizer.step()
        grads = pooling.loss_and_grads(elman, weights, *batch[2:6], sparse)[1]
        adam_step(weights, grads, state, 0.01)
    assert_close(weights, net.state_dict(), 1e-10)


@every_kind
@pytest.mark.parametrize("impl", IMPLEMENTATIONS)
def test_a_text_is_the_same_alone_and_over_padded(kind, impl):
    case = random_case(seed=3, lengths=[4, 0, 9, 1], **kind)
    if case.scale is not None:
        case.scale[1] = np.nan  # all of it padding
    together = results(case, impl)
    assert all(np.isfinite(value).all() for value in together.values())
    for b, n in enumerate(case.lengths):
        row, words = np.s_[b : b + 1], np.s_[b : b + 1, :n]
        own = words if case.architecture.per_word else row
        scale = None if case.scale is None else case.scale[words]
        alone = case._replace(
            tokens=case.tokens[words],
            lengths=case.lengths[row],
            labels=case.labels[own],
            scale=scale,
        )
        assert_close(results(alone, impl), {"logits": together["logits"][own]}, 1e-12)


@pytest.mark.gpu
@pytest.mark.grid(40)
@every_kind
@every_dtype
@pytest.mark.parametrize("impl", ["auto", "autograd", "fused"])
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_on_cuda(kind, dtype, impl, lengths):
    if kind.get("pool") == "max" and dtype == "float32":
        lengths = lengths[:20]  # among thousands of maxima, one is a tie to float32's rounding
    case = random_case(seed=1, lengths=lengths, hidden=50, dtype=dtype, **kind)
    assert_close(results(case, impl, True, "cuda"), results(case, "autograd"), TOLERANCE[dtype])
