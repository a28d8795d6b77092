"""Both passes of a layer on a GPU, against torch's own, which is cuDNN."""

import argparse

import torch

from benchmarks.runners import CELLS, Job, both_passes, both_passes_packed
from benchmarks.timing import Work, header, race, row
from rnn_torch.teaching.measure import assert_close

# Hidden size, batch and length
SHAPES = [(32, 32, 256), (64, 32, 256), (128, 32, 256), (128, 256, 100), (256, 64, 128)]
SHAPES += [(512, 64, 128), (64, 8, 20), (1024, 64, 50)]
CALLS = 5  # between two waits for the GPU, so that the host can run ahead as it does in training
TF32_TOLERANCE = 5e-3


def _finished(work: Work) -> list[Work]:
    def calls() -> None:
        for _ in range(CALLS):
            work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    return [calls]


def _compared(theirs: Work, *ours: Work) -> list[str]:
    """cuDNN's microseconds, and how many times as fast each of ours is."""
    expected = {str(i): grad.cpu() for i, grad in enumerate(reversed(theirs()))}
    for work in ours:
        found = {str(i): grad.cpu() for i, grad in enumerate(reversed(work()))}
        assert_close(found, expected, TF32_TOLERANCE)
    runners = {str(i): _finished(work) for i, work in enumerate([theirs, *ours])}
    first, *others = race(runners, seconds=0.02, rounds=2, pause=0).values()
    return [f"{first / CALLS * 1e6:,.0f}", *(f"{first / seconds:.2f}" for seconds in others)]


def run(arguments: argparse.Namespace) -> None:
    print("Both sides may round their products to TF32, as cuDNN does by default.")
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    full = "full: cuDNN, µs", "ours, ×"
    ragged = "ragged: cuDNN with packing, µs", "ours with lengths=, ×", "ours with packing, ×"
    header("cell", "impl", "H, batch, length", *full, *ragged)
    for cell, impl in [*((cell, "auto") for cell in CELLS), ("Elman", "fused")]:
        for H, B, T in SHAPES:
            theirs, ours, x, upstream = Job.of(cell, H, B, T, arguments.device, impl)
            on_full = _compared(both_passes(theirs, x, upstream), both_passes(ours, x, upstream))
            lengths = torch.linspace(T / 4, T, B).long()[torch.randperm(B)]
            on_ragged = _compared(
                both_passes_packed(theirs, x, upstream, lengths),
                both_passes(ours, x, upstream, lengths=lengths),
                both_passes_packed(ours, x, upstream, lengths),
            )
            row(cell, impl, f"{H}, {B}, {T}", *on_full, *on_ragged)
    torch.backends.cuda.matmul.fp32_precision = before
