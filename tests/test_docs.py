"""The code, commands and numbers in the README and the docs."""

import csv
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from tests import samples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


@every_page
def test_code_runs_and_prints_what_the_page_shows(page, cli, saved, tmp_path, capsys, monkeypatch):
    for name, seed in ("train.csv", 0), ("test.csv", 1):
        with open(tmp_path / name, "w", newline="") as file:
            csv.writer(file).writerows([("label", "text"), *samples.reviews(seed=seed)])
    samples.write_conll(tmp_path / "train.conll", samples.sentences())
    shutil.copy(ROOT / "examples/solution.py", tmp_path / "mine.py")
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(saved["elman"], tmp_path / "model.safetensors")

    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "rnn-torch":
            assert cli(*arguments).code == 0, line
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.M)


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_equations_are_numbered_once_and_each_is_cited_in_the_twins():
    pages = "".join(page.read_text("utf-8") for page in PAGES)
    numbers = sorted(map(int, re.findall(r"\\qquad \((\d+)\)", pages)))
    files = [*(ROOT / "manual").glob("*.py"), ROOT / "examples/characters.py"]
    source = "".join(path.read_text("utf-8") for path in files)
    assert numbers == sorted({int(n) for n in re.findall(r" \((\d+)\)", source)})


def test_the_readmes_two_recurrences_are_the_twins_own_lines():
    excerpts = re.findall(r"```py\n(.*?)```", PAGES[0].read_text("utf-8"), re.S)
    for excerpt, path in zip(excerpts, ["manual", "rnn_torch/modules"], strict=True):
        source = (ROOT / path / "elman.py").read_text("utf-8")
        assert " ".join(excerpt.split()) in " ".join(re.sub("#.*", "", source).split())


def test_the_worked_example_by_autograd():
    rows = re.findall(
        r"^\| `(.+?)` \| \S+ \| (.+) \|$", (ROOT / "docs/bptt.md").read_text("utf-8"), re.M
    )
    shown = {name: np.array(re.findall(r"-?[\d.]+", value), float) for name, value in rows}
    w = {name: torch.tensor(shown.pop(name)).view(-1, 2) for name in ("W_xh", "W_hh", "W_hy")}
    w |= {name: torch.zeros(2, dtype=torch.float64) for name in ("b_h", "b_y")}

    def forward(w):
        values, h = {}, w["b_h"] * 0
        for t in range(3):
            z = values[f"z[{t}]"] = w["W_xh"][t] + h @ w["W_hh"] + w["b_h"]
            h = values[f"h[{t + 1}]"] = z.tanh()
        y = h @ w["W_hy"] + w["b_y"]
        return values | {"y": y}, y.softmax(dim=0)

    values, p = forward({name: value.requires_grad_() for name, value in w.items()})
    loss, named = -p[0].log(), values | w
    grads = dict(zip(named, torch.autograd.grad(loss, list(named.values())), strict=True))
    new = {name: value - 0.1 * grads[name] for name, value in w.items()}
    found = values | {"p": p, "L": loss, "new L": -forward(new)[1][0].log()}
    found |= {f"d{k}": v for k, v in grads.items()} | {f"new {k}": v for k, v in new.items()}
    assert found.keys() == shown.keys()
    for name, value in found.items():
        assert np.abs(value.detach().numpy().ravel() - shown[name]).max() <= 0.0005, name


@pytest.mark.exhaustive
def test_the_picture_of_overfitting_shows_what_the_page_says(tmp_path):
    command = [sys.executable, ROOT / "scripts/figures.py", "boundaries", tmp_path / "a.svg"]
    lines = subprocess.check_output(command, text=True).splitlines()
    train, valid = ({int(h): int(e) for h, e in re.findall(r"H=(\d+): (\d+)", x)} for x in lines)
    assert valid[0] > 40 and valid[8] < valid[64] and train[64] < train[8]


def test_the_wheel_holds_both_twins_and_no_tests(tmp_path):
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "*.safetensors")
    shutil.copytree(ROOT, tmp_path / "source", ignore=litter)
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run(
        [sys.executable, "-c", build], cwd=tmp_path / "source", check=True, capture_output=True
    )
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {
        "manual",
        "rnn_torch",
    }
    assert {"rnn_torch/py.typed", "rnn_torch/pages/page.css", "rnn_torch/cli/app.py"} <= set(names)
