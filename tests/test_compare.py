"""`rnn-torch compare`, and scripts/minimal.py."""

import ast
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import manual.elman
import rnn_torch
from rnn_torch.ops import dispatch
from rnn_torch.teaching import side_by_side
from tests import samples
from tests.test_teaching import BACKWARD, GATED, OPENING

SCRIPTS = Path(__file__).parents[1] / "scripts"


@pytest.fixture
def compared(cli, tmp_path):
    def run(*arguments, rows=None):
        samples.write_tsv(tmp_path / "data.tsv", rows or samples.reviews(300))
        done = cli("compare", "data.tsv", "--json", *arguments)
        return done, json.loads(done.out or "null")

    return run


@pytest.fixture
def mine(cli, tmp_path):
    def write(backward, model="elman"):
        template = cli("check", "--template", "--model", model).out
        (tmp_path / "mine.py").write_text(template.replace("    return loss, grads\n", backward))
        return "mine.py"

    return write


@pytest.mark.parametrize("model", ["elman", "gru", "lstm", "softmax"])
def test_the_twins_agree_while_the_loss_falls_and_no_kernel_runs(model, compared, monkeypatch):
    monkeypatch.setattr(dispatch, "kernels_on", None)
    monkeypatch.setattr(dispatch, "run_layer", None)
    done, found = compared("--model", model)
    ours, torchs = found["losses"]["manual"], found["losses"]["torch"]
    assert done.code == 0 and found["agree"] and 0 < found["gradient_error"] < 1e-10
    assert len(ours) >= 100 and np.mean(ours[-10:]) < 0.5 * np.mean(ours[:10])
    np.testing.assert_allclose(ours, torchs, rtol=1e-9)
    assert found["weight_error"] < 1e-10 and found["same_predictions"] == found["predictions"] > 0


@pytest.mark.gpu
@pytest.mark.parametrize("model", ["elman", "gru", "lstm", "softmax"])
def test_on_a_gpu(model, compared):
    done, found = compared("--model", model)
    assert done.code == 0 and found["device"] == "cuda" and found["gradient_error"] < 1e-10


def test_a_slightly_wrong_gradient_fails(compared, monkeypatch):
    right = manual.elman.through_time
    monkeypatch.setattr(manual.elman, "through_time", lambda *args: right(*args) * (1 + 1e-9))
    done, found = compared("--steps", 5)
    assert done.code == 1 and found["first_wrong_step"] == 1
    assert max(found["gradient_errors"]["W_hy"]) < 1e-12 < min(found["gradient_errors"]["b_h"])


def test_a_wrong_update_fails(compared, monkeypatch):
    right = side_by_side.sgd_step
    monkeypatch.setattr(
        side_by_side, "sgd_step", lambda w, grads, lr: right(w, grads, lr | {"b_h": 0.005005})
    )
    done, found = compared("--steps", 5)
    assert done.code == 1 and found["gradient_error"] < 1e-10 < found["update_error"]


def test_a_twin_that_overflows_fails_in_valid_json(compared, monkeypatch):
    monkeypatch.setattr(manual.elman, "through_time", lambda W_hh, h, dh: dh[1:] * np.nan)
    done, found = compared("--steps", 5, "--report", "page.html")
    assert done.code == 1 and found["gradient_error"] is None and "NaN" not in done.out


def test_amplified_rounding_is_explained_and_is_no_fault(cli, tmp_path):
    rng = np.random.default_rng(0)
    rows = [(str(n % 3), " ".join(map(str, rng.integers(50, size=100)))) for n in range(60)]
    samples.write_tsv(tmp_path / "data.tsv", rows)
    runs = [cli("compare", "data.tsv", "--lr", lr, "--steps", 40) for lr in (0.5, 1, 2, 5)]
    said = "".join(done.out for done in runs)
    assert not any(done.code for done in runs) and "no fault: training has amplified" in said
    assert max(map(float, re.findall(r"torch ends (\S+) from itself", said))) > 1e-6


@pytest.mark.parametrize("model", ["elman", "gru", "lstm"])
def test_a_students_file_takes_the_twins_place(model, compared, mine, monkeypatch):
    file = mine(BACKWARD if model == "elman" else OPENING + GATED[model], model)
    monkeypatch.setattr(f"manual.{model}.backward", None)
    done, found = compared(file, "--steps", 10)
    assert done.code == 0 and found["model"] == model and found["gradient_error"] < 1e-10


def test_a_students_mistake_fails_and_is_named(compared, mine):
    done, found = compared(mine(BACKWARD.replace("dz @ W_hh.T", "dz @ W_hh")), "--steps", 10)
    assert done.code == 1 and not found["agree"] and "missing transpose" in done.err
    done, _ = compared(mine("    return loss, {}\n"))
    assert "missing the keys" in done.code


def test_the_table_and_the_page(cli, tmp_path):
    samples.write_tsv(tmp_path / "<b>.tsv", samples.reviews(5))
    done = cli("compare", "<b>.tsv", "--steps", 12, "--report", "page.html")
    assert done.code == 0 and "The twins agree" in done.out and "5 of 5 the same" in done.out
    assert re.search(r"seconds +[\d.]+ +[\d.]+", done.out) and "dW_hh" in done.out
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img") == 1 and "&lt;b&gt;.tsv" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "window"], "is a tagger"),
        (["--model", "rnn"], "--model must be one of"),
        (["--report", "data.tsv"], "would overwrite"),
        (["absent.py"], "no such file"),
        (["a.py", "b.py"], "one Python file"),
        (["a.py", "--model", "softmax"], "--model must be one of elman, gru, lstm"),
        (["--steps", 0], "--steps must be"),
        (["--lr", 1e305, "--steps", 5], "diverged"),
    ],
)
def test_mistakes_get_one_message(arguments, message, compared):
    assert message in compared(*arguments)[0].code


def test_the_minimal_loop_learns(monkeypatch, capsys):
    parts = [samples.reviews(n, seed=n) for n in (3000, 100, 200)]
    monkeypatch.setattr(rnn_torch, "demo_reviews", lambda: parts)
    monkeypatch.setattr(sys, "argv", ["minimal.py"])
    runpy.run_path(str(SCRIPTS / "minimal.py"))
    last = capsys.readouterr().out.splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy (.*)%", last)[1]) > 95


def test_the_minimal_loop_takes_only_the_module_and_the_data_from_us():
    nodes = ast.walk(ast.parse((SCRIPTS / "minimal.py").read_text("utf-8")))
    imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    ours = [line for line in imports if "rnn_torch" in line or "manual" in line]
    assert ours == ["from rnn_torch import ElmanClassifier, demo_reviews"]
