"""Both passes over sequences from a quarter of the longest up, against padding and packing."""

import argparse

import torch

from benchmarks.runners import CELLS, Job, agreed_race, both_passes, both_passes_packed
from benchmarks.timing import by_threads, header, row

SHAPES = (32, 16, 50), (64, 32, 256), (128, 32, 100), (256, 64, 128)  # hidden, batch, length


def run(arguments: argparse.Namespace) -> None:
    titles = "with lengths=, k tokens/s", "× torch's faster way", "the same with a PackedSequence"
    header("cell", "H, batch, length", *titles)
    for cell in CELLS:
        for H, B, T in SHAPES:
            theirs, ours, x, upstream = Job.of(cell, H, B, T)
            lengths = torch.linspace(T / 4, T, B).long()[torch.randperm(B)]
            upstream *= (torch.arange(T)[:, None] < lengths)[..., None]
            padded, packed = both_passes(theirs, x, upstream), (x, upstream, lengths)
            runners = {
                "torch": by_threads(padded) + by_threads(both_passes_packed(theirs, *packed)),
                "lengths": by_threads(both_passes(ours, x, upstream, lengths=lengths)),
                "packed": by_threads(both_passes_packed(ours, *packed)),
            }
            times = agreed_race(runners, rounds=2)
            ratios = [f"{times['torch'] / times[way]:.1f}" for way in ("lengths", "packed")]
            row(cell, f"{H}, {B}, {T}", f"{lengths.sum() / times['lengths'] / 1e3:,.0f}", *ratios)
