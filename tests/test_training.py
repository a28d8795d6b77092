"""`rnn_torch.train`: learning, backends, options and refusals."""

import collections

import numpy as np
import pytest
import torch

import rnn_torch
from rnn_torch import InputError
from rnn_torch.teaching.measure import assert_close
from rnn_torch.text.encoded import in_batches
from tests import samples

every_model = pytest.mark.parametrize("model", samples.DATA)


def losses(model):
    return [epoch["loss"] for epoch in model.summary["history"]]


@pytest.mark.grid(5)
@every_model
@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adam"])
def test_each_model_learns(model, optimizer):
    make = samples.DATA[model]
    trained = rnn_torch.train(
        make(400), test=make(seed=1), model=model, optimizer=optimizer, epochs=6
    )
    assert trained.summary["test"]["f1"] > 0.95 and len(losses(trained)) == 6


@pytest.mark.grid(1)
@pytest.mark.parametrize("model", ["gru", "lstm"])
def test_a_gated_cell_learns_word_order_by_itself(model):
    train, test = samples.ordered(2000), samples.ordered(seed=1)
    summary = rnn_torch.train(train, test=test, model=model, recipe="gated").summary
    assert summary["test"]["accuracy"] > 0.98


def test_the_default_learns_word_order_by_its_recurrence():
    train, test = samples.ordered(2000), samples.ordered(seed=1)
    summary = rnn_torch.train(train, test=test).summary
    assert summary["recipe"] == "order" and summary["test"]["accuracy"] > 0.98
    assert rnn_torch.train(train, test=test, model="softmax").summary["test"]["accuracy"] < 0.6


@pytest.mark.exhaustive
@pytest.mark.parametrize("backend", ["torch", "manual"])
def test_the_textbook_algorithm_learns_word_order(backend):
    model = rnn_torch.train(samples.ordered(), textbook=True, backend=backend, epochs=8)
    assert model.evaluate(samples.ordered(seed=1))["accuracy"] > 0.95
    assert not any(" " in word for word in model.vocabulary)


@pytest.mark.grid(1)
@pytest.mark.parametrize(("backend", "seed"), [("torch", 0), *(("manual", s) for s in range(1, 5))])
def test_the_textbook_algorithm_learns_what_not_does(backend, seed):
    rows = [
        (str((word in ("good", "happy")) == (negation == "")), f"it is {negation} {degree} {word}")
        for negation in ("", "not")
        for degree in ("", "very")
        for word in ("good", "happy", "bad", "sad")
    ]
    model = rnn_torch.train(rows * 6, textbook=True, backend=backend, seed=seed)
    assert (
        model.evaluate(rows)["accuracy"] == 1 and losses(model)[-1] < 0.05 < 0.6 < losses(model)[0]
    )


def test_the_textbook_algorithm_learns_from_the_first_word_among_many_rare_ones():
    def questions(seed):
        rng = np.random.default_rng(seed)
        starts = rng.choice(["who", "where", "when", "why"], 1000)
        return [(s, " ".join([s, *(f"w{n}" for n in rng.zipf(1.3, 9))])) for s in starts]

    model = rnn_torch.train(questions(0), textbook=True, backend="manual")
    assert model.evaluate(questions(1))["accuracy"] > 0.9 and losses(model)[-1] < losses(model)[0]


def test_a_textbook_epoch_is_plain_sgd_on_one_text_at_a_time(monkeypatch):
    from rnn_torch.training import trainer

    steps = []
    monkeypatch.setattr(trainer, "sgd_step", lambda *step: steps.append(step[2:]))
    rnn_torch.train(
        samples.reviews(20), samples.reviews(4), textbook=True, backend="manual", epochs=2, lr=0.25
    )
    assert len(steps) == 40
    assert all(
        set(map(float, rates.values())) == {0.25} and len(rates) == 5 and not clip
        for rates, clip in steps
    )


@pytest.mark.grid(3)
@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "memory"},
        {"recipe": "memory", "embedding_dim": 6, "dropout": 0.3, "l2": 0.01},
        {"recipe": "order", "epochs": 2},
        {"textbook": True, "epochs": 1},
        {"model": "softmax", "optimizer": "adam", "l2": 0.01},
        {"model": "softmax"},
        {"model": "lstm", "epochs": 2},
        {"model": "gru", "epochs": 2},
        {"model": "window", "activation": "tanh", "epochs": 2},
        {"model": "window", "activation": "sigmoid", "entity": "LOC", "epochs": 2},
    ],
    ids=str,
)
def test_all_implementations_follow_the_same_losses(options):
    data = samples.DATA[options.get("model", "elman")]()
    ways = [{"impl": "autograd"}, {}, {"backend": "manual"}]
    ways += [] if "textbook" in options else [{"impl": "fused"}]
    expected, *others = (rnn_torch.train(data, seed=3, **options, **how) for how in ways)
    for found in others:
        assert_close(
            found.weights | {"loss": losses(found)},
            expected.weights | {"loss": losses(expected)},
            1e-4,
        )


@pytest.mark.grid(2)
@every_model
def test_a_seed_fixes_every_bit_and_no_global_state_is_touched(model):
    states = torch.get_rng_state(), np.random.get_state()[1]
    data = samples.DATA[model]()
    first, again, other = (rnn_torch.train(data, model=model, epochs=2, seed=s) for s in (1, 1, 2))
    assert_close(again.weights, first.weights, 0)
    assert losses(other) != losses(first)
    assert (
        torch.equal(states[0], torch.get_rng_state())
        and (states[1] == np.random.get_state()[1]).all()
    )


def test_the_best_epoch_is_kept():
    flipped = [
        ("negative" if label == "positive" else "positive", t)
        for label, t in samples.reviews(seed=1)
    ]
    model = rnn_torch.train(samples.reviews(), flipped, recipe="memory", epochs=4)
    history = [epoch["valid_loss"] for epoch in model.summary["history"]]
    assert model.summary["best_epoch"] == 1 and history[0] < history[-1]
    assert model.evaluate(flipped)["loss"] == pytest.approx(history[0])


def test_freezing_the_recurrence():
    short, long = (
        [
            rnn_torch.train(
                samples.reviews(), recipe="memory", epochs=n, freeze_recurrence=f
            ).weights["W_hh"]
            for f in (True, False)
        ]
        for n in (1, 3)
    )
    assert np.array_equal(short[0], long[0]) and not np.array_equal(short[1], long[1])


def test_softmax_with_l2_converges_to_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    data, l2 = [(str(i % 3), text) for i, (_, text) in enumerate(samples.reviews(60))], 0.02
    (labels, texts), how = zip(*data, strict=True), {"lr": 0.3, "batch_size": 60, "epochs": 500}
    model = rnn_torch.train(data, data, model="softmax", l2=l2, quiet=True, **how)
    tokens, _, scale = model.encode(texts)
    x = np.zeros((60, len(model.vocabulary)))
    np.add.at(x, (np.arange(60)[:, None, None], tokens), scale)
    expected = LogisticRegression(alpha=l2 * 60, tol=1e-10).fit(x, labels).predict_proba(x)
    assert np.abs(model.predict_proba(texts) - expected).max() < 1e-3


@pytest.mark.parametrize(("optimizer", "lr"), [("adagrad", 0.3), ("adam", 0.02)])
def test_l2_is_the_same_objective_under_every_optimiser(optimizer, lr):
    data, l2 = samples.topics(3, 20), 0.05

    def last_loss(**how):  # the objective is strictly convex, so its minimum is one point
        model = rnn_torch.train(
            data, data, model="softmax", l2=l2, batch_size=60, epochs=200, **how
        )
        return model.summary["history"][-1]["valid_loss"]

    assert last_loss(optimizer=optimizer, lr=lr) == pytest.approx(last_loss(lr=0.3), rel=0.01)


def test_a_huge_text_is_neither_padded_to_nor_cut():
    lengths = np.array([5] * 40 + [200_000])
    assert [len(batch) for batch in in_batches(np.arange(41), lengths, 32, 1 << 15)] == [32, 8, 1]
    huge = "the film was so " * 50_000
    model = rnn_torch.train(
        [*samples.reviews(), ("positive", huge)], samples.reviews(seed=1), epochs=3
    )
    assert model.summary["valid"]["accuracy"] > 0.9
    good, bad = model.predict_proba([huge + "superb", huge + "awful"])[:, 1]
    assert good > bad
    with pytest.raises(InputError, match="text 2: over the limit"):
        model.predict(["a", "a" * 20_000_001])


@pytest.mark.parametrize("backend", ["torch", "manual"])
def test_a_diverged_run_names_the_step(backend, tmp_path):
    with pytest.raises(InputError, match=r"not finite at step \d+ of epoch 1.*smaller --lr"):
        rnn_torch.train(samples.reviews(), lr=1e38, backend=backend, out=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_useless_model_is_reported(capsys):
    rnn_torch.train([(str(i % 2), f"word{i}") for i in range(60)], recipe="memory")
    assert "no better than always answering the majority class" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lr": -1}, "--lr must be a number above 0"),
        ({"lr": float("nan")}, "--lr"),
        ({"lr": float("inf")}, "--lr"),
        ({"epochs": 0}, "--epochs"),
        ({"epochs": 2.5}, "--epochs"),
        ({"hidden_size": 10**7}, "--hidden-size .* 4,096"),
        ({"model": "rnn"}, "elman, softmax, gru, lstm, window"),
        ({"backend": "manual", "optimizer": "adagrad"}, "adagrad does not go with"),
        ({"model": "softmax", "hidden_size": 8}, "--hidden-size does not go with"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"resume": True}, "--out"),
        ({"out": "no/such/folder/m"}, "cannot write --out"),
        ({"out": "."}, "folder"),
        ({"hiden_size": 8}, "unexpected keyword argument 'hiden_size'"),
        ({"model": "elman", "recipe": "best"}, "memory, firm, order"),
        *([] if torch.cuda.is_available() else [({"device": "cuda"}, "--device cuda")]),
    ],
)
def test_bad_options_are_refused_before_the_data_is_read(options, message):
    with pytest.raises((InputError, TypeError), match=message):
        rnn_torch.train("no such file", **options)


def test_an_unknown_test_label_is_refused_before_training(tmp_path, capsys):
    test = samples.write_tsv(tmp_path / "test.tsv", [("Positive", "a"), ("neutral", "b")])
    with pytest.raises(InputError, match=r"test\.tsv, line 3: the label 'neutral'"):
        rnn_torch.train(samples.reviews(), test=test)
    assert "epoch" not in capsys.readouterr().err


@pytest.mark.grid(2)
@every_model
def test_the_device_path_of_the_batcher_on_cpu_tensors(model, monkeypatch):
    """On a GPU, batches are cut from tensors and not from arrays."""
    from rnn_torch.training import devices, torch_trainer

    def train():
        return rnn_torch.train(
            samples.DATA[model](), model=model, epochs=2, dropout=0.2, device="cpu", impl="fused"
        )

    expected = train()
    monkeypatch.setattr(torch_trainer, "Place", lambda: devices.Device("cpu"))
    assert_close(train().weights, expected.weights, 0)


@pytest.mark.gpu
@every_model
@pytest.mark.parametrize("impl", ["auto", "fused"])
def test_cuda_follows_the_cpu_and_its_model_opens_there(model, impl, tmp_path, capsys, monkeypatch):
    """The GPU is given the CPU's dropout."""
    from rnn_torch.training import batches, devices

    def draws(device, rng, shape):
        return device.put(batches.Place().draws(rng, shape))

    monkeypatch.setattr(devices.Device, "draws", draws)
    data, how = samples.DATA[model](), {"model": model, "epochs": 2}
    found = rnn_torch.train(data, impl=impl, device="cuda", out=tmp_path / "m", **how)
    assert torch.cuda.get_device_name() in capsys.readouterr().err
    expected = rnn_torch.train(data, device="cpu", **how)
    assert_close({"loss": losses(found)}, {"loss": losses(expected)}, 1e-4)
    assert_close(rnn_torch.load(tmp_path / "m").weights, found.weights, 0)
    scores = [{"loss": each.summary["valid"]["loss"]} for each in (found, expected)]
    assert_close(*scores, 1e-3)


@pytest.mark.parametrize("model", [None, *samples.DATA])
def test_the_default_trainer_is_the_module_autograd_and_sgd(model, monkeypatch, capsys):
    """At every size, however little the data."""
    from rnn_torch.training import optimizers

    calls = collections.Counter()

    def counted(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.update([name]) or original(*args))

    counted(torch.autograd, "grad")
    counted(optimizers.Optimizer, "step")
    counted(optimizers.SGD, "move")
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: calls.update(["forward"])):
        data = samples.DATA[model or "elman"]
        summary = rnn_torch.train(data(20), data(4), model=model, epochs=1).summary
    assert calls["forward"] == calls["grad"] == calls["step"] > 0
    assert calls["move"] == calls["step"] or model in ("gru", "lstm")  # whose own optimiser is Adam
    assert (summary["backend"], summary["device"]) == ("torch", "cpu")
    assert "nn.Module by autograd (backend torch) on the CPU" in capsys.readouterr().err


def test_the_manual_trainer_says_so(capsys):
    summary = rnn_torch.train(samples.reviews(20), backend="manual", epochs=1).summary
    assert (summary["backend"], summary["device"]) == ("manual", "cpu")
    assert "NumPy twin (backend manual)" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["adam", "adagrad"])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_adaptive_optimisers_take_torchs_steps(name, sparse):
    from rnn_torch.training.optimizers import OPTIMIZERS
    from rnn_torch.training.start import Rules

    ours, theirs = torch.ones(5, 3), torch.ones(5, 3, requires_grad=True)
    rules = Rules(name, {"W": np.ones((), np.float32)}, clip={}, l2={}, decays={})
    optimizer = OPTIMIZERS[name]({"W": ours}, rules, saved={})
    adam = torch.optim.SparseAdam if sparse else torch.optim.Adam
    reference = (adam if name == "adam" else torch.optim.Adagrad)([theirs], lr=0.1)
    for step in range(20):
        grad = (
            torch.arange(15.0).view(5, 3).add(step).sin() * (torch.arange(5) != step % 5)[:, None]
        )
        theirs.grad = grad.to_sparse(1) if sparse else grad
        optimizer.step({"W": theirs.grad.clone()}, 0.1)
        reference.step()
    assert_close({"W": ours}, {"W": theirs.detach()}, 1e-5)
