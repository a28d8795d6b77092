"""One call of a recurrent layer, in plain operations around a loop over the steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch.cells import CELLS, State
from rnn_torch.ops import internals

Outputs = tuple[Tensor, ...]  # the states, h_n and, for an LSTM, c_n


class Layer(NamedTuple):
    """The weights are (outputs, inputs), as nn.RNN keeps them. With no W_xh, x is projected."""

    x: Tensor  # (T, B, D)
    W_hh: Tensor
    W_xh: Tensor | None = None
    b_xh: Tensor | None = None
    b_hh: Tensor | None = None
    W_hr: Tensor | None = None  # an LSTM's projection of h
    h_0: Tensor | None = None  # (1, B, H), like c_0, h_n and c_n
    c_0: Tensor | None = None
    lengths: Tensor | None = None
    batch_sizes: Tensor | None = None  # of a PackedSequence; x is then its data, as (N, 1, D)
    mode: str = "RNN_TANH"  # the cell, by name: a compiled graph can hold no other objects
    reverse: bool = False
    full_precision: bool = False  # on a GPU, whether or not torch's settings allow TF32

    @property
    def floats(self) -> tuple[Any, ...]:
        """The fields from x to c_0."""
        return self[:_FLOATS]

    @property
    def start(self) -> Any:
        """(h_0,) or (h_0, c_0)"""
        return (self.h_0, self.c_0)[: CELLS[self.mode].carried]

    def from_x(self) -> Tensor:
        if self.W_xh is not None:
            return F.linear(self.x, self.W_xh, self.b_xh)
        return self.x if self.b_xh is None else self.x + self.b_xh


# How many leading fields of a Layer are float tensors, and how many are tensors at all.
_FLOATS, TENSORS = Layer._fields.index("lengths"), Layer._fields.index("mode")

# It is given a layer that runs forwards, and has its first state and some steps.
# The states that it returns may be anything past a length.
Loop = Callable[[Layer], Outputs]


def one_step(layer: Layer, from_x: Tensor, state: State, t: int | Tensor) -> State:
    """A text that has ended keeps its last state."""
    h, *c = CELLS[layer.mode].step(from_x, F.linear(state[0], layer.W_hh, layer.b_hh), state)
    new = (h if layer.W_hr is None else F.linear(h, layer.W_hr), *c)
    if layer.lengths is None:
        return new
    running = t < layer.lengths[:, None]
    return tuple(torch.where(running, *pair) for pair in zip(new, state, strict=True))


def step_by_step(layer: Layer) -> Outputs:
    """The plain loop, which every other one must equal."""
    states, state = [], tuple(part[0] for part in layer.start)
    for t, from_x in enumerate(layer.from_x().unbind()):
        state = one_step(layer, from_x, state, t)
        states.append(state[0])
    return torch.stack(states), *(part[None] for part in state)


def scan(layer: Layer) -> Outputs:
    """The plain step inside torch's scan operator, which exports with the length left open."""
    from_x = layer.from_x()

    def step(state: State, now: tuple[Tensor, Tensor]) -> tuple[State, Tensor]:
        state = one_step(layer, now[0], state, now[1])
        return state, state[0].clone()

    # In torch 2.11, scan passes no gradient back through time unless its start needs one.
    nothing = 0 * (from_x[0, :, :1].tanh() + layer.W_hh[0, 0])
    start = tuple((part[0] + nothing).contiguous() for part in layer.start)
    steps = torch.arange(from_x.shape[0], device=from_x.device)
    last, states = internals.scan(step, start, (from_x, steps))
    return states, *(part[None] for part in last)


def _no_steps(layer: Layer) -> Outputs:
    """One step that no text takes, so that every weight gets a gradient of zeros."""
    x = layer.x.sum(dim=0, keepdim=True)
    lengths = torch.zeros(x.shape[1], dtype=torch.int64, device=x.device)
    states, *last = step_by_step(layer._replace(x=x, lengths=lengths))
    return states[:0], *last


def _with_first_state(layer: Layer) -> Layer:
    x, cell = layer.x, CELLS[layer.mode]
    if layer.h_0 is None:
        layer = layer._replace(h_0=x.new_zeros(1, x.shape[1], layer.W_hh.shape[1]))
    if layer.c_0 is None and cell.carried > 1:
        layer = layer._replace(c_0=x.new_zeros(1, x.shape[1], layer.W_hh.shape[0] // cell.gates))
    return layer


def _by_padding(loop: Loop, layer: Layer, batch_sizes: Tensor) -> Outputs:
    data, steps, batch = layer.x[:, 0], len(batch_sizes), int(batch_sizes[0])
    real = torch.arange(batch) < batch_sizes[:, None]
    places = real.flatten().nonzero()[:, 0].to(data.device)
    x = data.new_zeros(steps * batch, data.shape[1]).index_copy(0, places, data)
    padded = layer._replace(x=x.view(steps, batch, -1), lengths=real.sum(dim=0), batch_sizes=None)
    states, *last = through(loop, padded)
    return states.flatten(0, 1).index_select(0, places)[:, None], *last


def through(loop: Loop, layer: Layer) -> Outputs:
    """The outputs, with 0 past each length. This adds the masks and the direction."""
    if layer.batch_sizes is not None:
        return _by_padding(loop, layer, layer.batch_sizes)
    x = layer.x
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

    forwards = layer._replace(x=turned(x), lengths=lengths, reverse=False)
    is_empty = isinstance(x.shape[0], int) and x.shape[0] == 0
    states, *last = (_no_steps if is_empty else loop)(_with_first_state(forwards))
    return turned(states if lengths is None else torch.where(real, states, 0)), *last
