"""Clocks, processes and tables for the suites."""

import importlib.metadata
import importlib.util
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
RNN_TORCH = [sys.executable, "-m", "rnn_torch"]
Work = Callable[[], Any]


def machine(device: str) -> str:
    import torch

    from rnn_torch.kernels.cpu.simd import VECTOR_BYTES

    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("--device cuda: torch finds no GPU here")
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = [line.split(": ")[1] for line in info.splitlines() if line.startswith("model name")]
    hardware = f"{CORES} cores of {(names or [platform.processor()])[0]}"
    hardware += f", {torch.cuda.get_device_name()}" if device == "cuda" else ""
    wanted = {
        "torch",
        "numpy",
        "numba",
        "jax",
        "onnxruntime",
        "scikit-learn",
        "fasttext-wheel",
        "triton",
    }
    versions = {
        f"{d.name} {d.version}" for d in importlib.metadata.distributions() if d.name in wanted
    }
    return (
        f"{hardware}; {8 * VECTOR_BYTES}-bit kernels; Python {platform.python_version()}, "
        + ", ".join(sorted(versions))
    )


def installed(module: str) -> bool:
    if importlib.util.find_spec(module) is None:
        print(f"Skipped {module}: it is not installed.")
        return False
    return True


def race(
    runners: Mapping[str, list[Work]], seconds: float = 0.1, rounds: int = 3, pause: float = 0.05
) -> dict[str, float]:
    """Each runner's time a call: the median of a burst, from its best round and best setting.

    Rounds alternate between the runners, since a shared machine's speed drifts.
    """
    best = dict.fromkeys(runners, float("inf"))
    for _ in range(rounds):
        for name, settings in runners.items():
            for work in settings:
                time.sleep(pause)  # until the last runner's threads have stopped spinning
                work()
                times: list[float] = []
                while sum(times) < seconds or len(times) < 2:
                    began = time.perf_counter()
                    work()
                    times.append(time.perf_counter() - began)
                best[name] = min(best[name], statistics.median(times))
    return best


def by_threads(work: Work) -> list[Work]:
    """The work on one torch thread, and on all."""
    import torch

    def on(threads: int) -> Work:
        def call() -> Any:
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            return work()

        return call

    return [on(threads) for threads in sorted({1, CORES})]


class Finished(NamedTuple):
    seconds: float
    gigabytes: float
    printed: Any


# A child's peak memory starts at its parent's, so a tiny process starts the one that is measured.
_MEASURE = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))
sys.exit(status != 0)
"""


def process(*command: Any, repeats: int = 1, **how: Any) -> Finished:
    """The quickest of some runs, in a folder of its own, with its last line if that is JSON."""
    runs, measured = [], [sys.executable, "-c", _MEASURE, *map(str, command)]
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            output: bytes = subprocess.check_output(measured, cwd=folder, **how)
        printed, cost = [b"", *output.splitlines()][-2:]
        seconds, gigabytes = map(float, cost.split())
        as_json = json.loads(printed) if printed.startswith(b"{") else None
        runs.append(Finished(seconds, gigabytes, as_json))
    return min(runs, key=lambda run: run.seconds)


def training(*arguments: Any, **how: Any) -> Finished:
    return process(*RNN_TORCH, "train", *arguments, "--json", "--quiet", **how)


def data_file(folder: Path, name: str, part: str) -> Path:
    """FOLDER/name/part.*"""
    return next((folder / name).resolve().glob(f"{part}.*"))


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
