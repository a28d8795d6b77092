"""No run and no model is lost: Ctrl-C, kill -9, a full disk, and several processes."""

import math
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch

import rnn_torch
from rnn_torch import InputError
from rnn_torch.runs import checkpoint
from rnn_torch.teaching.measure import assert_close
from rnn_torch.training import fit
from tests import samples

SCRIPT = str(Path(__file__).parents[1] / "scripts" / "train.py")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def interrupted(monkeypatch, after, data, **options):
    """Trains until `after` epochs have finished, counted over all the trials."""
    epoch, started = fit._epoch, iter(range(after))

    def counted(self, work):
        if next(started, None) is None:
            raise KeyboardInterrupt
        return epoch(self, work)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "BYTES_A_SECOND", math.inf)  # one after every epoch
        patch.setattr(fit, "_epoch", counted)
        rnn_torch.train(data, **options)


@pytest.mark.grid(3)
@pytest.mark.parametrize(
    ("after", "options"),
    [
        *((after, {}) for after in (1, 3, 4, 5)),  # two trials of 3 epochs
        (2, {"optimizer": "adam"}),
        (2, {"optimizer": "adagrad", "model": "softmax"}),
        (2, {"backend": "manual"}),
        (2, {"model": "window"}),
    ],
    ids=str,
)
def test_resuming_gives_the_unbroken_run(after, options, tmp_path, monkeypatch, capsys):
    data, out = (
        samples.sentences() if options.get("model") == "window" else samples.noisy(200),
        tmp_path / "m.safetensors",
    )
    options = options | {"epochs": 3}
    expected = rnn_torch.train(data, **options)
    interrupted(monkeypatch, after, data, out=out, **options)
    assert "m.best.safetensors" in capsys.readouterr().err
    assert names(tmp_path) == ["m.best.safetensors", "m.safetensors.resume"]
    found = rnn_torch.train(data, out=out, resume=True, **options)
    assert "Resuming" in capsys.readouterr().err and names(tmp_path) == ["m.safetensors"]
    assert_close(rnn_torch.load(out).weights, expected.weights, 0)
    assert found.summary == expected.summary


def test_resuming_refuses_other_data_or_settings_and_a_fresh_run_keeps_the_old_best(
    tmp_path, monkeypatch
):
    out = tmp_path / "m.safetensors"
    interrupted(monkeypatch, 2, samples.reviews(), out=out)
    best = (tmp_path / "m.best.safetensors").read_bytes()
    with pytest.raises(InputError, match="other data"):
        rnn_torch.train(samples.reviews(seed=1), out=out, resume=True)
    with pytest.raises(InputError, match=r"other settings \(--seed 0\)"):
        rnn_torch.train(samples.reviews(), out=out, resume=True, seed=1)
    rnn_torch.train(samples.reviews(), out=out, epochs=1)
    assert (tmp_path / "m-1.best.safetensors").read_bytes() == best
    rnn_torch.train(samples.reviews(), out=tmp_path / "m-1.safetensors", resume=True)
    assert names(tmp_path) == ["m-1.safetensors", "m.safetensors"]


@pytest.mark.exhaustive
def test_resuming_after_a_later_recipe_has_taken_the_lead(tmp_path, monkeypatch):
    data, out = samples.ordered(), tmp_path / "m"
    expected = rnn_torch.train(data, epochs=10)
    interrupted(monkeypatch, 27, data, out=out, epochs=10)
    found = rnn_torch.train(data, out=out, epochs=10, resume=True)
    assert found.summary == expected.summary and found.summary["recipe"] == "order"
    assert_close(found.weights, expected.weights, 0)


@pytest.mark.parametrize("after", [2, 10])
def test_resuming_a_joined_model(after, tmp_path, monkeypatch):
    options = {"vectors": samples.write_pretrained(tmp_path), "epochs": 4}
    expected = rnn_torch.train(samples.reviews(), **options)
    interrupted(monkeypatch, after, samples.reviews(), out=tmp_path / "m", **options)
    found = rnn_torch.train(samples.reviews(), out=tmp_path / "m", resume=True, **options)
    assert_close(found.weights, expected.weights, 0)


def test_resuming_with_nothing_to_resume_spares_a_finished_model(tmp_path):
    out = tmp_path / "m"
    rnn_torch.train(samples.reviews(), out=out, resume=True)  # there is nothing to lose yet
    finished = out.read_bytes()
    with pytest.raises(InputError, match="no interrupted run to resume"):
        rnn_torch.train(samples.reviews(seed=1), out=out, resume=True)
    assert out.read_bytes() == finished and names(tmp_path) == ["m"]


def test_inputs_are_never_overwritten(tmp_path):
    data = samples.write_tsv(tmp_path / "m.best.tsv", samples.reviews())
    (tmp_path / "link").symlink_to(data)
    for options in (
        {"out": data},
        {"out": tmp_path / "link"},
        {"out": tmp_path / "m.tsv"},
        {"report": data},
    ):
        with pytest.raises(InputError, match="would overwrite"):
            rnn_torch.train(data, **options)


def test_a_full_disk_leaves_the_earlier_model_whole(tmp_path, saved):
    model, out = rnn_torch.load(saved["elman"]), tmp_path / "m"
    out.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            model.save(out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_bytes() == b"earlier" and names(tmp_path) == ["m"]
    mode = out.stat().st_mode
    model.save(out)
    assert out.stat().st_mode == mode


def start(folder, *arguments, launcher=()):
    command = [sys.executable, *launcher, SCRIPT, "data", "--device", "cpu", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, **pipes
    )


def wait_for_an_epoch(process):
    assert any("epoch 2/" in line for line in process.stderr)


@pytest.mark.grid(1)
@pytest.mark.parametrize("resume", [False, True])
def test_a_second_run_leaves_a_live_runs_files_alone(tmp_path, resume):
    data = samples.write_tsv(tmp_path / "data", samples.reviews(1500))
    process = start(tmp_path, "--out", "m", "--epochs", "5000")
    try:
        while not ((tmp_path / "m.best").exists() and (tmp_path / "m.resume").exists()):
            assert process.poll() is None
            time.sleep(0.05)
        with pytest.raises(InputError, match="another run is training"):
            rnn_torch.train(data, out=tmp_path / "m", resume=resume)
        assert [name for name in names(tmp_path) if name[0] != "."] == [
            "data",
            "m.best",
            "m.resume",
        ]
    finally:
        process.kill()
        process.communicate()


@pytest.mark.grid(1)
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_real_signals(how, tmp_path):
    data = samples.write_tsv(tmp_path / "data", samples.reviews(6000))
    (tmp_path / "m").write_bytes(b"earlier")
    process = start(tmp_path, "--out", "m", "--epochs", "25", "--recipe", "memory")
    wait_for_an_epoch(process)
    process.send_signal(how)
    said = process.communicate()[1]
    assert process.returncode != 0 and "Traceback" not in said
    assert how == signal.SIGKILL or "m.best" in said
    assert (tmp_path / "m").read_bytes() == b"earlier"
    assert rnn_torch.load(tmp_path / "m.best").predict("superb").label == "positive"
    options = {"epochs": 25, "recipe": "memory", "device": "cpu"}
    found = rnn_torch.train(data, out=tmp_path / "m", resume=True, **options)
    assert_close(found.weights, rnn_torch.train(data, **options).weights, 0)
    assert names(tmp_path) == ["data", "m"]


def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    return (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        port,
    )


@pytest.mark.grid(1)
@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
@pytest.mark.parametrize("model", samples.DATA)
def test_two_processes_equal_one(model, tmp_path):
    import json

    write = samples.write_conll if samples.DATA[model] is samples.sentences else samples.write_tsv
    data = write(tmp_path / "data", samples.DATA[model](97))  # the last batch leaves rank 1 nothing
    options = {"model": model, "epochs": 2, "batch_size": 16, "dropout": 0.1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed, said = start(
        tmp_path, "--valid", "data", "--json", *flags, launcher=torchrun()
    ).communicate()
    assert said.count("Saved") == 1, said
    expected = rnn_torch.train(data, data, device="cpu", **options)
    losses = [
        {"loss": [e["loss"] for e in s["history"]]} for s in (json.loads(printed), expected.summary)
    ]
    assert_close(*losses, 1e-5)
    assert_close(rnn_torch.load(tmp_path / "model.safetensors").weights, expected.weights, 1e-4)


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
def test_a_killed_worker_ends_the_run_and_resuming_continues_it(tmp_path):
    data = samples.write_tsv(tmp_path / "data", samples.reviews(600))
    flags = "--out", "m", "--epochs", "20", "--recipe", "memory", "--valid", "data"
    process = start(tmp_path, *flags, launcher=torchrun())
    wait_for_an_epoch(process)
    workers = subprocess.check_output(["pgrep", "-P", str(process.pid)]).split()
    os.kill(int(workers[-1]), signal.SIGKILL)
    process.communicate(timeout=100)
    assert process.returncode != 0 and not (tmp_path / "m").exists()
    assert "Resuming" in start(tmp_path, *flags, "--resume", launcher=torchrun()).communicate()[1]
    expected = rnn_torch.train(data, data, epochs=20, recipe="memory", device="cpu")
    assert_close(rnn_torch.load(tmp_path / "m").weights, expected.weights, 1e-4)


def test_a_fresh_run_keeps_a_checkpoint_whose_best_model_was_taken_away(tmp_path, monkeypatch):
    interrupted(monkeypatch, 2, samples.reviews(), out=tmp_path / "m")
    (tmp_path / "m.best").unlink()
    rnn_torch.train(samples.reviews(), out=tmp_path / "m", epochs=1)
    assert names(tmp_path) == ["m", "m-1.resume"]


def test_resuming_refuses_a_run_of_another_release(tmp_path, monkeypatch):
    interrupted(monkeypatch, 2, samples.reviews(), out=tmp_path / "m")
    monkeypatch.setattr(checkpoint, "__version__", "99.0.0")
    with pytest.raises(InputError, match="from another release"):
        rnn_torch.train(samples.reviews(), out=tmp_path / "m", resume=True)


def test_a_fold_that_fails_stops_the_others_within_their_epoch(monkeypatch):
    from rnn_torch.training.torch_trainer import TorchTrainer

    step, others_steps, another_runs = TorchTrainer.step, [], threading.Event()

    def failing(self, batch, lr):
        if self.job.exam is None:  # the first trainer
            another_runs.wait(30)
            raise ZeroDivisionError
        another_runs.set()
        others_steps.append(1)
        time.sleep(0.002)
        return step(self, batch, lr)

    monkeypatch.setattr(TorchTrainer, "step", failing)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(ZeroDivisionError):
        rnn_torch.train(samples.noisy(2000), batch_size=1)
    assert 0 < len(others_steps) < 1000  # a fold's epoch has 1,600


@pytest.mark.parametrize(
    ("threads", "impl", "side_by_side"), [(1, "auto", 0), (2, "auto", 1), (2, "autograd", 0)]
)
def test_folds_take_no_more_threads_than_torch_is_given(threads, impl, side_by_side, monkeypatch):
    from rnn_torch.training.torch_trainer import TorchTrainer

    built_in, stepped_in = set(), set()
    for name, seen in ("__init__", built_in), ("step", stepped_in):
        method = getattr(TorchTrainer, name)

        def spy(*arguments, method=method, seen=seen):
            seen.add(threading.current_thread())
            return method(*arguments)

        monkeypatch.setattr(TorchTrainer, name, spy)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    rnn_torch.train(samples.reviews(), impl=impl, epochs=1, recipe="memory")
    assert built_in == {threading.current_thread()}  # whose GPU is the caller's
    assert (stepped_in != built_in) == side_by_side and len(stepped_in) <= threads


def test_ctrl_c_inside_a_lock_gives_no_traceback(cli, monkeypatch, tmp_path):
    def broken_off(*_):
        with (lock := threading.Lock()):
            lock.release()  # as `wait` does, just before it is interrupted
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "_epoch", broken_off)
    assert cli("train", samples.write_tsv(tmp_path / "a", samples.reviews())).code == 130
