"""One recurrent layer in one direction, with its weights as torch's layers keep them.

A layer's floats are x, W_hh, W_xh, b_xh, b_hh, W_hr, h_0 and c_0, each as a matrix or None.
"""

from collections.abc import Sequence

import numpy as np

from rnn_torch.kernels.cpu import bptt, layout, operands, recurrence
from rnn_torch.kernels.cpu.cells import Cell
from rnn_torch.kernels.cpu.jit import Array, OptionalArray
from rnn_torch.kernels.cpu.layout import Layout
from rnn_torch.kernels.cpu.one_step import OneStep
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.interface import Kernel, Team


class LayerKernel(Kernel):
    fastest_up_to = recurrence.MAX_HIDDEN

    def __init__(self, cell: Cell) -> None:
        self.cell = cell

    @staticmethod
    def layout(batch: int, steps: int, lengths: Array | None, batch_sizes: Array | None) -> Layout:
        if batch_sizes is not None:
            return layout.packed(batch_sizes)
        if lengths is None:
            return layout.full(batch, steps)
        return layout.padded(lengths, steps)

    def one_step(self, dtype: np.dtype, B: int, D: int, H: int) -> OneStep | None:
        """The kernel for a single step, if it is the faster."""
        step = OneStep(self.cell, dtype, B, D, H)
        return step if 0 < B <= recurrence.FEW_WORDS and step.is_small() else None

    def kept_shape(self, H: int, itemsize: int, words: int, batch: int) -> tuple[int, int]:
        return operands.kept_shape(self.cell, H, itemsize, words, batch)

    def room_to_keep(self, H: int, dtype: np.dtype, places: Layout) -> Array:
        return operands.room_to_keep(self.cell, H, dtype, places)

    def forward(
        self, floats: Sequence[OptionalArray], places: Layout, team: Team, kept: Array | None
    ) -> tuple[Array, Array, Array | None]:
        """The states, h_n and c_n. What the backward pass needs goes into `kept`."""
        x, W_hh, W_xh, b_xh, b_hh, _, h_0, c_0 = floats
        B, H = len(places.lengths), W_hh.shape[1]
        states = borrow((places.rows, H), x.dtype)
        if places.words < places.rows:
            states.fill(0)
        h_n = np.empty((B, H), x.dtype)
        c_n = np.empty((B, H), x.dtype) if self.cell.carried > 1 else None
        weights = operands.Weights(W_xh, W_hh, b_xh, b_hh, True)
        values = operands.Values(x, h_0, c_0, states, h_n, c_n)
        recurrence.forward(self.cell, weights, places, values, team, kept)
        return states, h_n, c_n

    def backward(
        self, floats: Sequence[OptionalArray], places: Layout, team: Team, wanted: Sequence[bool]
    ) -> tuple[Array | None, ...]:
        """The `wanted` gradients, from x, W_hh, W_xh, kept and the outputs' gradients."""
        x, W_hh, W_xh, kept, *doutputs = floats
        B, (Z, H) = len(places.lengths), W_hh.shape
        of_x, _, _, of_b_xh, of_b_hh, _, of_h_0, of_c_0 = wanted
        dx = borrow(x.shape, x.dtype) if of_x else None
        if dx is not None and places.words < places.rows:
            dx.fill(0)
        dW_hh = borrow(W_hh.shape, x.dtype)
        dW_xh = None if W_xh is None else borrow(W_xh.shape, x.dtype)
        db_xh = np.empty((1, Z), x.dtype) if of_b_xh else None
        db_hh = np.empty((1, Z), x.dtype) if of_b_hh else None
        dh_0 = np.empty((B, H), x.dtype) if of_h_0 else None
        dc_0 = np.empty((B, H), x.dtype) if of_c_0 else None
        weights = operands.Weights(W_xh, W_hh, None, None, True)
        dweights = operands.Weights(dW_xh, dW_hh, db_xh, db_hh, True)
        grads = operands.Values(dx, dh_0, dc_0, *doutputs)
        bptt.backward(self.cell, weights, places, x, kept, grads, dweights, team)
        return dx, dW_hh, dW_xh, db_xh, db_hh, None, dh_0, dc_0
