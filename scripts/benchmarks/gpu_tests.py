"""The GPU's results must be right before its times mean anything."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import CORES


def run(arguments: argparse.Namespace) -> None:
    tests = ["-m", "gpu and not exhaustive", "-n", str(min(CORES, 8)), "--dist", "worksteal"]
    print("```", flush=True)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings", *tests],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OMP_NUM_THREADS": "1"},  # each core already has a process
    )
    print("```")
    if done.returncode:
        sys.exit("Some tests failed on this GPU.")
