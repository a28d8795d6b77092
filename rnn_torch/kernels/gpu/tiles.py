"""Moves tiles (texts, units) between memory, tuples and the operands of a product.

Triton's sizes are powers of two, so in a product a GRU's three gates take four slots.
"""

import triton
import triton.language as tl


@triton.jit
def load(
    rows: tl.tensor, row: tl.tensor, unit: tl.tensor, real: tl.tensor,
    H: tl.constexpr, COUNT: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """So many tiles from rows (N, COUNT * H). They are zeros where there is no such tensor."""
    tiles: tl.tuple = ()
    for i in tl.static_range(COUNT):
        if rows is None:
            tile = tl.zeros(real.shape, tl.float32)
        else:
            at = tl.broadcast_to(rows + (row * COUNT + i) * H + unit, real.shape)
            tile = tl.load(at, real, other=0)
        tiles += (tile,)
    return tiles


@triton.jit
def store(
    rows: tl.tensor,
    row: tl.tensor,
    unit: tl.tensor,
    real: tl.tensor,
    H: tl.constexpr,
    tiles: tl.tuple,
) -> None:
    if rows is not None:
        for i in tl.static_range(len(tiles)):
            tl.store(rows + (row * len(tiles) + i) * H + unit, tiles[i], real)


@triton.jit
def added(left: tl.tuple, right: tl.tuple) -> tl.tuple:
    sums: tl.tuple = ()
    for i in tl.static_range(len(left)):
        sums += (left[i] + right[i],)
    return sums


@triton.jit
def interleaved(gates: tl.tuple) -> tl.tensor:
    """(texts, units * slots), with a unit's gates side by side."""
    if len(gates) == 1:
        return gates[0]
    else:
        fourth = gates[3] if len(gates) == 4 else tl.zeros_like(gates[0])
        slots = tl.join(tl.join(gates[0], gates[2]), tl.join(gates[1], fourth))
        return tl.reshape(slots, (slots.shape[0], slots.shape[1] * 4))


@triton.jit
def separated(slots: tl.tensor, GATES: tl.constexpr) -> tl.tuple:
    """Undoes `interleaved`."""
    if GATES == 1:
        return (slots,)
    else:
        even, odd = tl.split(tl.reshape(slots, (slots.shape[0], slots.shape[1] // 4, 2, 2)))
        first, third = tl.split(even)
        second, fourth = tl.split(odd)
        return (first, second, third, fourth) if GATES == 4 else (first, second, third)
