"""Runs a recurrent layer forward, and backward with random upstream gradients."""

import functools

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from rnn_torch import GRU, LSTM, ElmanRNN

CELLS = {
    "tanh": (nn.RNN, ElmanRNN),
    "relu": [functools.partial(kind, nonlinearity="relu") for kind in (nn.RNN, ElmanRNN)],
    "gru": (nn.GRU, GRU),
    "lstm": (nn.LSTM, LSTM),
}
every_cell = pytest.mark.parametrize("cell", CELLS)


def twins(cell, *args, impl="auto", **options):
    """torch's layer and ours, with the same weights."""
    torch.manual_seed(0)
    theirs, ours = CELLS[cell][0](*args, **options), CELLS[cell][1](*args, impl=impl, **options)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def parts(state):
    """(h,) or (h, c)"""
    return state if isinstance(state, tuple) else (state,)


def as_state(parts):
    h, *c = parts
    return (h, *c) if c else h


def outcome(call, inputs):
    """The outputs of `call()`, and the gradients of the named inputs."""
    torch.manual_seed(1)
    output, state = call()
    outputs = output.data if isinstance(output, PackedSequence) else output, *parts(state)
    generator = torch.Generator().manual_seed(2)
    upstream = [torch.randn(y.shape, generator=generator).to(y) for y in outputs]
    grads = torch.autograd.grad(outputs, list(inputs.values()), upstream)
    found = dict(zip(inputs, grads, strict=True))
    found |= dict(zip(["output", "h_n", "c_n"], outputs, strict=False))
    return {name: value.detach().cpu() for name, value in found.items()}
