"""What a GPU would do, as far as it can be seen without one."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rnn_torch
from rnn_torch.modules import words
from rnn_torch.ops import builtin, dispatch
from rnn_torch.options import Options
from rnn_torch.teaching.measure import assert_close
from rnn_torch.training import devices, torch_trainer
from tests import samples, stand_in

RUNS = [(model, samples.reviews, {}) for model in ("elman", "softmax", "gru", "lstm")]
RUNS += [(model, samples.sentences, {}) for model in ("window", "elman", "gru", "lstm")]
RUNS += [("elman", samples.reviews, {"optimizer": "adagrad", "l2": 0.01, "dropout": 0.2})]
RUNS += [("elman", samples.reviews, {"vectors": samples.write_pretrained, "hidden_size": 8})]


def lacking_on_mps():
    """By torch's own tests."""
    source = (Path(torch.__file__).parent / "testing/_internal/common_mps.py").read_text("utf-8")
    listing = re.search(r"UNIMPLEMENTED_XFAILLIST\b.*?= \{(.*?)\n {8}\}", source, re.S)[1]
    names = re.findall(r'"([\w.]+)": None', listing)
    assert "kthvalue" in names
    return {name.removeprefix("nn.functional.").replace(".", "_") for name in names}


@pytest.fixture
def on_the_stand_in(monkeypatch):
    def train(*data, **options):
        with monkeypatch.context() as patch, stand_in.StandIn() as device:
            patch.setattr(torch.mps, "is_available", lambda: True)
            patch.setattr(devices, "fault_of", lambda _: None)
            patch.setattr(torch_trainer, "pick_device", lambda _: "meta")
            return rnn_torch.train(*data, device="mps", epochs=1, **options), device.launched

    return train


@pytest.mark.grid(3)
@pytest.mark.parametrize(
    ("model", "make", "options"), RUNS, ids=[f"{m} {f.__name__} {list(o)}" for m, f, o in RUNS]
)
def test_every_model_trains_on_one_device_with_what_mps_has(
    model, make, options, on_the_stand_in, tmp_path
):
    options = {k: v(tmp_path) if callable(v) else v for k, v in options.items()} | {"model": model}
    options.setdefault("l2", 1e-9)  # makes Adam dense on the CPU too, as it is on mps
    data = make(40), make(4, seed=1)
    found, launched = on_the_stand_in(*data, **options)
    expected = rnn_torch.train(*data, epochs=1, **options)
    losses = [{"loss": m.summary["history"][0]["loss"]} for m in (found, expected)]
    assert_close(*losses, 1e-3)
    assert launched and not {name.strip("_") for name in launched} & lacking_on_mps()


def test_the_stand_in_refuses_mixed_devices():
    with stand_in.StandIn(), pytest.raises(RuntimeError, match="two devices"):
        torch.ones(2, device=stand_in.DEVICE) + torch.ones(2)


@pytest.mark.parametrize("model", samples.DATA)
def test_training_down_cudnns_route_gives_the_same_model(model, request):
    def train():
        return rnn_torch.train(
            samples.DATA[model](60), samples.DATA[model](9), model=model, epochs=1, device="cpu"
        )

    expected = train()
    request.getfixturevalue("by_cudnns_route")
    assert_close(train().weights, expected.weights, 1e-3)


def test_a_default_step_launches_few_operations(on_the_stand_in, monkeypatch):
    def one_launch(x, h, weights, *_):  # as cuDNN is
        return (states := x @ weights[1]), states[-1:]

    monkeypatch.setattr(dispatch, "device_of", lambda _: "cuda")
    monkeypatch.setitem(builtin.OPERATIONS, "RNN_TANH", one_launch)
    data = samples.reviews(320), samples.reviews(4)
    ten, twenty = (on_the_stand_in(*data, recipe="memory", batch_size=n)[1] for n in (32, 16))
    assert (twenty - ten).total() / 10 <= 50, twenty - ten


@pytest.fixture
def an_old_gpu(monkeypatch):
    """torch counts it, and has no code for it. This build has none for any."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    ones = torch.ones

    def failing(*shape, device=None, **how):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nand so on")
        return ones(*shape, device=device, **how)

    monkeypatch.setattr(torch, "ones", failing)
    devices.fault_of.cache_clear()
    yield
    devices.fault_of.cache_clear()


def test_a_gpu_that_torch_cannot_run_is_left_with_a_note(an_old_gpu, capsys):
    rnn_torch.train(samples.reviews(20), impl="fused", epochs=1)
    assert "no kernel image is available).\nTraining the nn.Module" in capsys.readouterr().err
    with pytest.raises(rnn_torch.InputError, match="cannot run on it"):
        rnn_torch.train(samples.reviews(20), device="cuda")


def test_the_textbook_stays_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "fault_of", lambda _: None)
    kinds = [devices.pick_device(Options(textbook=flag)) for flag in (False, True)]
    assert kinds == ["cuda", "cpu"]


@pytest.mark.parametrize("is_classifier", [False, True])
def test_only_a_model_turns_tf32_off_and_none_infers_by_training(
    is_classifier, by_cudnns_route, monkeypatch
):
    settings, seen = torch.backends.cudnn.rnn, []

    def spy(*args):
        seen.append((settings.fp32_precision, args[6]))
        return torch.gru(*args)

    monkeypatch.setitem(builtin.OPERATIONS, "GRU", spy)
    net, inputs, before = rnn_torch.GRU(2, 3), [torch.ones(4, 2)], settings.fp32_precision
    if is_classifier:
        net, inputs = rnn_torch.GRUClassifier(5, 3), [torch.tensor([[1, 2]]), [2]]
    net(*inputs)
    with torch.no_grad():
        net(*inputs)
    inside = "ieee" if is_classifier else before
    assert seen == [(inside, True), (inside, False)] and settings.fp32_precision == before


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
def test_a_gpus_lookup_by_bags_is_the_plain_one(sparse, scaled, monkeypatch):
    torch.manual_seed(0)
    table = torch.randn(9, 4, dtype=torch.float64, requires_grad=True)
    scale = torch.rand(3, 5, 2, dtype=torch.float64) if scaled else None
    tokens = torch.randint(9, (3, 5, 2), dtype=torch.int32)
    batch = words.Words(tokens, torch.tensor([5, 0, 2]), scale)

    def results():
        x = words.lookup(table, batch, sparse)
        (grad,) = torch.autograd.grad(x.square().sum(), table)
        assert grad.is_sparse == sparse
        return {"x": x.detach(), "grad": grad.to_dense()}

    expected = results()
    monkeypatch.setattr(words, "_suits_a_bag", lambda *_: True)
    monkeypatch.delattr(torch.nn.functional, "embedding")
    assert_close(results(), expected, 1e-12)


@pytest.mark.skipif(torch.__version__ < "2.13", reason="cuDNN's precision does not inherit")
def test_cudnns_precision_still_inherits_afterwards():
    """In a new process: torch.export, which other tests call, ends the inheriting for good."""
    program = (
        "import torch\n"
        "from rnn_torch.ops import cudnn\n"
        "with cudnn._full_float32():\n"
        "    assert torch.backends.cudnn.rnn.fp32_precision == 'ieee'\n"
        "assert torch.backends.cudnn.rnn.fp32_precision == 'tf32'\n"
        "torch.backends.fp32_precision = 'ieee'\n"
        "assert torch.backends.cudnn.rnn.fp32_precision == 'ieee'\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
