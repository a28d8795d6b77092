"""The modules' and twins' inputs, errors and sparse gradients."""

import functools
import inspect
import subprocess
import sys

import numpy as np
import pytest
import torch

from manual import elman
from rnn_torch import (
    GRU,
    LSTM,
    ElmanClassifier,
    ElmanRNN,
    GRUClassifier,
    LSTMClassifier,
    SoftmaxClassifier,
    WindowTagger,
)
from rnn_torch.modules.words import Words

TOKENS = torch.tensor([[3, 5, 3, 9], [7, 8, 8, 8]])
NETS = {
    "elman": lambda **how: ElmanClassifier(10, 4, **how),
    "embedded": lambda **how: ElmanClassifier(10, 4, 3, embedding_dim=5, **how),
    "gru": lambda **how: GRUClassifier(10, 4, **how),
    "lstm": lambda **how: LSTMClassifier(10, 4, 3, embedding_dim=5, **how),
    "softmax": lambda **how: SoftmaxClassifier(10, 3, **how),
    "window": lambda **how: WindowTagger(10, 5, 4, 3, **how),
}
every_net = pytest.mark.parametrize("make", NETS.values(), ids=NETS)
MODULES = NETS | {kind.__name__: functools.partial(kind, 3, 4) for kind in (ElmanRNN, GRU, LSTM)}
every_module = pytest.mark.parametrize("make", MODULES.values(), ids=MODULES)
every_impl = pytest.mark.parametrize("impl", ["auto", "autograd"])
bad_batches = pytest.mark.parametrize(
    ("tokens", "lengths", "message"),
    [
        (TOKENS + 1, [4, 1], "token ids must be .*from 0 to 9"),
        (TOKENS - 4, [1, 1], "token ids must be .*from 0 to 9"),
        (TOKENS, [5, 1], "lengths must be .*from 0 to 4"),
        (TOKENS, [-1, 1], "lengths must be .*from 0 to 4"),
        (TOKENS, [1], "lengths must"),
        (TOKENS, [1.5, 1], "lengths must be .*integers"),
        (TOKENS.float(), [1, 1], "integer"),
        (TOKENS[0], [1], r"\(B, T\)"),
    ],
)


def test_the_state_dicts():
    shapes = {
        name: {key: tuple(value.shape) for key, value in make().state_dict().items()}
        for name, make in NETS.items()
    }
    assert shapes["elman"] == {
        "W_xh": (10, 4),
        "W_hh": (4, 4),
        "b_h": (4,),
        "W_hy": (4, 2),
        "b_y": (2,),
    }
    assert (shapes["embedded"]["embedding"], shapes["embedded"]["W_xh"]) == ((10, 5), (5, 4))
    assert shapes["softmax"] == {"W": (10, 3), "b": (3,)}
    assert shapes["window"] == {"embedding": (10, 5), "W": (25, 4), "b": (4,), "U": (4, 3)}


@every_net
@every_impl
@bad_batches
def test_bad_batches_are_refused(make, impl, tokens, lengths, message):
    with pytest.raises(ValueError, match=message):
        make(impl=impl)(tokens, lengths)


@bad_batches
def test_the_numpy_twin_refuses_them_too(tokens, lengths, message):
    weights = {name: value.numpy() for name, value in NETS["elman"]().state_dict().items()}
    with pytest.raises(ValueError, match=message):
        elman.loss_and_grads(weights, tokens.numpy(), lengths, [0, 1])


@every_net
@every_impl
def test_a_sparse_gradient_holds_only_the_touched_rows(make, impl):
    net = make(impl=impl, sparse=True)
    net(TOKENS, [3, 1]).square().sum().backward()
    grad = next(net.parameters()).grad
    assert grad.coalesce().indices().tolist() == [[3, 5, 7]]
    torch.optim.SGD(net.parameters(), lr=0.1).step()


def test_the_numpy_twins_sparse_gradient():
    weights = {name: value.numpy() for name, value in NETS["elman"]().state_dict().items()}
    before = weights["W_xh"].copy()
    grads = elman.loss_and_grads(weights, TOKENS.numpy(), [3, 1], [0, 1], sparse=True)[1]
    elman.sgd_step(weights, grads, 0.1, clip=1)
    assert grads["W_xh"][0].tolist() == [3, 5, 7]
    assert np.flatnonzero((weights["W_xh"] != before).any(axis=1)).tolist() == [3, 5, 7]


@every_net
@every_impl
def test_other_integer_types_strides_and_no_texts(make, impl):
    net = make(impl=impl)
    strided = TOKENS.int().T.contiguous().T
    assert torch.equal(net(strided, torch.tensor([3, 1]).short()), net(TOKENS, [3, 1]))
    assert torch.equal(net(TOKENS, np.array([3, 1])), net(TOKENS, [3, 1]))
    assert len(net(TOKENS[:0], [])) == 0


@every_impl
def test_an_empty_text_gives_the_output_bias(impl):
    net = ElmanClassifier(10, 4, impl=impl)
    assert torch.equal(net(TOKENS, [0, 2])[0], net.b_y)
    assert torch.equal(net(TOKENS[:, :0], [0, 0])[1], net.b_y)


def test_the_default_is_one_fused_operation():
    assert type(ElmanClassifier(10, 4)(TOKENS, [3, 1]).grad_fn).__name__ == "FusedBackward"


@every_net
def test_frozen_weights_and_learned_scales(make):
    net, scale = make().double(), torch.rand(2, 4, dtype=torch.float64, requires_grad=True)
    torch.nn.init.normal_(next(net.parameters())).requires_grad_(False)
    net(TOKENS, [3, 1]).sum().backward()
    assert [p.grad is not None for p in net.parameters()] == [
        p.requires_grad for p in net.parameters()
    ]
    assert torch.autograd.gradcheck(lambda s: net(TOKENS, [3, 1], s), scale)


@pytest.mark.parametrize(
    "build",
    [
        lambda: ElmanClassifier(10, 0),
        lambda: ElmanClassifier(10, 4, num_classes=1),
        lambda: ElmanClassifier(10, 4, impl="fast"),
        lambda: WindowTagger(10, 5, 4, 3, radius=-1),
        lambda: WindowTagger(10, 5, 4, 3, activation="gelu"),
        lambda: ElmanRNN(3, 4, nonlinearity="gelu"),
        lambda: ElmanRNN(3, 4, dropout=2),
        lambda: GRU(3, 0),
        lambda: LSTM(3, 4, proj_size=4),
    ],
)
def test_bad_constructor_arguments(build):
    with pytest.raises(ValueError, match="must be"):
        build()


def test_the_layer_refuses_shapes_before_a_kernel_sees_them():
    rnn, x = ElmanRNN(3, 4), torch.randn(5, 2, 3)
    with pytest.raises(RuntimeError, match="input_size 3"):
        rnn(torch.randn(5, 2, 4))
    with pytest.raises(RuntimeError, match="hidden size"):
        rnn(x, torch.randn(1, 3, 4))
    with pytest.raises(ValueError, match="lengths must be from 0 to 5"):
        rnn(x, lengths=[6, 1])
    with pytest.raises(ValueError, match="float64"):
        rnn(x.double())


def test_an_lstms_first_state_is_a_pair_of_the_right_sizes():
    x, h = torch.randn(5, 2, 3), torch.randn(1, 2, 4)
    for start, message in (h, "a pair"), ((h,), "a pair"), ((h, h[..., :3]), "hidden size"):
        with pytest.raises(RuntimeError, match=message):
            LSTM(3, 4)(x, start)


def called(net):
    return net(torch.randn(5, 2, 3))[0] if hasattr(net, "mode") else net(TOKENS, [3, 1])


@every_module
def test_weights_replaced_by_misshapen_ones_never_reach_a_kernel(make):
    for name, value in make().named_parameters():
        if value.ndim == 2 and name not in ("W_hy", "embedding"):
            net = make()
            setattr(net, name, torch.nn.Parameter(torch.zeros(len(value), value.shape[1] + 40)))
            if name != "U":
                with pytest.raises((RuntimeError, ValueError)):
                    called(net)


@every_net
@pytest.mark.parametrize(("bad_id", "length"), [(10**9, 3), (-1, 3), (3, 10**9), (3, 9), (3, -1)])
def test_a_batch_that_skipped_the_modules_check_is_refused_by_the_kernel(make, bad_id, length):
    words = Words(torch.full((2, 4, 1), bad_id), torch.tensor([1, length]), None)
    with pytest.raises(ValueError, match=r"token ids|lengths"):
        make()(words, words.lengths)


@every_net
def test_weights_of_mixed_types_never_reach_a_kernel(make):
    net = make()
    next(net.parameters()).data = next(net.parameters()).data.double()
    if not isinstance(net, SoftmaxClassifier):  # whose kernel has only that one matrix
        with pytest.raises(ValueError, match="float32 and float64"):
            net(TOKENS, [3, 1])


@every_module
def test_the_plain_form_needs_no_kernel_and_no_private_name(make, monkeypatch):
    from rnn_torch.ops import host, internals

    for module in host, internals:
        for name, _ in inspect.getmembers(module, inspect.isfunction):
            if not name.startswith("__"):
                monkeypatch.delattr(module, name)
    net = make(impl="autograd")
    called(net).sum().backward()
    assert all(parameter.grad is not None for parameter in net.parameters())


def test_printing_shows_the_sizes():
    assert [repr(make()) for make in NETS.values()] == [
        "ElmanClassifier(vocab_size=10, hidden_size=4, num_classes=2)",
        "ElmanClassifier(vocab_size=10, hidden_size=4, num_classes=3, embedding_dim=5)",
        "GRUClassifier(vocab_size=10, hidden_size=4, num_classes=2)",
        "LSTMClassifier(vocab_size=10, hidden_size=4, num_classes=3, embedding_dim=5)",
        "SoftmaxClassifier(num_features=10, num_classes=3)",
        "WindowTagger(vocab_size=10, embedding_dim=5, hidden_size=4, num_tags=3, radius=2, "
        "activation='tanh')",
    ]


def test_the_modules_need_no_numba():
    script = (
        "import sys; sys.modules['numba'] = sys.modules['llvmlite'] = None\n"
        "import torch, rnn_torch\n"
        "for impl in 'autograd', 'auto':\n"
        "    net = rnn_torch.ElmanClassifier(9, 4, impl=impl)\n"
        "    net.loss(torch.tensor([[1, 2]]), [2], torch.tensor([0])).backward()\n"
        "    print(rnn_torch.GRU(2, 3, impl=impl)(torch.ones(5, 2))[0].shape, net.W_hh.grad.shape)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "torch.Size([5, 3]) torch.Size([4, 4])\n" * 2
