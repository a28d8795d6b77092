"""Each example runs, and does what it says."""

import json
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest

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


def test_the_solution_passes_and_the_textbook_algorithm_learns_the_toy_set(cli):
    assert cli("check", EXAMPLES / "solution.py").code == 0
    done = cli("train", EXAMPLES / "toy.csv", "--textbook", "--backend", "manual")
    assert done.err.count("  epoch") <= 30
    assert "accuracy 100.0%" in cli("eval", "model.safetensors", EXAMPLES / "toy.csv").out
