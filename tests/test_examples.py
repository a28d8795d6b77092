"""Each example runs, and does what it says."""

import json
import runpy
import sys
import types
from pathlib import Path

import matplotlib
import pytest
import torch

from tests import samples

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    def script(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return script


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_notebook():
    matplotlib.use("agg")
    names = {}
    for cell in json.loads((EXAMPLES / "from_the_equations.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert max(names["gaps"].values()) < 1e-12 and names["accuracy"] == 1
    assert names["drift"] < 1e-8
    very, negated = (line.get_ydata()[-1] for line in names["right"].lines[:2])
    assert very > 0.9 and negated < 0.1


def test_the_language_model_learns_to_spell(run, tmp_path):
    text = "\n".join(text for _, text in samples.reviews(500))
    (tmp_path / "book.txt").write_text(text)
    words = run("characters.py", "book.txt", "--steps", 150).split("---")[-1].split()[5:-1]
    assert sum(word in text.split() for word in words) > 0.9 * len(words) > 20


def test_a_student_learns_from_a_stand_in_teacher(run, tmp_path, monkeypatch):
    def tokenizer(texts, **_):
        return {"input_ids": texts}

    def teacher(input_ids):
        is_good = [any(word in text for word in samples.GOOD) for text in input_ids]
        return types.SimpleNamespace(logits=torch.eye(2)[torch.tensor(is_good).long()])

    teacher.eval = lambda: teacher
    teacher.config = types.SimpleNamespace(id2label=["NEGATIVE", "POSITIVE"], num_labels=2)
    hub = types.SimpleNamespace(
        AutoTokenizer=types.SimpleNamespace(from_pretrained=lambda _: tokenizer),
        AutoModelForSequenceClassification=types.SimpleNamespace(
            from_pretrained=lambda *_, **__: teacher
        ),
    )
    monkeypatch.setitem(sys.modules, "transformers", hub)
    (tmp_path / "raw.txt").write_text(". ".join(text for _, text in samples.reviews(400)))
    test = samples.write_tsv(tmp_path / "test.tsv", samples.reviews(seed=1))
    printed = run(
        "distil.py", "raw.txt", "--test", test, "--vectors", samples.write_pretrained(tmp_path)
    )
    assert "teacher: 100.0% right" in printed and "student: 100.0% right" in printed


def test_the_solution_passes_and_the_textbook_algorithm_learns_the_toy_set(cli):
    assert cli("check", EXAMPLES / "solution.py").code == 0
    done = cli("train", EXAMPLES / "toy.csv", "--textbook", "--backend", "manual")
    assert done.err.count("  epoch") <= 30
    assert "accuracy 100.0%" in cli("eval", "model.safetensors", EXAMPLES / "toy.csv").out
