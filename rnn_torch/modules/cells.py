"""The cells of the recurrent layers: one step's equations, and what else can compute them.

A step takes x W_xh + b_xh, h W_hh + b_hh and the state, and returns the next state. The gates stand
side by side in torch's order. Numbers like (31) cite docs/bptt.md and docs/gates.md.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rnn_torch.kernels.cpu import cells as kernels

State = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c)


class Cell(NamedTuple):
    mode: str  # torch's name for it
    step: Callable[[Tensor, Tensor, State], State]
    builtin: Any  # torch's operation for a whole layer, which is cuDNN's on a GPU
    kernel: kernels.Cell  # its arithmetic in the CPU kernels, and its sizes
    holding: tuple[int, ...] = ()  # for a cell with a c: each gate shut (-1) or open (1) to keep it


def _tanh_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (torch.tanh(from_x + from_h),)  # (2)


def _relu_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return (torch.relu(from_x + from_h),)


def _gru_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    (x_r, x_u, x_n), (h_r, h_u, h_n) = from_x.chunk(3, dim=1), from_h.chunk(3, dim=1)
    r, u = torch.sigmoid(x_r + h_r), torch.sigmoid(x_u + h_u)  # (31)
    n = torch.tanh(x_n + r * h_n)  # (32)
    return ((1 - u) * n + u * state[0],)  # (33)


def _lstm_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    z_i, z_f, z_g, z_o = (from_x + from_h).chunk(4, dim=1)
    i, f, g, o = z_i.sigmoid(), z_f.sigmoid(), z_g.tanh(), z_o.sigmoid()  # (37)
    c = f * state[1] + i * g  # (38)
    return o * torch.tanh(c), c  # (39)


TANH = Cell("RNN_TANH", _tanh_step, torch.rnn_tanh, kernels.ElmanTanh())
RELU = Cell("RNN_RELU", _relu_step, torch.rnn_relu, kernels.ElmanReLU())
GRU = Cell("GRU", _gru_step, torch.gru, kernels.GRU())
LSTM = Cell("LSTM", _lstm_step, torch.lstm, kernels.LSTM(), holding=(-1, 1, 0, 0))
CELLS = {cell.mode: cell for cell in (TANH, RELU, GRU, LSTM)}
