"""Launches the time loops. A kernel takes any address on trust, so each tensor is checked here."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from rnn_torch.cells import Cell
from rnn_torch.kernels.gpu import loops, plans
from rnn_torch.kernels.gpu.cells import NOTES
from rnn_torch.kernels.gpu.plans import Plan
from rnn_torch.kernels.interface import Kernel

Tensors = Sequence[Tensor | None]


class Job(NamedTuple):
    """What both passes of one call share."""

    plan: Plan
    T: int
    B: int
    W_hh: Tensor  # (gates * H, H)
    lengths: Tensor | None
    reverse: bool

    def over_time(self, width: int) -> Tensor:
        """Room for (T, B, width). The loops leave padding alone, so that must be zeros."""
        make = self.W_hh.new_empty if self.lengths is None else self.W_hh.new_zeros
        return make(self.T, self.B, width)

    def checked(self, name: str, tensor: Tensor | None, *shape: int) -> Tensor | None:
        if tensor is None:
            return None
        dtype, device = torch.int64 if name == "lengths" else torch.float32, self.W_hh.device
        if tensor.dtype != dtype or tensor.shape != shape or tensor.device != device:
            found = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
            raise RuntimeError(f"{name} must be {dtype} {shape} on {device}, not {found}")
        return tensor.contiguous()


class LoopKernel(Kernel):
    def __init__(self, cell: Cell) -> None:
        self.cell, self.notes = cell, NOTES[cell.mode]

    def plan(self, H: int, tf32: bool, device: torch.device) -> Plan | None:
        card = plans.card_of(device)
        return card and plans.plan_for(self.cell.gates, H, tf32, card)

    def forward(
        self, job: Job, z: Tensor, biases: Tensors, start: Tensors, notes: Tensor | None
    ) -> tuple[Tensor, ...]:
        """The states, h_n and any c_n, from z = x W_xh, (b_xh, b_hh) and (h_0, c_0)."""
        T, B, H = job.T, job.B, job.W_hh.shape[1]
        Z = self.cell.gates * H
        inputs = [job.checked("x W_xh", z, T, B, Z)]
        inputs += [job.checked("a bias", bias, Z) for bias in biases]
        inputs += [job.checked("the first state", part, 1, B, H) for part in start]
        states, h_n = job.over_time(H), z.new_empty(1, B, H)
        c_n = z.new_empty(1, B, H) if self.cell.carried > 1 else None
        self._launch(loops.forward, job, [*inputs, states, h_n, c_n], notes, senders=1)
        return (states, h_n) if c_n is None else (states, h_n, c_n)

    def backward(
        self, job: Job, notes: Tensor, upstream: Tensors, start: Tensors
    ) -> tuple[Tensor, Tensor, list[Tensor | None]]:
        """The gradients of x W_xh, of h W_hh, and of the parts of `start` that are not None."""
        T, B, H = job.T, job.B, job.W_hh.shape[1]
        dstates, dh_n, dc_n = (*upstream, None)[:3]
        inputs = [job.checked("the states' gradient", dstates, T, B, H)]
        inputs += [job.checked("the last state's gradient", d, 1, B, H) for d in (dh_n, dc_n)]
        dfrom_x = job.over_time(self.cell.gates * H)
        dfrom_h = job.over_time(self.cell.gates * H) if self.cell.has_b_hh else None
        dstart = [None if part is None else notes.new_empty(1, B, H) for part in start]
        tensors = [*inputs, dfrom_x, dfrom_h, *dstart]
        self._launch(loops.backward, job, tensors, notes, senders=job.plan.team)
        return dfrom_x, dfrom_x if dfrom_h is None else dfrom_h, dstart

    def constants(self, H: int, plan: Plan) -> tuple[int | str, ...]:
        """The loops' last arguments."""
        of_the_cell = self.cell.mode, self.cell.gates, plan.slots, self.notes
        return *of_the_cell, H, plan.width, plan.texts, plan.units, plan.precision

    def _launch(
        self, loop: Any, job: Job, tensors: Tensors, notes: Tensor | None, senders: int
    ) -> None:
        plan, T, B, W_hh = job[:4]
        H = W_hh.shape[1]
        Z = self.cell.gates * H
        is_transposed = plan.texts == 1 and loop is loops.forward  # as narrow.matrix needs it
        shared = [
            job.checked("notes", notes, T, B, self.notes * H),
            job.checked("W_hh", W_hh.T, H, Z) if is_transposed else job.checked("W_hh", W_hh, Z, H),
            job.checked("lengths", job.lengths, B),
        ]
        last = int(job.reverse), *self.constants(H, plan)
        how = {"num_warps": plan.warps, "num_stages": 1, "enable_fp_fusion": True}
        with torch.cuda.device(W_hh.get_device()) if W_hh.is_cuda else contextlib.nullcontext():
            if plan.texts == 1:
                loop[(B,)](*tensors, *shared, None, None, T, B, 0, *last, **how)
                return
            teams = triton.cdiv(B, plan.texts)
            mail = W_hh.new_empty(plan.teams_at_once, senders, 2, plan.texts, plan.width)
            counters = W_hh.new_zeros(teams, loops.COUNTER_ROOM.value, dtype=torch.int32)
            how["launch_cooperative_grid"] = True  # all of its programs are on the card at once
            for first in range(0, teams, plan.teams_at_once):
                grid = plan.team, min(plan.teams_at_once, teams - first)
                loop[grid](*tensors, *shared, mail, counters, T, B, first, *last, **how)
