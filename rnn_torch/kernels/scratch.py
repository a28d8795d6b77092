"""Aligned working memory. It is reused from call to call and never holds a result."""

import math
import threading
from typing import Any

import numpy as np
from numba.core import cgutils, types

from rnn_torch.kernels.jit import inline, inner, intrinsic
from rnn_torch.kernels.simd import I64, VECTOR_BYTES, add, assign
from rnn_torch.kernels.threads import in_parts
from rnn_torch.kernels.tiles import Array, copy, part

LINE = 64  # bytes in a cache line
_local = threading.local()

# glibc hands a step's freed tensors back to the system, and faults them in again at the next step,
# until it has once seen a larger block freed. This block is never touched, so it costs nothing.
np.empty(31 << 20, np.uint8)


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """np.empty, starting on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE)


def reserve(dtype: np.dtype[Any], parts: int, *matrices: tuple[int, int]) -> Array:
    """One row for each part of the work, with room to `carve` the given (rows, columns)."""
    size = 0
    for rows, columns in matrices:
        size += rows * (columns + 32)
    memory: Array | None = getattr(_local, dtype.char, None)
    if memory is None or len(memory) < parts or memory.shape[1] < size:
        rows, columns = (0, 0) if memory is None else memory.shape
        memory = aligned((max(parts, rows), max(size + -size % LINE, columns)), dtype)
        setattr(_local, dtype.char, memory)
    return memory[:parts]


@intrinsic
def carve(typing_context: Any, memory: Any, rows: Any, columns: Any) -> Any:
    """A matrix widened to whole vectors, and the memory after it."""
    matrix, itemsize = types.Array(memory.dtype, 2, "A"), memory.dtype.bitwidth // 8
    result = types.Tuple([matrix, memory])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def round_up(n: Any, unit: int) -> Any:
            return builder.and_(builder.add(n, I64(unit - 1)), I64(-unit))

        width = round_up(values[2], VECTOR_BYTES // itemsize)
        # An odd number of lines from row to row spreads the rows over the whole cache.
        pitch = builder.or_(round_up(builder.mul(width, I64(itemsize)), LINE), I64(LINE))
        rest = context.make_array(memory)(context, builder, values[0])
        array = context.make_array(matrix)(context, builder)
        shape, strides = [values[1], width], [pitch, I64(itemsize)]
        context.populate_array(
            array, data=rest.data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
        )
        rest.data = cgutils.pointer_add(builder, rest.data, builder.mul(values[1], pitch))
        rest.meminfo = array.meminfo
        return context.make_tuple(builder, result, [array._getvalue(), rest._getvalue()])

    return result(memory, types.intp, types.intp), emit


@inner
def clear_margin(matrix: Array, columns: int) -> None:
    """Zero what `carve` added: leftovers there could be denormal, and those are slow."""
    assign(part(matrix, 0, len(matrix), columns, matrix.shape[1] - columns), 0)


@inline
def loaded(memory: Array, weights: Array) -> tuple[Array, Array]:
    """A carved copy of the weights, and the memory after it."""
    matrix, memory = carve(memory, weights.shape[0], weights.shape[1])
    clear_margin(matrix, weights.shape[1])
    copy(matrix, weights)
    return matrix, memory


@inner
def _total_part(index: int, parts: int, scratch: Array, a: Array, b: Array, c: Array) -> None:
    """Every part has carved its share of a, b and c first, stacked. Add up one strip of columns."""
    rows, columns = len(a) + len(b) + len(c), b.shape[1]
    strips = -(-columns // 16)
    left = strips * index // parts * 16
    width = min(strips * (index + 1) // parts * 16, columns) - left
    total = part(carve(scratch[0], rows, columns)[0], 0, rows, left, width)
    for other in range(1, parts):  # always in this order, so that a run repeats bit for bit
        add(total, total, part(carve(scratch[other], rows, columns)[0], 0, rows, left, width))
    top = 0
    for out in a, b, c:
        copy(part(out, 0, len(out), left, width), part(total, top, len(out), 0, width))
        top += len(out)


total_parts = in_parts(_total_part)
