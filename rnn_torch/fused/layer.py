"""One call of a recurrent layer, in plain operations around a loop over the steps."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch.modules.cells import CELLS, Cell

# (cell, z (T, B, H), W_hh, h_0, lengths) -> (states, h_n). States past a length may be anything.
Loop = Callable[[Cell, Tensor, Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]


class Layer(NamedTuple):
    """The weights are (outputs, inputs), as nn.RNN keeps them. With no W_xh, x is projected."""

    x: Tensor
    W_hh: Tensor
    W_xh: Tensor | None = None
    b_xh: Tensor | None = None
    b_hh: Tensor | None = None
    h_0: Tensor | None = None
    lengths: Tensor | None = None
    mode: str = "RNN_TANH"  # the cell, by name: a compiled graph can hold no other objects
    reverse: bool = False
    batch_first: bool = False


TENSORS = 7  # the leading fields of a Layer


def step_by_step(
    cell: Cell, z: Tensor, W_hh: Tensor, h: Tensor, lengths: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The plain loop, which every other one must equal."""
    states = []
    for t, z_t in enumerate(z.unbind()):
        new = cell.step(z_t, h, W_hh)
        h = new if lengths is None else torch.where(t < lengths[:, None], new, h)
        states.append(h)  # a text that has ended keeps its last state
    return torch.stack(states), h


def through(loop: Loop, layer: Layer) -> tuple[Tensor, Tensor]:
    """All states, 0 past each length, and the last. This adds projection, masks and direction."""
    x = layer.x.transpose(0, 1) if layer.batch_first else layer.x  # (T, B, D)
    lengths = None if layer.lengths is None else layer.lengths.to(x.device)
    if lengths is not None:
        steps = torch.arange(x.shape[0], device=x.device)[:, None]
        real = (steps < lengths)[..., None]
        x = torch.where(real, x, 0)  # whatever the padding holds, NaN included

    def turned(sequences: Tensor) -> Tensor:
        if not layer.reverse:
            return sequences
        if lengths is None:
            return sequences.flip(0)
        places = torch.where(steps < lengths, lengths - 1 - steps, steps)
        return sequences.gather(0, places[..., None].expand_as(sequences))

    bias = None if layer.b_xh is None or layer.b_hh is None else layer.b_xh + layer.b_hh
    z = turned(x if layer.W_xh is None else F.linear(x, layer.W_xh, bias))
    h_0 = z.new_zeros(z.shape[1:]) if layer.h_0 is None else layer.h_0
    if isinstance(z.shape[0], int) and z.shape[0] == 0:
        states, h_n = z, h_0 + z.sum(dim=0) @ layer.W_hh  # zeros, so that gradients are zeros too
    else:
        states, h_n = loop(CELLS[layer.mode], z, layer.W_hh.T, h_0, lengths)
    states = turned(states if lengths is None else torch.where(real, states, 0))
    return states.transpose(0, 1) if layer.batch_first else states, h_n
