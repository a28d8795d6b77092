"""The layer on shapes far from the usual ones. Run as a module, it prints one peak of memory."""

import argparse
import os
import re
import sys
from pathlib import Path

from benchmarks.layer import agreed_race, both_passes, forward_pass, pair
from benchmarks.timing import by_threads, header, process, row

SHAPES = [  # hidden, batch, length
    (8, 1, 8), (8, 256, 8), (8, 1, 2000), (50, 3, 8), (50, 256, 500), (100, 7, 2000), (256, 1, 8),
    (300, 1, 8), (300, 5, 100), (300, 256, 8), (512, 1, 8), (512, 4, 8), (512, 1, 500),
    (512, 64, 128), (700, 2, 50), (1024, 1, 8), (1024, 32, 64),
]  # fmt: skip


def _growth(name: str, H: int, B: int, T: int) -> float:
    """Megabytes that both passes add to a process in which the kernels are already loaded."""

    def status(field: str) -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    theirs, ours, x, upstream = pair(16, 64, 64)
    for rnn in theirs, ours:
        both_passes(rnn, x, upstream)()
    theirs, ours, x, upstream = pair(H, B, T)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    both_passes(ours if name == "ours" else theirs, x, upstream)()
    return status("VmHWM") - before


def run(arguments: argparse.Namespace) -> None:
    header("H, batch, length", "both passes × nn.RNN", "forward × nn.RNN", "peak MB", "nn.RNN's")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    environment["MALLOC_MMAP_THRESHOLD_"] = "65536"  # freed tensors go back, so peaks repeat
    for shape in SHAPES:
        theirs, ours, x, upstream = pair(*shape)
        layers = {"ours": ours, "nn.RNN": theirs}
        both = agreed_race(
            {k: by_threads(both_passes(v, x, upstream)) for k, v in layers.items()}, rounds=2
        )
        forward = agreed_race(
            {k: by_threads(forward_pass(v, x)) for k, v in layers.items()}, rounds=2
        )
        peaks = [
            f"{process(sys.executable, '-m', __name__, name, *shape, env=environment).printed:.1f}"
            for name in layers
            if sys.platform == "linux"
        ]
        ratios = [f"{times['nn.RNN'] / times['ours']:.2f}" for times in (both, forward)]
        row(", ".join(map(str, shape)), *ratios, *peaks)


if __name__ == "__main__":
    print(_growth(sys.argv[1], *map(int, sys.argv[2:])))
