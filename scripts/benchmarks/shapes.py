"""The layer on shapes far from the usual ones. Run as a module, it prints one peak of memory."""

import argparse
import os
import re
import sys
from pathlib import Path

from benchmarks.runners import CELLS, Job, agreed_race, both_passes, forward_pass
from benchmarks.timing import by_threads, header, process, row

SHAPES = [  # hidden, batch, length
    (8, 1, 8), (8, 256, 8), (8, 1, 2000), (50, 256, 200), (100, 7, 500), (256, 1, 8),
    (300, 5, 100), (300, 256, 8), (512, 1, 8), (512, 4, 8), (512, 1, 100), (512, 64, 32),
    (700, 2, 20), (1024, 32, 8),
]  # fmt: skip
MEMORY_SHAPES = (50, 256, 200), (512, 4, 8), (512, 64, 32)


def _growth(name: str, cell: str, H: int, B: int, T: int) -> float:
    """Megabytes that both passes add to a process in which the kernels are already loaded."""

    def status(field: str) -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    theirs, ours, x, upstream = Job.of(cell, 16, 64, 64)
    for rnn in theirs, ours:
        both_passes(rnn, x, upstream)()
    theirs, ours, x, upstream = Job.of(cell, H, B, T)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    both_passes(ours if name == "ours" else theirs, x, upstream)()
    return status("VmHWM") - before


def _ratios(job: Job) -> str:
    layers = {"ours": job.ours, "torch": job.theirs}
    both = {name: by_threads(both_passes(rnn, job.x, job.upstream)) for name, rnn in layers.items()}
    forward = {name: by_threads(forward_pass(rnn, job.x)) for name, rnn in layers.items()}
    races = [agreed_race(runners, seconds=0.05, rounds=2) for runners in (both, forward)]
    return ", ".join(f"{times['torch'] / times['ours']:.2f}" for times in races)


def _peaks(cell: str, shape: tuple[int, ...]) -> str:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    environment["MALLOC_MMAP_THRESHOLD_"] = "65536"  # freed tensors go back, so peaks repeat
    command = sys.executable, "-m", __name__
    runs = [process(*command, name, cell, *shape, env=environment) for name in ("ours", "torch")]
    return ", ".join(f"{done.printed:.0f}" for done in runs)


def run(arguments: argparse.Namespace) -> None:
    header("× torch: both passes, forward", *CELLS)
    for shape in SHAPES:
        row(", ".join(map(str, shape)), *(_ratios(Job.of(cell, *shape)) for cell in CELLS))
    if sys.platform == "linux":
        header("peak MB: ours, torch's", *CELLS)
        for shape in MEMORY_SHAPES:
            row(", ".join(map(str, shape)), *(_peaks(cell, shape) for cell in CELLS))


if __name__ == "__main__":
    print(_growth(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])))
