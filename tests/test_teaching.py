"""`rnn-torch check`, `explain` and `--report`."""

import functools
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import manual.elman
import rnn_torch
from rnn_torch.models.registry import ARCHITECTURES
from rnn_torch.teaching import faults
from rnn_torch.teaching.explain import explain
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


@pytest.fixture
def checked(cli, tmp_path):
    """Checks the template, filled in with the backward pass above after some replacements."""
    template = cli("check", "--template").out

    def run(*changes, backward=BACKWARD):
        source = template.replace("    return loss, grads\n", backward)
        for old, new in changes:
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "mine.py").write_text(source)
        return cli("check", "mine.py")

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
            r"Wrong: dW_hh \(error [\d.]+\)\.\n.*h\[t\] for h\[t-1\]",
        ),
        ('"W_hh"] +=', '"W_hh"] =', r"= for \+="),
        ("+=", "=", r"= for \+=: dW_hh.*= for \+=: db_h.*repeated word"),
        ("dh = dz @ W_hh.T", "dh = 0 * dh", "nothing passed back through time"),
        ("dh = dz @ W_hh.T", "pass", "nothing passed back through time"),
        ("[tokens[t]] +=", "[tokens[t]] =", r"tokens \[2, 2\].*repeated word counted once"),
        ("p - np.eye(len(p))[label]", "np.eye(len(p))[label] - p", "flipped sign"),
        ('"b_h"] +=', '"b_h"] -=', "flipped sign in db_h"),
        ('"b_h"] += dz', '"b_h"] += 2 * dz', "no mistake that we know"),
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


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_every_known_fault_is_told_from_the_others(fault):
    rnn_torch.check_backward(faults.loss_and_grads)
    with pytest.raises(
        AssertionError, match="flipped sign" if fault == "sign" else re.escape(faults.FAULTS[fault])
    ):
        rnn_torch.check_backward(functools.partial(faults.loss_and_grads, faults=[fault]))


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
    done = cli("check")
    assert done.code == 1 and done.out.count("FAILED") == 1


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
        part in text_of(tmp_path / "e.html") for part in ("<script>alert", "좋다", "‖dL/dh[t]‖")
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
