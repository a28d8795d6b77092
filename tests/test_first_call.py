"""Small jobs wait for no kernel, and a compiled kernel is found again wherever it was kept."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnn_torch
from rnn_torch.kernels.cpu import cache, hashing, strings
from rnn_torch.text.tokenizer import to_codes

COMPILE_ONE = """
import numpy as np
from rnn_torch.kernels.cpu import strings
print(strings.as_lines(np.arange(4, dtype=np.uint32), np.array([[1, 3]], np.int32)))
"""
TEXTS = [
    "A superb film, isn't it? so good so good",
    "",
    "Anna Smith met Bob in Paris",
    "영화 ㅋㅋ é",
]


def run(script, *arguments, cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-W", "error", "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done


def compiles(**how):
    done = run(COMPILE_ONE, **how)
    assert done.stdout == "[ 1  2 10]\n"
    return "Compiling" in done.stderr


def test_every_model_answers_a_few_texts_with_nothing_compiled(saved, tmp_path):
    script = f"""
import json, sys, rnn_torch
print(json.dumps([rnn_torch.load(path).predict({TEXTS!a}) for path in sys.argv[1:]]))
"""
    done = run(script, *saved.values(), NUMBA_CACHE_DIR=tmp_path)
    assert done.stderr == "" and not list(tmp_path.rglob("*.nbc"))

    def rounded(text):
        return json.loads(text, parse_float=lambda x: pytest.approx(float(x), abs=1e-5))

    by_kernels = [rnn_torch.load(path).predict(TEXTS) for path in saved.values()]
    assert json.loads(done.stdout) == rounded(json.dumps(by_kernels))


def test_a_quiet_run_says_nothing_of_compiling(tmp_path):
    script = """
import rnn_torch
rnn_torch.train([("a", "good"), ("b", "bad")], backend="manual", quiet=True)
"""
    assert run(script, NUMBA_CACHE_DIR=tmp_path).stderr == ""
    assert list(tmp_path.rglob("*.nbc"))


def test_a_long_job_is_compiled(tmp_path):
    script = "import rnn_torch; print(len(rnn_torch.tokenize('so good ' * 100_000)))"
    done = run(script, NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "200000\n" and "Compiling" in done.stderr


@given(st.lists(st.text(st.characters(exclude_characters="\n"), max_size=30), max_size=20))
def test_a_lines_key_is_its_polynomial_hash(lines):
    def key(line):
        return sum(ord(c) * strings._BASE**i for i, c in enumerate(reversed(line))) % 2**64

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strings, "_LINES_AT_ONCE", 3)
        found = strings.line_keys(to_codes("".join(line + "\n" for line in lines)))
    assert found.view(np.uint64).tolist() == list(map(key, lines))


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1).filter(bool), unique=True, min_size=1, max_size=16)
)
def test_a_table_finds_its_keys_and_no_other_however_full(keys):
    keys = np.array(keys, np.int64)
    assert hashing.find(hashing.table_of(keys[1:], 16), keys).tolist() == list(range(len(keys)))


@pytest.mark.grid(1)
@pytest.mark.parametrize("damage", [lambda x: x[:100], lambda x: x[:-99] + b"?" + x[-98:]])
def test_a_damaged_cache_file_is_compiled_again(tmp_path, damage):
    assert compiles(NUMBA_CACHE_DIR=tmp_path)
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert [compiles(NUMBA_CACHE_DIR=tmp_path) for _ in range(2)] == [True, False]


def test_a_cache_that_has_become_read_only_is_still_read(tmp_path, monkeypatch):
    kernel = cache.Cache(strings.as_lines)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "built"))
    monkeypatch.setattr(cache, "_HERE", tmp_path / "package")
    kernel.write("old", b"machine code")
    monkeypatch.setattr(os, "access", lambda path, _: "built" not in path.parts)  # as if not root
    kernel.write("new", b"more")
    assert (kernel.read("old"), kernel.read("new")) == (b"machine code", b"more")
    assert [len(list((tmp_path / name).rglob("*.nbc"))) for name in ("built", "package")] == [1, 1]


@pytest.mark.grid(1)
@pytest.mark.parametrize("has_home", [True, False])
def test_an_install_that_cannot_be_written_to(tmp_path, has_home):
    """Files stand where the cache folders would go, which stops even root."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(rnn_torch.__file__).parent, tmp_path / "rnn_torch", ignore=ignored)
    (tmp_path / "rnn_torch/kernels/cpu/__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    how = {"cwd": tmp_path, "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    assert [compiles(**how) for _ in range(2)] == [True, not has_home]
