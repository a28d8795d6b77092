"""The commands, as a user calls them."""

import dataclasses
import json
import subprocess
import sys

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
    assert "majority baseline 50.00%" in cli("eval", "model.safetensors", "test.tsv").out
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
    assert entities[1] == {"text": "Oslo", "type": "LOC", "start": 14, "end": 18}
    monkeypatch.setattr("rnn_torch.cli.display._coloured", lambda: True)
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
