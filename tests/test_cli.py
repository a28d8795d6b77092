"""The commands, as a user calls them."""

import dataclasses
import json
import os
import shlex
import subprocess
import sys
import tempfile
import types

import pytest

import rnn_torch
from rnn_torch.options import Options, flag
from tests import samples

COMMAND = [sys.executable, "-m", "rnn_torch"]


def test_train_eval_and_predict(cli, tmp_path):
    samples.write_tsv(tmp_path / "train.tsv", samples.reviews())
    samples.write_tsv(tmp_path / "test.tsv", samples.reviews(50, seed=1))
    done = cli("train", "train.tsv", "--test", "test.tsv", "--epochs", 3, "--json")
    summary = json.loads(done.out)
    assert done.code == 0 and "epoch 3/3" in done.err
    assert (summary["examples"], summary["labels"], len(summary["history"])) == (
        200,
        ["negative", "positive"],
        3,
    )
    assert json.loads(cli("eval", "model.safetensors", "test.tsv", "--json").out) == summary["test"]
    assert "majority baseline 50.0%" in cli("eval", "model.safetensors", "test.tsv").out
    assert "test: accuracy" in cli("train", "train.tsv", "--test", "test.tsv", "--epochs", 1).out
    assert cli("predict", "model.safetensors", "so superb").out.startswith("positive\t")


def test_every_option_is_a_flag(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = cli("train", "--help").out
    assert all(flag(field.name) in shown for field in dataclasses.fields(Options))


@pytest.mark.parametrize("backend", ["torch", "manual"])
def test_one_result_an_input_from_every_source(cli, saved, tmp_path, backend):
    texts = ["superb", "", "zzz qqq", "dull, flat", "좋다\u2028x"]
    expected = rnn_torch.load(saved["elman"]).predict(texts)
    content = "\r\n".join(texts).encode()
    (tmp_path / "texts.txt").write_bytes(content)
    for arguments, stdin in (texts, b""), ([], content), (["--file", "texts.txt"], b""):
        done = cli(
            "predict", saved["elman"], *arguments, "--json", "--backend", backend, stdin=stdin
        )
        found = [json.loads(line) for line in done.out.splitlines()]
        assert [result["label"] for result in found] == [result.label for result in expected]
        assert [r["probability"] for r in found] == pytest.approx(
            [r.probability for r in expected], abs=1e-5
        )


def test_entities_are_marked_and_escape_codes_stay_text(cli, saved, monkeypatch):
    text = "Anna lives in Oslo\n\x1b"
    assert cli("predict", saved["window"], text).out == "[Anna PER] lives in [Oslo LOC]\\n\\x1b\n"
    entities = json.loads(cli("predict", saved["window"], text, "--json").out)["entities"]
    assert 0.5 < entities[1].pop("probability") <= 1
    assert entities[1] == {"text": "Oslo", "type": "LOC", "start": 14, "end": 18}
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "m[Oslo LOC]\x1b[0m" in cli("predict", saved["window"], text).out


def test_mistakes_get_one_message(cli, saved):
    assert "no such file" in cli("train", "missing.csv").code
    assert "--epochs must be" in cli("train", "--epochs", 0).code
    assert "no such model file" in cli("predict", "missing", "text").code
    assert "not both" in cli("predict", saved["elman"], "text", "--file", "x").code
    assert "line 2: not UTF-8" in cli("predict", saved["elman"], stdin=b"ok\n\xff\n").code
    assert (
        cli(
            "predict", saved["elman"], "--encoding", "utf-16", stdin="a\nb".encode("utf-16")
        ).out.count("\n")
        == 2
    )


def test_a_files_name_is_not_taken_for_a_text(cli, saved, tmp_path):
    for name in "data.csv", "notes.md", "superb":
        (tmp_path / name).write_text("dull\n")
    for name in "data.csv", "notes.md", "mistyped.tsv":
        assert f"--file {name}" in cli("predict", saved["elman"], name).code
    assert cli("predict", saved["elman"], "superb", "see data.csv").out.startswith("positive")


def test_eval_and_predict_use_the_columns_that_were_trained_on(cli, tmp_path):
    rows = [f"nothing to see,{text},{label},x" for label, text in samples.reviews()]
    (tmp_path / "a.csv").write_text("\n".join(["text,summary,mood,label", *rows]))
    cli("train", "a.csv", "--text-column", "summary", "--label-column", "mood")
    assert json.loads(cli("eval", "model.safetensors", "a.csv", "--json").out)["accuracy"] == 1
    lines = cli("predict", "model.safetensors", "--file", "a.csv").out.splitlines()
    assert [line.split()[0] for line in lines] == [label for label, _ in samples.reviews()]


def test_the_flags_for_headers_and_exact_labels(cli, tmp_path):
    rows = [("Positive", "it was ok"), *samples.reviews(20), ("POSITIVE", "so fine")]
    (tmp_path / "a.csv").write_text("".join(f"{a},{b}\n" for a, b in [("rare", "ok"), *rows]))
    assert "--no-header" in cli("train", "a.csv").code
    assert "Merged 'Positive', 'POSITIVE'" in cli("train", "a.csv", "--header").err
    summary = json.loads(cli("train", "a.csv", "--no-header", "--exact-labels", "--json").out)
    assert summary["examples"] == 23 and len(summary["labels"]) == 5
    assert (
        json.loads(cli("eval", "model.safetensors", "a.csv", "--no-header", "--json").out)["n"]
        == 23
    )


def test_version(cli):
    assert cli("--version")[:2] == (0, f"rnn-torch {rnn_torch.__version__}\n")


@pytest.mark.skipif(sys.platform == "win32", reason="closes streams as a Unix shell does")
@pytest.mark.parametrize("closing", ["<&-", "superb >&-", "superb 2>&-"])
def test_closed_streams_give_no_traceback(saved, closing):
    command = f"{shlex.join([*COMMAND, 'predict', str(saved['elman'])])} {closing}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr
    assert done.stdout.count("\n") == closing.endswith("2>&-")


def test_standard_input_streams_and_a_closed_pipe_ends_quietly(saved):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen([*COMMAND, "predict", saved["elman"]], **pipes)
    process.stdin.write(b"superb\n")
    process.stdin.flush()
    assert process.stdout.readline().startswith(b"positive")  # while the input is still open
    process.stdout.close()
    process.stdin.write(b"dull\n")
    process.stdin.close()
    assert [line for line in process.stderr if b"Compiling" not in line] == []
    process.wait()


def test_predicting_and_the_manual_backend_import_no_torch(saved):
    script = (
        "import sys, rnn_torch; assert 'numpy' not in sys.modules\n"
        "for path in sys.argv[1:]: rnn_torch.load(path).predict('Anna is fine')\n"
        "rnn_torch.train([('a', 'x'), ('b', 'y')], backend='manual')\n"
        "assert not {'torch', 'polars'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script, *saved.values()], check=True)


def test_windows_arguments_are_not_expanded(cli, saved, tmp_path, monkeypatch):
    import typer

    (tmp_path / "one").touch()
    (tmp_path / "two").touch()
    monkeypatch.setattr(sys, "argv", ["rnn-torch", "predict", str(saved["elman"]), "***"])
    windows = types.SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr(typer.core, "os", windows)
    assert len(cli(arguments_given=False).out.splitlines()) == 1


def test_redirected_output_is_utf_8_whatever_the_code_page(tmp_path):
    rnn_torch.train([("좋다", "good"), ("싫다", "bad")] * 9, out=tmp_path / "m")
    legacy = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    printed = subprocess.check_output([*COMMAND, "predict", tmp_path / "m", "good"], env=legacy)
    assert printed.decode("utf-8").startswith("좋다\t")


def test_a_folder_that_refuses_is_asked_once(cli, monkeypatch):
    asked = []

    def refuse(path, *_, **__):
        asked.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(tempfile, "_os", types.SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(tempfile, "TMP_MAX", 50)
    assert "Access is denied" in cli("train", "any.csv").code and len(asked) == 1
