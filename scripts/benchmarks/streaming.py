"""One step at a time at batch 1, with the state carried along, as in text generation."""

import argparse
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.runners import CELLS, Job, agreed_race
from benchmarks.timing import Work, by_threads, header, row

STEPS = 200
CELL_CLASSES = {"Elman": nn.RNNCell, "GRU": nn.GRUCell, "LSTM": nn.LSTMCell}


def _stream(module: nn.Module, steps: tuple[Tensor, ...]) -> Work:
    is_cell = isinstance(module, nn.RNNCellBase)

    @torch.no_grad()
    def work() -> list[Tensor]:
        state: Any = None
        for x in steps:
            state = module(x, state) if is_cell else module(x, state)[1]
        return [part.flatten() for part in state]

    return work


def run(arguments: argparse.Namespace) -> None:
    header("cell", "H", "µs a step", "× torch's layer", "× torch's cell class")
    for cell in CELLS:
        for H in 64, 256, 512:
            theirs, ours, x, _ = Job.of(cell, H, 1, STEPS)
            one_cell = CELL_CLASSES[cell](H, H)
            weights = theirs.state_dict().items()
            one_cell.load_state_dict({name.removesuffix("_l0"): value for name, value in weights})
            x = x.detach()
            works = {"ours": _stream(ours, x.split(1)), "torch": _stream(theirs, x.split(1))}
            works["cell"] = _stream(one_cell, x.unbind())
            times = agreed_race({name: by_threads(work) for name, work in works.items()}, rounds=2)
            ratios = [f"{times[peer] / times['ours']:.1f}" for peer in ("torch", "cell")]
            row(cell, H, f"{times['ours'] / STEPS * 1e6:.0f}", *ratios)
