"""A recurrent layer's time loop on the CPU. The cell supplies one step, and bptt.py the way back.

Each thread takes its own sequences through the whole time loop, so no step waits on a barrier.
It works on blocks of the sequences that are still running (see blocks.py). Only the product with
W_hh goes step by step; the others take a block at once.
"""

from typing import Any, NamedTuple

from rnn_torch.kernels.cpu.blocks import (
    BLOCK,
    GROUP,
    gather,
    load_groups,
    pick,
    put,
    reaching,
    scatter,
    share,
)
from rnn_torch.kernels.cpu.cells import Cell, step
from rnn_torch.kernels.cpu.dense import COST, STRIP
from rnn_torch.kernels.cpu.jit import NO_ROWS, Array, OptionalArray, inner, kernel_calling
from rnn_torch.kernels.cpu.layout import Layout
from rnn_torch.kernels.cpu.operands import (
    Values,
    Weights,
    misfit,
    plain,
    rows_fit,
    values_fit,
    weights_fit,
)
from rnn_torch.kernels.cpu.scratch import Room, reserve
from rnn_torch.kernels.cpu.simd import assign
from rnn_torch.kernels.cpu.threads import WHOLE, Part, parts_for, ran_in_parts
from rnn_torch.kernels.cpu.tiles import copy, dots, product
from rnn_torch.kernels.cpu.views import block_of, in_whole_vectors, own, rows_of, turned
from rnn_torch.kernels.interface import Team

# Above this the weights outgrow a core's cache, and torch's products over all cores do as well.
MAX_HIDDEN = 512
FEW_WORDS = 4  # for these, torch's weights are used where they lie


class _Scratch(NamedTuple):
    W_xh: Room
    W_hh: Room
    biases: Room
    records: Room
    xW: Room
    hW: Room
    x: Room


@inner
def _dots_by_gate(part: Part, c: Array, a: Array, W_T: Array, gates: int) -> None:
    """One sequence cannot be shared out, but its products can. Each core then keeps its rows."""
    if ran_in_parts(part):
        return
    H, width = len(W_T) // gates, c.shape[1] // gates
    first = H * part.number // part.parts
    count = H * (part.number + 1) // part.parts - first
    for gate in range(gates):
        columns = block_of(c, 0, len(c), gate * width + first, count)
        dots(columns, a, rows_of(W_T, gate * H + first, count))


@kernel_calling(product, copy)
def _forward(part: Part, cell: Cell, kept: Array, groups: Any) -> bool:
    """Returns whether the shapes fit. They are checked here, where that takes no time."""
    scratch, dots_part = _Scratch(*groups[0]), Part(*groups[1])
    weights, layout, values = Weights(*groups[2]), Layout(*groups[3]), Values(*groups[4])
    D, H = values.x.shape[1], len(turned(weights.W_hh, weights.transposed))
    fit = weights_fit(cell, weights, D, H) and values_fit(cell, values, layout, D, H)
    if not (fit and rows_fit(cell, values.x, kept, layout, H)):
        return False
    if ran_in_parts(part):
        return True
    G, wide, me = cell.gates, in_whole_vectors(H, kept.itemsize), part.number
    W_xh, W_hh = own(scratch.W_xh, me, G * wide), own(scratch.W_hh, me, G * wide)
    xW, hW = own(scratch.xW, me, G * wide), own(scratch.hW, me, G * wide)
    biases, xs = own(scratch.biases, me, G * wide), own(scratch.x, me, D)
    keeping = len(kept) > 0  # or else each step's record takes the place of the last
    records = turned(kept, False) if keeping else own(scratch.records, me, cell.recorded * wide)
    load_groups(W_xh, turned(weights.W_xh, weights.transposed), G)
    load_groups(W_hh, turned(weights.W_hh, weights.transposed), G)
    load_groups(rows_of(biases, 0, 1), turned(weights.b_xh, False), G)
    load_groups(rows_of(biases, 1, 1), turned(weights.b_hh, False), G)
    if wide > H:  # for the margins
        assign(rows_of(xW, 0, min(BLOCK, layout.words)), 0)
        assign(rows_of(hW, 0, min(GROUP, layout.words)), 0)

    projected = len(weights.W_xh) == 0
    first, last = share(part, layout)
    for start in range(first, last, GROUP):
        group = layout.order[start : min(start + GROUP, last)]
        t, row = 0, start if keeping else 0
        before = rows_of(records, row, len(group))
        assign(before, 0)
        pick(before, 0, values.h_0, group)
        pick(before, wide, values.c_0, group)
        for n in range(len(group), 0, -1):  # the n longest run until the n-th ends
            texts, end = group[:n], layout.lengths[group[n - 1]]
            while t < end:
                steps = min(BLOCK // n, end - t)
                block, inputs = rows_of(xW, 0, steps * n), block_of(xs, 0, steps * n, 0, D)
                gather(
                    block if projected else inputs,
                    values.x,
                    G if projected else 1,
                    layout,
                    texts,
                    t,
                )
                if len(W_xh):
                    product(block, inputs, W_xh, False)
                elif not projected:
                    _dots_by_gate(dots_part, block, inputs, weights.W_xh, G)

                for s in range(steps):
                    h, from_h = block_of(before, 0, n, 0, H), rows_of(hW, 0, n)
                    if len(W_hh):
                        product(from_h, h, W_hh, False)
                    else:
                        _dots_by_gate(dots_part, from_h, h, weights.W_hh, G)
                    row += reaching(layout, t) if keeping else 0
                    record, from_x = rows_of(records, row, n), rows_of(block, s * n, n)
                    step(cell, wide, record, before, from_x, biases[0], from_h, biases[1])
                    if len(values.states):
                        scatter(record, values.states, 1, layout, texts, t)
                    before = record
                    t += 1
            put(rows_of(before, n - 1, 1), 0, values.h_n, group[n - 1 : n])
            put(rows_of(before, n - 1, 1), wide, values.c_n, group[n - 1 : n])
    return True


def _shapes(cell: Cell, D: int, H: int, itemsize: int, copied: bool) -> _Scratch:
    wide = in_whole_vectors(H, itemsize)
    Z = cell.gates * wide
    return _Scratch(
        W_xh=(D if copied else 0, Z),
        W_hh=(H if copied else 0, Z),
        biases=(2, Z),
        records=(GROUP, cell.recorded * wide),
        xW=(BLOCK, Z),
        hW=(GROUP, Z),
        x=(BLOCK, D),
    )


def forward(
    cell: Cell,
    weights: Weights,
    layout: Layout,
    values: Values,
    team: Team,
    kept: OptionalArray = None,
) -> None:
    """From x, h_0 and c_0, writes whichever of the other values are given, and `kept`."""
    W_hh = weights.W_hh
    D, H = weights.sizes()
    copied = layout.words > FEW_WORDS or not weights.transposed
    if copied:
        work = layout.words * (D + H) * cell.gates * H
        part, dots_part = parts_for(team, work, len(layout.lengths)), WHOLE
    else:
        part, dots_part = WHOLE, parts_for(team, COST * W_hh.size, H // STRIP)
    sizes = cell, D, H, W_hh.itemsize, copied
    scratch, nothing = reserve(_shapes, sizes, W_hh.dtype, part.parts), NO_ROWS[W_hh.dtype]
    groups = scratch[:], dots_part[:], plain(weights, nothing), layout[:], plain(values, nothing)
    if not _forward(part, cell, nothing if kept is None else kept, groups):
        raise misfit(weights, values)
