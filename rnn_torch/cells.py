"""The recurrent cells: each one's gates, its state, and one step in plain torch operations.

A step takes x W_xh + b_xh, h W_hh + b_hh and the state, and returns the next state. The gates stand
side by side in torch's order. Numbers like (31) cite docs/bptt.md and docs/gates.md.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # a saved model needs a cell's shapes, and opens without torch
    from torch import Tensor

State = tuple["Tensor", ...]  # (h,), or an LSTM's (h, c)


class Cell(NamedTuple):
    name: str
    mode: str  # torch's name for it
    step: Callable[[Tensor, Tensor, State], State]
    gates: int = 1
    carried: int = 1  # parts of the state
    has_b_hh: bool = False  # a second bias matters only where a gate keeps its two inputs apart

    def shapes(self, D: int, H: int) -> dict[str, tuple[int, ...]]:
        """Of its weights, for inputs of D numbers and H hidden units."""
        Z = self.gates * H
        shapes = {"W_xh": (D, Z), "W_hh": (H, Z), "b_h": (Z,)}
        return shapes | {"b_hh": (Z,)} if self.has_b_hh else shapes

    def shapes_both_ways(self, D: int, H: int) -> dict[str, tuple[int, ...]]:
        forwards = self.shapes(D, H)
        return forwards | {f"{name}_reverse": shape for name, shape in forwards.items()}


def _tanh_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return ((from_x + from_h).tanh(),)  # (2)


def _relu_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return ((from_x + from_h).relu(),)


def _gru_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    x_r, x_u, x_n = from_x.chunk(3, dim=1)
    h_r, h_u, h_n = from_h.chunk(3, dim=1)
    r = (x_r + h_r).sigmoid()  # (31)
    u = (x_u + h_u).sigmoid()  # (31)
    n = (x_n + r * h_n).tanh()  # (32)
    return ((1 - u) * n + u * state[0],)  # (33)


def _lstm_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    z_i, z_f, z_g, z_o = (from_x + from_h).chunk(4, dim=1)
    i, f, g, o = z_i.sigmoid(), z_f.sigmoid(), z_g.tanh(), z_o.sigmoid()  # (37)
    c = f * state[1] + i * g  # (38)
    return o * c.tanh(), c  # (39)


ELMAN = Cell("elman", "RNN_TANH", _tanh_step)
RELU = Cell("relu", "RNN_RELU", _relu_step)
GRU = Cell("gru", "GRU", _gru_step, gates=3, has_b_hh=True)
LSTM = Cell("lstm", "LSTM", _lstm_step, gates=4, carried=2)
CELLS = {cell.mode: cell for cell in (ELMAN, RELU, GRU, LSTM)}
