"""What the recurrent kernels take, and the checks of its shapes, which run inside them."""

from typing import Any, NamedTuple

from rnn_torch.kernels.cpu.cells import Cell
from rnn_torch.kernels.cpu.jit import Array, OptionalArray, inner
from rnn_torch.kernels.cpu.layout import Layout
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.cpu.views import in_whole_vectors, turned


class Weights(NamedTuple):
    """A layer's weights or their gradients. With no W_xh, x has been projected already."""

    W_xh: OptionalArray
    W_hh: Array
    b_xh: OptionalArray = None  # (1, gates * H)
    b_hh: OptionalArray = None
    transposed: bool = False  # the matrices are (outputs, inputs), as torch's layers keep them

    def sizes(self) -> tuple[int, int]:
        """D, which is 0 for a projected x, and H."""
        inputs_axis = 1 if self.transposed else 0
        D = 0 if self.W_xh is None else self.W_xh.shape[inputs_axis]
        return D, self.W_hh.shape[inputs_axis]


class Values(NamedTuple):
    """What flows through a layer, or its gradients. A `Layout` places the rows of the steps."""

    x: OptionalArray = None
    h_0: OptionalArray = None
    c_0: OptionalArray = None
    states: OptionalArray = None
    h_n: OptionalArray = None
    c_n: OptionalArray = None


def plain(group: tuple[Any, ...], nothing: Array) -> tuple[Any, ...]:
    """Numba is slow to tell a named tuple's type, and would compile again for each None."""
    return tuple([nothing if field is None else field for field in group])


def kept_shape(cell: Cell, H: int, itemsize: int, words: int, sequences: int) -> tuple[int, int]:
    """Of what the backward pass needs: the records of h[0], h[1], … in turn, longest first."""
    return words + sequences, cell.recorded * in_whole_vectors(H, itemsize)


@inner
def first_record(layout: Layout, t: int) -> int:
    """The row of the longest sequence's h[t]."""
    row = 0
    for length in layout.lengths:
        row += min(length + 1, t)
    return row


def room_to_keep(cell: Cell, H: int, dtype: Any, layout: Layout) -> Array:
    return borrow(kept_shape(cell, H, dtype.itemsize, layout.words, len(layout.lengths)), dtype)


@inner
def _fits(array: Array, rows: int, columns: int) -> bool:
    """It has that shape, or was left out."""
    return array.shape == (rows, columns) or array.shape == (0, 0)


@inner
def weights_fit(cell: Cell, weights: Weights, D: int, H: int) -> bool:
    W_xh, W_hh = turned(weights.W_xh, weights.transposed), turned(weights.W_hh, weights.transposed)
    Z = cell.gates * H
    matrices = _fits(W_hh, H, Z) and _fits(W_xh, D, Z) and (len(W_xh) > 0 or D == Z)
    return matrices and _fits(weights.b_xh, 1, Z) and _fits(weights.b_hh, 1, Z)


@inner
def values_fit(cell: Cell, values: Values, layout: Layout, D: int, H: int) -> bool:
    B = len(layout.lengths)
    steps = _fits(values.x, layout.rows, D) and _fits(values.states, layout.rows, H)
    h = _fits(values.h_0, B, H) and _fits(values.h_n, B, H)
    c_rows = B if cell.carried > 1 else 0
    return steps and h and _fits(values.c_0, c_rows, H) and _fits(values.c_n, c_rows, H)


@inner
def rows_fit(cell: Cell, x: Array, kept: Array, layout: Layout, H: int) -> bool:
    width = cell.recorded * in_whole_vectors(H, x.itemsize)
    is_roomy = len(kept) >= layout.words + len(layout.lengths) and kept.shape[1] == width
    return len(x) == layout.rows and (is_roomy or len(kept) == 0)


def misfit(*groups: Any) -> ValueError:
    named = (pair for group in groups for pair in group._asdict().items())
    shapes = [f"{name} {array.shape}" for name, array in named if hasattr(array, "shape")]
    return ValueError(f"these shapes do not fit together: {', '.join(shapes)}")
