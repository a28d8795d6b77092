"""The cells of the recurrent layers: one step's equations, and what else can compute them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rnn_torch.kernels import activations


class Cell(NamedTuple):
    mode: str  # torch's name for it
    step: Callable[[Tensor, Tensor, Tensor], Tensor]  # (x[t] W_xh + b_h, h[t], W_hh) -> h[t + 1]
    builtin: Any  # torch's operation for a whole layer, which is cuDNN's on a GPU
    kernel: activations.Activation  # its arithmetic in the CPU kernels


def _tanh_step(z: Tensor, h: Tensor, W_hh: Tensor) -> Tensor:
    return torch.tanh(torch.addmm(z, h, W_hh))  # (2)


def _relu_step(z: Tensor, h: Tensor, W_hh: Tensor) -> Tensor:
    return torch.relu(torch.addmm(z, h, W_hh))


TANH = Cell("RNN_TANH", _tanh_step, torch.rnn_tanh, activations.Tanh())
RELU = Cell("RNN_RELU", _relu_step, torch.rnn_relu, activations.ReLU())
CELLS = {cell.mode: cell for cell in (TANH, RELU)}
