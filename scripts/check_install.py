"""Installs the newest or the oldest versions that pyproject.toml allows, and tries the product.

Users install with no pins, so both ends of each range are a promise. It all happens in a temporary
folder, on the installed package.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = "demo", "excel", "pretrained", "sklearn", "teacher"
FOR_THE_TESTS = "pytest", "hypothesis", "pandas"
PACKAGE = "rnn_torch", "manual", "pyproject.toml", "README.md", "LICENSE"
BESIDE_IT = "scripts", "examples", "tests", "compare", "conftest.py", "pyproject.toml", "README.md"
MAKE_DATA = """
import csv, pathlib
from tests import samples
for name, seed in ("train.csv", 0), ("test.csv", 1):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([("label", "text"), *samples.reviews(seed=seed)])
pathlib.Path("tiny").mkdir()
samples.write_pretrained(pathlib.Path("tiny"))
"""
# Those that lean most on other libraries, and compile few kernels.
TESTS = [
    "tests/test_docs.py::test_code_runs_and_prints_what_the_page_shows[README.md]",
    "tests/test_copying.py",
    "tests/test_exports.py",
    "tests/test_write_back.py::test_odd_values_among_numbers_are_not_lost",
    "tests/test_reader.py",
    "tests/test_datasets.py",
    "tests/test_estimator.py::test_scikit_learns_checks_that_need_no_numeric_input",
    "tests/test_estimator.py::test_labels_keep_their_type_and_are_never_merged",
    "tests/test_teacher.py::test_no_labels",
    "tests/test_model_file.py::test_files_of_released_formats_predict_as_they_did",
    "tests/test_pretrained.py::test_word_by_word_gives_the_tokenisers_own_pieces_uncut_and_unpadded",
    "tests/test_pretrained.py::test_a_download_is_cached_and_its_failures_get_one_message",
    "tests/test_cli.py::test_mistakes_get_one_message",
]


def oldest() -> list[str]:
    """Each dependency at its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    ranges = list(project["dependencies"])
    for extra in EXTRAS:
        ranges += project["optional-dependencies"][extra]
    return [re.sub(r">=([\d.]+).*", r"==\1", requirement) for requirement in ranges]


def copy(names: tuple[str, ...], folder: Path) -> None:
    folder.mkdir()
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder)


def check(versions: str, vectors: str, folder: Path) -> None:
    source, work, programs = folder / "source", folder / "work", folder / "venv" / "bin"
    copy(PACKAGE, source)
    copy(BESIDE_IT, work)
    venv.create(programs.parent, with_pip=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program: str, *arguments: str) -> None:
        print("$", program, *arguments, flush=True)
        subprocess.run([programs / program, *arguments], cwd=work, env=environment, check=True)

    pins = oldest() if versions == "oldest" else []
    package = f"{source}[{','.join(EXTRAS)}]"
    run("pip", "install", "--quiet", "uv")  # it picks as pip does, and unpacks torch in seconds
    run("python", "-m", "uv", "pip", "install", "--quiet", package, *FOR_THE_TESTS, *pins)
    subprocess.run([programs / "python", "-c", MAKE_DATA], cwd=work, check=True)
    run("python", "scripts/train.py")
    run("rnn-torch", "predict", "model.safetensors", "a quiet triumph")
    run("rnn-torch", "train", "train.csv", "--vectors", vectors, "--report", "report.html")
    run("rnn-torch", "predict", "model.safetensors", "--file", "test.csv", "--out", "out.xlsx")
    run("rnn-torch", "check", "--model", "elman")
    run("python", "-m", "pytest", "-q", *TESTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", choices=["newest", "oldest"])
    parser.add_argument(
        "--vectors", default="tiny", help="such as english; the default needs no download"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            check(arguments.versions, arguments.vectors, Path(folder))
        except subprocess.CalledProcessError:
            sys.exit(f"That failed with the {arguments.versions} versions.")


if __name__ == "__main__":
    main()
