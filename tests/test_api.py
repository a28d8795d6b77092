"""The typed Python API, and the purity of `fit`."""

import builtins
import dataclasses
import inspect
import os
import subprocess
import sys
from pathlib import Path

import rnn_torch
from rnn_torch.options import Options
from rnn_torch.runs.inputs import read_problem
from rnn_torch.training.fit import fit
from tests import samples

PROGRAM = """
import rnn_torch
model = rnn_torch.train("a.csv", epochs=3)
label: str = model.predict("good").label
count: int = len(rnn_torch.load("m").predict(["a", "b"]))
accuracy: float = model.evaluate("b.csv", text_column=2)["accuracy"]
if isinstance(model, rnn_torch.Tagger):
    start: int = model.predict("Oslo")[0].start
rnn_torch.train("a.csv", epoch="3")  # wrong
rnn_torch.train("a.csv", epochs="3")  # wrong
rnn_torch.load("m").predict("good").lable  # wrong
rnn_torch.load("m").evaluate("b.csv")["acuracy"]  # wrong
"""


def test_the_keywords_are_the_options_with_their_defaults():
    keywords = dict(inspect.signature(rnn_torch.train).parameters)
    del keywords["data"], keywords["on_epoch"]
    defaults = {field.name: field.default for field in dataclasses.fields(Options)}
    assert {name: keyword.default for name, keyword in keywords.items()} == defaults


def test_mypy_rejects_just_the_mistakes(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    command += ["--cache-dir", tmp_path, "--follow-imports", "silent"]
    command += ["--no-site-packages"]  # reading torch's types would take a minute
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    errors = [line for line in done.stdout.splitlines() if ": error:" in line]
    wrong = {str(i) for i, line in enumerate(PROGRAM.split("\n"), 1) if "# wrong" in line}
    assert {line.split(":")[1] for line in errors} == wrong, done.stdout


def test_fit_reads_no_file_or_variable_prints_nothing_and_tokenises_once(monkeypatch, capsys):
    from rnn_torch.text.features import TextFeatures

    options = Options(recipe="memory", out="never written")
    problem = read_problem(samples.reviews(), options)
    fit(problem)  # so that the kernels are loaded
    capsys.readouterr()
    scan, scanned = TextFeatures.scan, []
    with monkeypatch.context() as patch:
        patch.setattr(TextFeatures, "scan", lambda *args: scanned.append(args) or scan(*args))
        patch.setattr(builtins, "open", None)
        patch.setattr(os, "environ", None)
        model = fit(problem).model
    assert len(scanned) == 1 and capsys.readouterr() == ("", "")
    assert model.predict("superb").label == "positive"
