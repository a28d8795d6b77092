"""`rnn-torch check`, `explain` and `--report`."""

import functools
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import manual.elman
import rnn_torch
from rnn_torch.models.registry import ARCHITECTURES
from rnn_torch.pages import charts
from rnn_torch.tasks.explanation import explain
from rnn_torch.teaching import cases, check
from tests import samples

BACKWARD = """
    dy = p - np.eye(len(p))[label]
    grads["W_hy"], grads["b_y"] = np.outer(h[-1], dy), dy
    dh = dy @ W_hy.T
    for t in reversed(range(len(tokens))):
        dz = dh * (1 - h[t + 1] ** 2)
        grads["W_xh"][tokens[t]] += dz
        grads["W_hh"] += np.outer(h[t], dz)
        grads["b_h"] += dz
        dh = dz @ W_hh.T
    return loss, grads
"""
OPENING = BACKWARD[: BACKWARD.index("    for t")]
GATED = {
    "gru": """    for t in reversed(range(T)):
        r, u, n, h_n = gates[t]
        dz_n = dh * (1 - u) * (1 - n**2)
        dz_u = dh * (h[t] - n) * u * (1 - u)
        dz_r = dz_n * h_n * r * (1 - r)
        dfrom_x, dfrom_h = np.hstack([dz_r, dz_u, dz_n]), np.hstack([dz_r, dz_u, dz_n * r])
        grads["W_xh"][tokens[t]] += dfrom_x
        grads["b_h"] += dfrom_x
        grads["W_hh"] += np.outer(h[t], dfrom_h)
        grads["b_hh"] += dfrom_h
        dh = dh * u + dfrom_h @ W_hh.T
    return loss, grads
""",
    "lstm": """    dc = 0
    for t in reversed(range(T)):
        i, f, g, o = gates[t]
        dc = dc + dh * o * (1 - np.tanh(c[t + 1]) ** 2)
        dz_i, dz_f = dc * g * i * (1 - i), dc * c[t] * f * (1 - f)
        dz_g, dz_o = dc * i * (1 - g**2), dh * np.tanh(c[t + 1]) * o * (1 - o)
        dz = np.hstack([dz_i, dz_f, dz_g, dz_o])
        grads["W_xh"][tokens[t]] += dz
        grads["b_h"] += dz
        grads["W_hh"] += np.outer(h[t], dz)
        dc, dh = dc * f, dz @ W_hh.T
    return loss, grads
""",
}


@pytest.fixture
def checked(cli, tmp_path):
    """Checks the template, filled in with the backward pass above after some replacements."""

    def run(*changes, backward=BACKWARD, model="elman"):
        template = cli("check", "--template", "--model", model).out
        source = template.replace("    return loss, grads\n", backward)
        for old, new in changes:
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "mine.py").write_text(source)
        return cli("check", "--model", model, "mine.py")

    return run


def test_right_code_passes_and_the_bare_template_does_not(checked):
    assert checked().code == 0
    bare = checked(backward="    return loss, grads\n")
    assert bare.code == 1 and "left to write" in bare.out


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "dz @ W_hh.T",
            "dz @ W_hh",
            r"tokens \[1, 2\].*\nWrong: db_h.*dW_xh.*\n.*missing transpose",
        ),
        (" * (1 - h[t + 1] ** 2)", "", r"tokens \[1\].*missing 1 - h²"),
        (
            "outer(h[t], dz)",
            "outer(h[t + 1], dz)",
            r"Wrong: dW_hh \(error [\d.]+\)\.\n.*off by one step, too late",
        ),
        ("outer(h[t], dz)", "outer(h[t - 1], dz)", "off by one step, too early"),
        ("h[t + 1] ** 2", "h[t] ** 2", "off by one step in the slope"),
        ("np.outer(h[t], dz)", "h[t].T @ dz", "on 1-D arrays"),
        ("np.outer(h[-1], dy)", "h[-1].T @ dy", r"raised ValueError.*np\.outer"),
        ("reversed(range(len(tokens)))", "range(len(tokens))", "looping forwards"),
        ('"W_hh"] +=', '"W_hh"] =', r"= for \+="),
        ("+=", "=", r"= for \+=: dW_hh.*= for \+=: db_h.*repeated word"),
        ("dh = dz @ W_hh.T", "dh = 0 * dh", "nothing passed back through time"),
        ("dh = dz @ W_hh.T", "pass", "nothing passed back through time"),
        ("[tokens[t]] +=", "[tokens[t]] =", r"tokens \[2, 2\].*repeated word counted once"),
        ("p - np.eye(len(p))[label]", "np.eye(len(p))[label] - p", "flipped sign"),
        ('"b_h"] +=', '"b_h"] -=', "flipped sign in db_h"),
        (
            '"b_h"] += dz',
            '"b_h"] += 2 * dz',
            r"no mistake that we know. Begin with db_h.*Yours:\n\[.*Right:\n\[",
        ),
        ("[tokens[t]] +=", "[t] +=", r"tokens \[1\].*the word's row is tokens"),
        ("[tokens[t]] +=", " +=", "every row of dW_xh"),
        ("np.eye(len(p))[label]", "label", "the class's number"),
        ("dh = dz @ W_hh.T", "dh = dz @ W_hh.T + dy @ W_hy.T", "as for a language model"),
        ('grads["W_hy"], ', 'grads["dW_hy"], ', "a key with a d before it"),
        ("-np.log(p[label])", "p[label]", "forward pass first"),
        (
            "np.outer(h[-1], dy)",
            "np.outer(dy, h[-1])",
            r"dW_hy has shape \(2, 3\), but must have shape \(3, 2\)",
        ),
        ("return loss, grads", "return loss, {'W_hh': W_hh}", "missing the keys"),
        ("return loss, grads", "return grads", r"expected \(loss, grads\)"),
        ("dh * (1", "np.nan * (1", "NaN"),
        ("return loss", "W_hh -= 1\n    return loss", r"changed the weights \['W_hh'\]"),
        ("dy @ W_hy.T", "dy @ W_hy", r"raised ValueError.*mine\.py, line \d+"),
        ("return loss, grads", "raise SystemExit(0)", "raised SystemExit"),
    ],
)
def test_mistakes_are_named(checked, old, new, expected):
    done = checked((old, new))
    assert done.code == 1 and re.search(expected, done.out, re.S), done.out


@pytest.mark.parametrize(
    ("model", "old", "new", "expected"),
    [
        ("lstm", "dc = dc + dh", "dc = dh", "cell state's gradient is not carried back"),
        ("lstm", "dc * f,", "dc,", "skips the forget gate"),
        ("lstm", "f * (1 - f)", "(1 - f**2)", r"slope is wrong \(f\)"),
        ("lstm", "[dz_i, dz_f, dz_g, dz_o]", "[dz_i, dz_f, dz_o, dz_g]", "wrong order in the back"),
        (
            "lstm",
            "z_i, z_f, z_g, z_o = np",
            "z_f, z_i, z_g, z_o = np",
            "wrong order in the forward",
        ),
        ("gru", "dz_n * r])", "dz_n])", "reset gate in the wrong place"),
        ("gru", "r * h_n)", 'np.split(r * h[t] @ W_hh + weights["b_hh"], 3)[2])', "reset gate"),
        ("gru", "r, u, n, h_n = gates[t]", "pass", "last word's gates"),
        ("gru", "dh * u + ", "", "direct way back"),
    ],
)
def test_the_gated_cells_mistakes_are_named(checked, model, old, new, expected):
    assert checked(backward=OPENING + GATED[model], model=model).code == 0
    done = checked((old, new), backward=OPENING + GATED[model], model=model)
    assert done.code == 1 and re.search(expected, done.out), done.out


def before_returning(line):
    return "    return loss", f"    {line}\n    return loss"


def cut_after(steps):
    line = 'grads["W_xh"][tokens[t]] +='
    return line, f"if T - t > {steps}:\n            break\n        {line}"


EACH = "grads = {k: %s for k, g in grads.items()}"
NORM = "sum((g**2).sum() for g in grads.values()) ** 0.5"
SHORTCUTS = {
    "cut at 4": ([cut_after(4)], "only the last 4 get"),
    "cut at 12": ([cut_after(12)], "only the last 12 get"),
    "cut at 200": ([cut_after(200)], "only the last 200 get"),
    "cut at 512": ([cut_after(512)], "only the last 512 get"),
    "±1": ([before_returning(EACH % "g.clip(-1, 1)")], "clipping, at ±1\\."),
    "±2": ([before_returning(EACH % "g.clip(-2, 2)")], "clipping, at ±2\\."),
    "±5": ([before_returning(EACH % "g.clip(-5, 5)")], "clipping, at ±5\\."),
    "W_hh alone": ([before_returning("grads['W_hh'] = grads['W_hh'].clip(-50, 50)")], "at ±50"),
    "each norm": ([before_returning(EACH % "g / max(np.linalg.norm(g) / 5, 1)")], "by the norm"),
    "whole norm": ([before_returning(EACH % f"g / max({NORM}, 1)")], "by the norm"),
    "dh": ([("dy @ W_hy.T", "(dy @ W_hy.T).clip(-5, 5)")], "inside the loop"),
    "all over T": ([before_returning(EACH % "g / T")], "dividing by T in .*dW_xh"),
    "one over T": ([before_returning("grads['W_hh'] /= T")], "dividing by T in dW_hh\\."),
    "loss over T": ([before_returning(f"loss /= T; {EACH % 'g / T'}")], "dividing by T in loss"),
    "both": ([cut_after(25), before_returning(EACH % "g.clip(-5, 5)")], "±5.*last 25 get"),
}


@pytest.mark.parametrize("model", check.EXERCISES)
@pytest.mark.parametrize(("changes", "expected"), SHORTCUTS.values(), ids=SHORTCUTS)
def test_the_tutorials_shortcuts_fail_and_are_named(checked, model, changes, expected):
    backward = BACKWARD if model == "elman" else OPENING + GATED[model]
    done = checked(*changes, backward=backward, model=model)
    assert done.code == 1 and re.search(expected, done.out, re.S), done.out
    assert done.out.count("Likely mistake") == len(changes)


@pytest.mark.parametrize("model", check.EXERCISES)
def test_the_long_cases_gradient_survives_to_its_first_word(model):
    architecture = check.EXERCISES[model].architecture
    weights, tokens, label, _ = cases.with_a_long_memory(architecture)
    grads = architecture.twin.loss_and_grads(weights, [tokens], [len(tokens)], [label])[1]
    by_word = np.linalg.norm(grads["W_xh"][tokens], axis=1)
    assert len(tokens) > 200 and by_word[0] > 1e-4 * np.linalg.norm(by_word)


@pytest.mark.parametrize("model", check.EXERCISES)
def test_every_known_fault_is_told_from_the_others(model):
    exercise = check.EXERCISES[model]
    rnn_torch.check_backward(exercise.mistaken, model)
    for fault, hint in exercise.faults.items():
        with pytest.raises(
            AssertionError, match="flipped sign" if fault == "sign" else re.escape(hint)
        ):
            rnn_torch.check_backward(functools.partial(exercise.mistaken, faults=[fault]), model)


def test_the_hints_can_be_typed_into_the_starter_file():
    hints = " ".join(check.EXERCISES["elman"].faults.values())
    for line in "dh = dz @ W_hh.T", "np.outer(h[t], dz)", "dz = dh * (1 - h[t + 1]**2)":
        assert line in hints and line.replace("]**", "] ** ") in BACKWARD


@pytest.mark.parametrize("script", ["mine.py", "manual.py"])
def test_a_students_own_manual_py_does_no_harm(checked, tmp_path, script):
    checked()
    checking = "import rnn_torch\nrnn_torch.check_backward(loss_and_grads)\nprint('fine')\n"
    (tmp_path / "manual.py").write_text((tmp_path / "mine.py").read_text() + checking)
    (tmp_path / "mine.py").write_text("from manual import loss_and_grads\n" + checking)
    for arguments in [script], ["-m", "rnn_torch", "check", script]:
        assert b"fine" in subprocess.check_output([sys.executable, *arguments], cwd=tmp_path)


def test_a_starter_file_is_written_but_never_over_your_work(cli, tmp_path):
    assert cli("check", "--template", "--model", "gru", "mine.py").code == 0
    written = (tmp_path / "mine.py").read_text()
    assert "left to write" in cli("check", "mine.py").out
    assert "for --model gru, not lstm" in cli("check", "--model", "lstm", "mine.py").code
    assert "is already there" in cli("check", "--template", "mine.py").code
    assert (tmp_path / "mine.py").read_text() == written


def test_files_that_do_not_run(checked, cli):
    assert "SyntaxError" in checked(("def ", "fed ")).code
    assert "must define loss_and_grads" in checked(("def loss_and", "def my")).code
    assert "no such file" in cli("check", "absent.py").code


def test_the_parity_table_can_pass_and_fail(cli, monkeypatch):
    done = cli("check")
    assert (
        done.code == 0 and done.out.count(" ok ") == 2 * len(ARCHITECTURES) and "dW_hh" in done.out
    )
    monkeypatch.setattr(manual.elman, "through_time", lambda W_hh, h, dh: dh[1:])
    done = cli("check", "--model", "elman")
    assert done.code == 1 and done.out.count("FAILED") == 2  # classifier and tagger


@pytest.mark.parametrize("kind", ["elman", "softmax"])
def test_an_explanation_ends_at_the_prediction_and_finds_the_word(saved, kind):
    explained = explain(rnn_torch.load(saved[kind]), "The film was awful and so")
    assert explained.words[explained.influence.argmax()] == "awful"
    assert explained.running[-1].max() == pytest.approx(explained.prediction.probability, abs=1e-5)


def test_the_explained_gradient_is_autograds():
    model, text = rnn_torch.train(samples.ordered(), recipe="order", epochs=1), "a good plot so bad"
    explained, w = (
        explain(model, text),
        {k: torch.tensor(v).double() for k, v in model.weights.items()},
    )
    states = [torch.zeros(32, dtype=torch.float64, requires_grad=True)]
    for token in model.encode(text)[0].ravel():
        states.append(torch.tanh(w["W_xh"][token] + states[-1] @ w["W_hh"] + w["b_h"]))
    loss = -(states[-1] @ w["W_hy"] + w["b_y"]).log_softmax(dim=0).max()
    expected = torch.stack(torch.autograd.grad(loss, states[1:])).norm(dim=1)
    assert np.allclose(explained.gradient_norms, expected, rtol=1e-10, atol=0)


def text_of(path):
    """A page's text. It must hold no script and point nowhere."""
    parser, pieces = HTMLParser(), []

    def start(tag, attributes):
        assert tag not in ("script", "link", "b")
        assert all(v.startswith("data:") for k, v in attributes if k in ("src", "href"))

    parser.handle_starttag, parser.handle_data = start, pieces.append
    parser.feed(path.read_text("utf-8"))
    return "".join(pieces)


def test_users_text_stays_text(cli, tmp_path):
    nasty = "<script>alert(1)</script> 좋다 \x1b[31m[red]"
    rows = [(f"<b>{label}", text) for label, text in samples.reviews()]
    samples.write_tsv(tmp_path / "train", rows)
    samples.write_tsv(tmp_path / "test", [("<b>negative", f"superb good {nasty}"), *rows[:9]])
    trained = cli(
        "train", "train", "--test", "test", "--tokenizer", "basic_english", "--report", "r.html"
    )
    assert "<script>alert(1)</script> 좋다 \\x1b" in text_of(tmp_path / "r.html")
    explained = cli("explain", "model.safetensors", nasty + " fine" * 2000, "--html", "e.html")
    assert all(
        part in text_of(tmp_path / "e.html") for part in ("<script>alert", "좋다", "‖dL/dh‖")
    )
    assert "\x1b" not in trained.out + trained.err + explained.out and "[red]" in explained.out
    assert (
        "would overwrite"
        in cli("explain", "model.safetensors", "a", "--html", "model.safetensors").code
    )


def test_a_taggers_report(tmp_path):
    wrong = [(["O", "O", "O", "O"], ["Anna", "lives", "in", "Oslo"])]
    rnn_torch.train(samples.sentences(), test=wrong, epochs=2, report=tmp_path / "r.html")
    assert "Anna lives in [Oslo]" in text_of(tmp_path / "r.html")
    assert "gru ensemble: test" in text_of(tmp_path / "r.html")


def test_a_phrase_is_shown_and_its_credit_is_shared(cli, tmp_path):
    pairs = [("not good", "bad"), ("not bad", "good"), ("so good", "good"), ("so bad", "bad")]
    rows = [(label, f"{text} {i}") for i in range(30) for text, label in pairs]
    model = rnn_torch.train(rows, model="softmax", out=tmp_path / "m")
    explained = model.explain("not good")
    assert explained.phrases[0][0] == "not good" and explained.influence.min() > 0.3
    log_odds = (model.logits(["not good"]) - model.logits([""]))[0] @ [1, -1]
    assert explained.influence.sum() == pytest.approx(log_odds, rel=1e-5)
    assert "<img" in explained._repr_html_() and "not good" in explained._repr_html_()
    printed = cli("explain", "m", "not good").out
    assert printed.startswith("+ speaks for bad, and - for good.") and "not good" in printed


def test_the_charts_name_the_words_mark_one_half_and_keep_a_flat_gradient_flat(monkeypatch):
    monkeypatch.setattr(charts, "_image", lambda ax, description: ax)
    ax = charts.probabilities(["$x$", "좋다"], np.array([0.6, 0.7]))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$x$", "좋다"]
    assert list(ax.lines[0].get_ydata()) == [0.5, 0.5]
    low, high = charts.gradient(["a", "b"], np.array([4.83, 4.92])).get_ylim()
    assert high / low >= 100


def test_the_report_finds_telling_words_and_a_wrong_label(tmp_path):
    rows = samples.reviews()
    rows[41] = "negative", "a superb and moving film"
    rnn_torch.train(samples.write_tsv(tmp_path / "a.tsv", rows), report=tmp_path / "r.html")
    page = text_of(tmp_path / "r.html")
    assert re.search(rf"phrases\s*negative({'|'.join(samples.BAD)}) ·", page)
    assert re.search(r"every row.*?text43negativepositive[\d.]+a superb and moving film", page)
