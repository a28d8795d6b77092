"""Backpropagation through the time loop of recurrence.py, in the same parts and blocks."""

from typing import Any, NamedTuple

from rnn_torch.kernels.cpu.blocks import (
    BLOCK,
    GROUP,
    gather,
    load_row_groups,
    pick,
    put,
    reaching,
    scatter,
    share,
)
from rnn_torch.kernels.cpu.cells import Cell, step_back
from rnn_torch.kernels.cpu.dense import COST, STRIP, add_up
from rnn_torch.kernels.cpu.jit import NO_ROWS, Array, inner, kernel_calling
from rnn_torch.kernels.cpu.layout import Layout
from rnn_torch.kernels.cpu.operands import (
    Values,
    Weights,
    first_record,
    misfit,
    plain,
    rows_fit,
    values_fit,
    weights_fit,
)
from rnn_torch.kernels.cpu.scratch import Room, reserve
from rnn_torch.kernels.cpu.simd import add, assign
from rnn_torch.kernels.cpu.threads import Part, parts_for, ran_in_parts
from rnn_torch.kernels.cpu.tiles import copy, product
from rnn_torch.kernels.cpu.views import block_of, in_whole_vectors, own, rows_of, turned
from rnn_torch.kernels.interface import Team


class _Scratch(NamedTuple):
    W_xh_T: Room
    W_hh_T: Room
    dW_xh: Room
    dW_hh: Room
    db_xh: Room
    db_hh: Room
    dstate: Room
    doutputs: Room
    dfrom_x: Room
    dfrom_h: Room
    h: Room
    x: Room


@inner
def _through_time(
    part: Part,
    cell: Cell,
    scratch: _Scratch,
    weights: Weights,
    layout: Layout,
    x: Array,
    kept: Array,
    grads: Values,
) -> None:
    """Each part leaves its share of the weights' gradients in its scratch memory."""
    if ran_in_parts(part):
        return
    D, H = x.shape[1], scratch.dW_hh.shape[1]
    G, wide, me = cell.gates, in_whole_vectors(H, kept.itemsize), part.number
    Z, depth = G * wide, (G - 1) * wide + H
    W_xh_T, W_hh_T = own(scratch.W_xh_T, me, D), own(scratch.W_hh_T, me, H)
    dW_xh, dW_hh = own(scratch.dW_xh, me, Z), own(scratch.dW_hh, me, Z)
    db_xh, db_hh = own(scratch.db_xh, me, Z), own(scratch.db_hh, me, Z)
    dstate, doutputs = own(scratch.dstate, me, cell.carried * wide), own(scratch.doutputs, me, H)
    dfrom_x = own(scratch.dfrom_x, me, Z)
    dfrom_h = own(scratch.dfrom_h, me, Z) if cell.split else dfrom_x
    hs, xs = own(scratch.h, me, H), own(scratch.x, me, D)
    load_row_groups(W_xh_T, turned(weights.W_xh, not weights.transposed), G)
    load_row_groups(W_hh_T, turned(weights.W_hh, not weights.transposed), G)
    for cleared in (dW_xh, dW_hh, db_xh, db_hh, doutputs):
        assign(cleared, 0)

    projected = len(dW_xh) == 0
    first, last = share(part, layout)
    for start in range(first, last, GROUP):
        group = layout.order[start : min(start + GROUP, last)]
        assign(rows_of(dstate, 0, len(group)), 0)
        pick(dstate, 0, grads.h_n, group)
        pick(dstate, wide, grads.c_n, group)
        t = layout.lengths[group[0]]
        row = first_record(layout, t) + start
        for n in range(1, len(group) + 1):  # going back, the n-th longest joins at its last step
            texts, carried = group[:n], rows_of(dstate, 0, n)
            end = layout.lengths[group[n]] if n < len(group) else 0
            while t > end:
                steps = min(BLOCK // n, t - end)
                t -= steps
                rows = steps * n
                if len(grads.states):
                    gather(rows_of(doutputs, 0, rows), grads.states, 1, layout, texts, t)

                for s in range(steps - 1, -1, -1):
                    record = rows_of(kept, row, n)
                    row -= reaching(layout, t + s)
                    before, doutput = rows_of(kept, row, n), rows_of(doutputs, s * n, n)
                    dz_x, dz_h = rows_of(dfrom_x, s * n, n), rows_of(dfrom_h, s * n, n)
                    step_back(cell, wide, carried, doutput, before, record, dz_x, dz_h)
                    assign(rows_of(hs, s * n, n), before)
                    dh = block_of(carried, 0, n, 0, wide)
                    product(dh, block_of(dz_h, 0, n, 0, depth), W_hh_T, True)  # dh[t] += dz W_hhᵀ

                product(dW_hh, turned(block_of(hs, 0, rows, 0, H), True), dfrom_h, True)  # hᵀ dz
                for i in range(rows):
                    add(db_xh, db_xh, rows_of(dfrom_x, i, 1))
                    if cell.split:
                        add(db_hh, db_hh, rows_of(dfrom_h, i, 1))
                if not projected:
                    inputs = block_of(xs, 0, rows, 0, D)
                    gather(inputs, x, 1, layout, texts, t)
                    product(dW_xh, turned(inputs, True), dfrom_x, True)  # xᵀ dz
                if len(grads.x):
                    dx = rows_of(dfrom_x if projected else xs, 0, rows)
                    if not projected:
                        product(dx, block_of(dfrom_x, 0, rows, 0, depth), W_xh_T, False)  # dz W_xhᵀ
                    scatter(dx, grads.x, G if projected else 1, layout, texts, t)
        put(dstate, 0, grads.h_0, group)
        put(dstate, wide, grads.c_0, group)
    if not cell.split:
        assign(db_hh, db_xh)


@inner
def _totals(part: Part, gates: int, scratch: _Scratch, dweights: Weights) -> None:
    if not ran_in_parts(part):
        add_up(part, scratch.dW_xh, turned(dweights.W_xh, dweights.transposed), gates)
        add_up(part, scratch.dW_hh, turned(dweights.W_hh, dweights.transposed), gates)
        add_up(part, scratch.db_xh, turned(dweights.b_xh, False), gates)
        add_up(part, scratch.db_hh, turned(dweights.b_hh, False), gates)


@kernel_calling(product, copy)
def _backward(cell: Cell, x: Array, kept: Array, groups: Any) -> bool:
    """Returns whether the shapes fit."""
    part, totals_part, scratch = Part(*groups[0]), Part(*groups[1]), _Scratch(*groups[2])
    weights, dweights = Weights(*groups[3]), Weights(*groups[4])
    layout, grads = Layout(*groups[5]), Values(*groups[6])
    D, H = x.shape[1], scratch.dW_hh.shape[1]
    fit = weights_fit(cell, weights, D, H) and values_fit(cell, grads, layout, D, H)
    fit &= weights_fit(cell, dweights, D, H) and len(dweights.W_xh) == len(weights.W_xh)
    fit &= rows_fit(cell, x, kept, layout, H) and len(kept) >= len(layout.lengths)
    if fit:
        _through_time(part, cell, scratch, weights, layout, x, kept, grads)
        _totals(totals_part, cell.gates, scratch, dweights)
    return fit


def _shapes(cell: Cell, D: int, H: int, itemsize: int, of_x: bool) -> _Scratch:
    wide = in_whole_vectors(H, itemsize)
    Z = cell.gates * wide
    return _Scratch(
        W_xh_T=(Z if D and of_x else 0, D),
        W_hh_T=(Z, H),
        dW_xh=(D, Z),
        dW_hh=(H, Z),
        db_xh=(1, Z),
        db_hh=(1, Z),
        dstate=(GROUP, cell.carried * wide),
        doutputs=(BLOCK, H),
        dfrom_x=(BLOCK, Z),
        dfrom_h=(BLOCK if cell.split else 0, Z),
        h=(BLOCK, H),
        x=(BLOCK, D),
    )


def backward(
    cell: Cell,
    weights: Weights,
    layout: Layout,
    x: Array,
    kept: Array,
    grads: Values,
    dweights: Weights,
    team: Team,
) -> None:
    """From the gradients of the states, h_n and c_n, writes the others that are given.

    Padding in the gradient of x is left as it is.
    """
    W_hh = weights.W_hh
    D, H = weights.sizes()
    numbers = (D + H) * cell.gates * H
    part = parts_for(team, 2 * layout.words * numbers, len(layout.lengths))
    totals_part = parts_for(team, COST * part.parts * numbers, H // STRIP)
    sizes = cell, D, H, W_hh.itemsize, grads.x is not None
    scratch, nothing = reserve(_shapes, sizes, W_hh.dtype, part.parts), NO_ROWS[W_hh.dtype]
    both = plain(weights, nothing), plain(dweights, nothing)
    groups = part[:], totals_part[:], scratch[:], *both, layout[:], plain(grads, nothing)
    if not _backward(cell, x, kept, groups):
        raise misfit(weights, grads)
