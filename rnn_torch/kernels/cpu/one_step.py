"""One step of a small layer with no backward pass to follow, as in generating text.

Making arrays of the tensors would take longer than the step, so this kernel takes their addresses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.cells import Cell, step
from rnn_torch.kernels.cpu.jit import Array, kernel
from rnn_torch.kernels.cpu.scratch import Room, reserve
from rnn_torch.kernels.cpu.simd import assign
from rnn_torch.kernels.cpu.tiles import dots
from rnn_torch.kernels.cpu.views import block_of, in_whole_vectors, matrix_at, own, rows_of

MOST_WORK = 300_000  # multiply-adds; more are better shared among threads, by the time loop
_XW, _B_XH, _HW, _B_HH, _BEFORE, _RECORD = range(6)  # the rows of the scratch memory


class _Scratch(NamedTuple):
    rows: Room


def _shapes(cell: Cell, H: int, itemsize: int) -> _Scratch:
    return _Scratch((_RECORD + 1, cell.recorded * in_whole_vectors(H, itemsize)))


@kernel
def _step(cell: Cell, scratch: Array, B: int, D: int, H: int, addresses: Sequence[int]) -> None:
    G, wide = cell.gates, in_whole_vectors(H, scratch.itemsize)
    rows = own(scratch, 0, cell.recorded * wide)
    x = matrix_at(rows, addresses[0], B, D)
    W_xh, W_hh = matrix_at(rows, addresses[1], G * H, D), matrix_at(rows, addresses[2], G * H, H)
    b_xh, b_hh = matrix_at(rows, addresses[3], G, H), matrix_at(rows, addresses[4], G, H)
    output = matrix_at(rows, addresses[-1], B, H)
    assign(rows, 0)
    for b in range(B):
        for part in range(cell.carried):
            before = matrix_at(rows, addresses[5 + part], B, H)
            assign(block_of(rows, _BEFORE, 1, part * wide, H), rows_of(before, b, 1))
        x_b, h = rows_of(x, b, 1), block_of(rows, _BEFORE, 1, 0, H)
        for gate in range(G):
            dots(block_of(rows, _XW, 1, gate * wide, H), x_b, rows_of(W_xh, gate * H, H))
            dots(block_of(rows, _HW, 1, gate * wide, H), h, rows_of(W_hh, gate * H, H))
            assign(block_of(rows, _B_XH, 1, gate * wide, H), rows_of(b_xh, gate, 1))
            assign(block_of(rows, _B_HH, 1, gate * wide, H), rows_of(b_hh, gate, 1))
        record = rows_of(rows, _RECORD, 1)
        step(cell, wide, record, rows[_BEFORE], rows[_XW], rows[_B_XH], rows[_HW], rows[_B_HH])
        assign(rows_of(output, b, 1), record)
        for part in range(cell.carried):
            after = matrix_at(rows, addresses[5 + cell.carried + part], B, H)
            assign(rows_of(after, b, 1), block_of(rows, _RECORD, 1, part * wide, H))


class OneStep(NamedTuple):
    """For one size of layer and batch."""

    cell: Cell
    dtype: np.dtype
    B: int
    D: int
    H: int

    def shapes(self) -> list[tuple[int, ...]]:
        """Of x, W_xh, W_hh, b_xh, b_hh and each part of the state."""
        cell, _, B, D, H = self
        Z = cell.gates * H
        return [(1, B, D), (Z, D), (Z, H), (Z,), (Z,), *[(1, B, H)] * cell.carried]

    def is_small(self) -> bool:
        return self.B * (self.D + self.H) * self.cell.gates * self.H <= MOST_WORK

    def run(self, addresses: tuple[int, ...]) -> None:
        """Of C-ordered floats of those shapes, then of the next state's parts and the output."""
        cell, dtype, B, D, H = self
        (scratch,) = reserve(_shapes, (cell, H, dtype.itemsize), dtype, 1)
        _step(cell, scratch, B, D, H, addresses)
