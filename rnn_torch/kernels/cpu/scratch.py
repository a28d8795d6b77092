"""Working memory that is kept from call to call, since fresh pages cost more than filling them.

Each Python thread has its own, so nothing is locked, and the host's allocator is left alone.
"""

import math
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from rnn_torch.kernels.cpu.jit import Array
from rnn_torch.kernels.cpu.simd import LINE

SMALL_BYTES = 1 << 16  # malloc reuses anything smaller by itself
POOL_BYTES = 64 << 20  # the most that `borrow` keeps
MAX_CARVINGS = 64  # sets of shapes whose views are remembered

Room = Any  # a shape that `reserve` is asked for, and then the array that it gives


class _Block:
    """Memory for one array at a time. It is free again when no view of that array is left."""

    def __init__(self, size: int) -> None:
        self.memory = _aligned_bytes(size).data
        self.user: Callable[[], Any] = lambda: None

    def lend(self, count: int, dtype: np.dtype[Any]) -> Array:
        array = np.frombuffer(self.memory, dtype, count)
        self.user = weakref.ref(array)
        return array


class _Memory(threading.local):
    def __init__(self) -> None:
        self.scratch = np.empty(0, np.uint8)
        self.carvings: dict[Any, Any] = {}
        self.pool: list[_Block] = []  # smallest first


_memory = _Memory()


def _aligned_bytes(size: int) -> Array:
    memory = np.empty(size + LINE, np.uint8)
    start = -memory.ctypes.data % LINE
    return memory[start : start + size]


def borrow(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """np.empty for an array that lasts about one training step."""
    count = math.prod(shape)
    size = count * dtype.itemsize
    if size < SMALL_BYTES:
        return np.empty(shape, dtype)
    for block in _memory.pool:
        if len(block.memory) >= size and block.user() is None:
            return block.lend(count, dtype).reshape(shape)

    busy = [block for block in _memory.pool if block.user() is not None]  # the others are too small
    block = _Block(size + size // 4)  # the next batch may be a little larger
    if sum(len(kept.memory) for kept in [*busy, block]) <= POOL_BYTES:
        _memory.pool = sorted([*busy, block], key=lambda kept: len(kept.memory))
    return block.lend(count, dtype).reshape(shape)


def reserve[Group](
    shapes: Callable[..., Group], sizes: tuple[Any, ...], dtype: np.dtype[Any], parts: int
) -> Group:
    """`shapes(*sizes)` is a named tuple of (rows, columns), and this returns its like with arrays.

    They are (parts, rows, ≥ columns), and last until the next `reserve`. A kernel takes its part's
    matrix with `views.own`.
    """
    key, carvings = (shapes, sizes, dtype, parts), _memory.carvings
    if (group := carvings.get(key)) is None:
        wanted: Any = shapes(*sizes)
        group = type(wanted)(**_carve(dtype, parts, wanted._asdict()))
        if len(carvings) == MAX_CARVINGS:
            carvings.clear()
        carvings[key] = group
    return group


def _carve(
    dtype: np.dtype[Any], parts: int, shapes: dict[str, tuple[int, int]]
) -> dict[str, Array]:
    padded = {}
    for name, (rows, columns) in shapes.items():
        # An odd number of lines from row to row spreads the rows over the whole cache.
        lines = math.ceil(columns * dtype.itemsize / LINE) | 1
        padded[name] = parts, rows, lines * LINE // dtype.itemsize
    size = sum(map(math.prod, padded.values())) * dtype.itemsize
    if size > len(_memory.scratch):
        _memory.carvings.clear()
        _memory.scratch = _aligned_bytes(size)

    arrays, offset = {}, 0
    for name, shape in padded.items():
        arrays[name] = np.ndarray(shape, dtype, _memory.scratch, offset)
        offset += arrays[name].nbytes
    return arrays
