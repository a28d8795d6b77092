"""The three layers alone: full batches, and the README's chart."""

import argparse
import functools
from pathlib import Path

import numpy as np
import torch

from benchmarks.runners import CELLS, Job, agreed_race, both_passes, by_jax, by_onnx, forward_pass
from benchmarks.timing import Work, by_threads, header, installed, race, row

SHAPES = [  # hidden, batch, length
    (32, 16, 20), (32, 16, 50), (32, 32, 256), (64, 32, 20), (64, 32, 256), (100, 48, 77),
    (128, 16, 20), (128, 32, 256), (256, 16, 50), (256, 64, 128),
]  # fmt: skip
CHARTED = (32, 32, 256), (128, 32, 256)
COLOURS = "#1f6fb2", "#999", "#d9730d"
Times = dict[str, float]


def _ceiling() -> float:
    """GFLOP/s of a large matrix product, in NumPy or torch."""
    a = torch.randn(2048, 2048)
    products: list[Work] = [
        *by_threads(lambda: a @ a),
        functools.partial(np.matmul, a.numpy(), a.numpy()),
    ]
    return 2 * 2048**3 / race({"": products}, seconds=0.3)[""] / 1e9


def _times(job: Job, has_jax: bool, has_onnx: bool) -> tuple[Times, Times]:
    """Of both passes, and of the forward one."""
    layers = {"rnn-torch": job.ours, "torch": job.theirs}
    both = {name: by_threads(both_passes(rnn, job.x, job.upstream)) for name, rnn in layers.items()}
    forward = {name: by_threads(forward_pass(rnn, job.x.detach())) for name, rnn in layers.items()}
    if has_jax:
        both["JAX"] = by_jax(job)
    if has_onnx:
        forward["ONNX Runtime"] = by_onnx(job)
    return agreed_race(both), agreed_race(forward)


def _figures(times: Times, words: int, other: str) -> list[str]:
    ours = times["rnn-torch"]
    ratios = [f"{times[peer] / ours:.1f}" if peer in times else "" for peer in ("torch", other)]
    return [f"{words / ours / 1e3:,.0f}", *ratios]


def run(arguments: argparse.Namespace) -> None:
    has_jax, has_onnx, ceiling = installed("jax"), installed("onnxruntime"), _ceiling()
    print(f"Matrix-product ceiling: {ceiling:.0f} GFLOP/s. Ratios are the peer's time over ours.")
    header(
        "cell", "H, batch, length", "both passes, k tokens/s", "× torch", "× JAX", "of ceiling",
        "forward, k tokens/s", "× torch", "× ONNX Runtime",
    )  # fmt: skip
    charted = {}
    for cell in CELLS:
        for H, B, T in SHAPES:
            job = Job.of(cell, H, B, T)
            both, forward = _times(job, has_jax, has_onnx)
            operations = 12 * job.theirs.all_weights[0][1].numel() * B * T
            share = operations / both["rnn-torch"] / 1e9 / ceiling
            both_figures = [*_figures(both, B * T, "JAX"), f"{share:.0%}"]
            row(cell, f"{H}, {B}, {T}", *both_figures, *_figures(forward, B * T, "ONNX Runtime"))
            if (H, B, T) in CHARTED:
                charted[f"{cell}\nH={H}"] = both, forward
    if arguments.chart and installed("matplotlib"):
        _draw(charted, arguments.chart)


def _draw(results: dict[str, tuple[Times, Times]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(1, 2, figsize=(10, 3), sharey=True, layout="constrained")
    for side, title in enumerate(["forward and backward", "forward only"]):
        ax, times = axes[side], [pair[side] for pair in results.values()]
        for i, name in enumerate(times[0]):
            speeds = [each["torch"] / each[name] for each in times]
            places = np.arange(len(times)) + (i - 1) * 0.3
            bars = ax.bar(places, speeds, 0.3, label=name, color=COLOURS[i])
            ax.bar_label(bars, fmt="%.1f", fontsize=7)
        ax.set_xticks(range(len(times)), list(results))
        ax.set_title(f"{title}, 32 sequences of 256", fontsize=10)
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, fontsize=9)
    axes[0].set_ylabel("speed, torch = 1")
    figure.savefig(path, metadata={"Date": None})
