"""A recurrent layer's time loop on the CPU, forward and backward. The cell supplies one step.

Each thread takes its own sequences through the whole time loop, so no step waits on a barrier.
It works on blocks: a few steps of the sequences that are still running, copied side by side into
scratch memory. Only the product with W_hh goes step by step; the others take a block at once.

x, the states and their gradients are matrices with a row a step, placed by a `Layout`.
"""

from typing import NamedTuple

from rnn_torch.kernels import dense
from rnn_torch.kernels.activations import Activation, activate, back_through
from rnn_torch.kernels.jit import Array, OptionalArray, inner, kernel_calling, matrix
from rnn_torch.kernels.layout import Layout
from rnn_torch.kernels.scratch import reserve
from rnn_torch.kernels.simd import add, assign
from rnn_torch.kernels.threads import Part, Team, ran_in_parts
from rnn_torch.kernels.tiles import clear_margin, copy, load, product
from rnn_torch.kernels.views import block_of, own, rows_of, turned

# Above this the weights outgrow a core's cache, and torch's products over all cores do as well.
MAX_HIDDEN = 512
GROUP = 48  # sequences that go through time together
BLOCK = 96  # rows in a block


class Weights(NamedTuple):
    """A layer's weights or their gradients. With no W_xh, x has been projected already."""

    W_xh: OptionalArray
    W_hh: Array
    b_h: OptionalArray  # (1, H)
    transposed: bool = False  # the matrices are (outputs, inputs), as torch's layers keep them


class Values(NamedTuple):
    """What flows through a layer, or the gradients of that."""

    x: OptionalArray = None
    h_0: OptionalArray = None
    states: OptionalArray = None
    h_n: OptionalArray = None


class _ForwardScratch(NamedTuple):
    W_xh: Array
    W_hh: Array
    h: Array
    z: Array
    x: Array


class _BackwardScratch(NamedTuple):
    W_xh_T: Array
    W_hh_T: Array
    dW_xh: Array
    dW_hh: Array
    db_h: Array
    dh: Array
    h: Array
    dz: Array
    x: Array


@inner
def _share(part: Part, layout: Layout) -> tuple[int, int]:
    """This part's run of `layout.order`. The runs hold about as many words each."""
    total = layout.words + len(layout.order)  # an empty sequence is work too
    first = last = before = 0
    for b in layout.order:
        size = layout.lengths[b] + 1
        owner = (2 * before + size) * part.parts // (2 * total)  # of the sequence's middle
        first += owner < part.number
        last += owner <= part.number
        before += size
    return first, last


@inner
def _gather(block: Array, source: Array, layout: Layout, texts: Array, t: int) -> None:
    """Fill the block with steps t, t + 1, … of the texts."""
    for top in range(0, len(block), len(texts)):
        for i in range(len(texts)):
            row = layout.starts[texts[i]] + t * layout.step
            assign(block_of(block, top + i, 1, 0, source.shape[1]), rows_of(source, row, 1))
        t += 1


@inner
def _scatter(block: Array, target: Array, layout: Layout, texts: Array, t: int) -> None:
    for top in range(0, len(block), len(texts)):
        for i in range(len(texts)):
            row = layout.starts[texts[i]] + t * layout.step
            assign(rows_of(target, row, 1), rows_of(block, top + i, 1))
        t += 1


@inner
def _pick(block: Array, source: Array, texts: Array) -> None:
    """Each text's one row of the source, or zeros if that was left out."""
    assign(rows_of(block, 0, len(texts)), 0)
    if len(source):
        for i in range(len(texts)):
            assign(block_of(block, i, 1, 0, source.shape[1]), rows_of(source, texts[i], 1))


@kernel_calling(product, copy)
def _forward(
    part: Part,
    cell: Activation,
    scratch: _ForwardScratch,
    weights: Weights,
    layout: Layout,
    values: Values,
    kept: Array,
) -> None:
    if ran_in_parts(part):
        return
    D, H, me = values.x.shape[1], len(weights.W_hh), part.number
    W_xh, W_hh = own(scratch.W_xh, me, H), own(scratch.W_hh, me, H)
    h, zs, xs = own(scratch.h, me, H), own(scratch.z, me, H), own(scratch.x, me, D)
    load(W_xh, turned(weights.W_xh, weights.transposed))
    load(W_hh, turned(weights.W_hh, weights.transposed))
    clear_margin(zs, H)

    first, last = _share(part, layout)
    for start in range(first, last, GROUP):
        group = layout.order[start : min(start + GROUP, last)]
        _pick(h, values.h_0, group)
        t = 0
        for n in range(len(group), 0, -1):  # the n longest run until the n-th ends
            texts, end = group[:n], layout.lengths[group[n - 1]]
            while t < end:
                steps = min(BLOCK // n, end - t)
                block = rows_of(zs, 0, steps * n)
                inputs = block_of(xs, 0, steps * n, 0, D) if len(W_xh) else block
                _gather(inputs, values.x, layout, texts, t)
                if len(W_xh):
                    product(block, inputs, W_xh, False)
                if len(weights.b_h):
                    add(block_of(block, 0, steps * n, 0, H), block, weights.b_h[0])

                before = rows_of(h, 0, n)
                for s in range(steps):  # h[t + 1] = f(x[t] W_xh + b_h + h[t] W_hh)
                    z = rows_of(block, s * n, n)
                    product(z, block_of(before, 0, n, 0, H), W_hh, True)
                    activate(cell, z, z)
                    before = z
                assign(rows_of(h, 0, n), before)

                for target in (values.states, kept):
                    if len(target):
                        _scatter(block, target, layout, texts, t)
                t += steps
            assign(rows_of(values.h_n, group[n - 1], 1), rows_of(h, n - 1, 1))


@kernel_calling(product, copy)
def _backward(
    part: Part,
    cell: Activation,
    scratch: _BackwardScratch,
    weights: Weights,
    layout: Layout,
    values: Values,
    grads: Values,
) -> None:
    if ran_in_parts(part):
        return
    D, H, me = scratch.dW_xh.shape[1], len(weights.W_hh), part.number
    W_xh_T, W_hh_T = own(scratch.W_xh_T, me, D), own(scratch.W_hh_T, me, H)
    dW_xh, dW_hh = own(scratch.dW_xh, me, H), own(scratch.dW_hh, me, H)
    db_h, dh = own(scratch.db_h, me, H), own(scratch.dh, me, H)
    hs, dzs, xs = own(scratch.h, me, H), own(scratch.dz, me, H), own(scratch.x, me, D)
    load(W_hh_T, turned(weights.W_hh, not weights.transposed))
    if len(W_xh_T):
        load(W_xh_T, turned(weights.W_xh, not weights.transposed))
    for gradient in (dW_xh, dW_hh, db_h):
        assign(gradient, 0)
    clear_margin(hs, H)
    clear_margin(dzs, H)

    first, last = _share(part, layout)
    for start in range(first, last, GROUP):
        group = layout.order[start : min(start + GROUP, last)]
        _pick(dh, grads.h_n, group)
        t = layout.lengths[group[0]]
        for n in range(1, len(group) + 1):  # going back, the n-th longest joins at its last step
            texts, carried = group[:n], rows_of(dh, 0, n)
            end = layout.lengths[group[n]] if n < len(group) else 0
            while t > end:
                steps = min(BLOCK // n, t - end)
                t -= steps
                rows = steps * n
                block = rows_of(dzs, 0, rows)
                _gather(rows_of(hs, n, rows), values.states, layout, texts, t)
                if t > 0:
                    _gather(rows_of(hs, 0, n), values.states, layout, texts, t - 1)
                else:
                    _pick(hs, values.h_0, texts)
                if len(grads.states):
                    _gather(block, grads.states, layout, texts, t)

                for s in range(steps - 1, -1, -1):
                    dz, h = rows_of(block, s * n, n), rows_of(hs, (s + 1) * n, n)
                    if len(grads.states):
                        add(carried, carried, dz)
                    back_through(cell, dz, carried, h)  # dz[t] = dh[t + 1] f'
                    product(carried, block_of(dz, 0, n, 0, H), W_hh_T, False)  # dh[t] = dz W_hhᵀ

                product(dW_hh, turned(block_of(hs, 0, rows, 0, H), True), block, True)  # hᵀ dz
                for row in range(rows):
                    add(db_h, db_h, rows_of(block, row, 1))
                if D:
                    inputs = block_of(xs, 0, rows, 0, D)
                    _gather(inputs, values.x, layout, texts, t)
                    product(dW_xh, turned(inputs, True), block, True)  # xᵀ dz
                if len(grads.x):
                    dx = rows_of(xs, 0, rows) if D else block
                    if D:
                        product(dx, block_of(block, 0, rows, 0, H), W_xh_T, False)  # dz W_xhᵀ
                    _scatter(dx, grads.x, layout, texts, t)
        if len(grads.h_0):
            for i in range(len(group)):
                assign(rows_of(grads.h_0, group[i], 1), rows_of(dh, i, 1))


def _checked_weights(weights: Weights, D: int) -> Weights:
    H, dtype = len(weights.W_hh), weights.W_hh.dtype
    if weights.W_xh is None and D != H:
        raise ValueError(f"projected inputs must have {H} columns, not {D}")
    return Weights(
        matrix(weights.W_xh, (H, D) if weights.transposed else (D, H), dtype),
        matrix(weights.W_hh, (H, H), dtype),
        matrix(weights.b_h, (1, H), dtype),
        weights.transposed,
    )


def _checked_values(values: Values, layout: Layout, D: int, W_hh: Array) -> Values:
    B, H, dtype = len(layout.lengths), len(W_hh), W_hh.dtype
    return Values(
        matrix(values.x, (layout.rows, D), dtype),
        matrix(values.h_0, (B, H), dtype),
        matrix(values.states, (layout.rows, H), dtype),
        matrix(values.h_n, (B, H), dtype),
    )


def forward(
    cell: Activation,
    weights: Weights,
    layout: Layout,
    values: Values,
    team: Team,
    kept: OptionalArray = None,
) -> None:
    """From x and h_0, writes h_n and the states, which may be x. `kept` gets the states too."""
    D, H, dtype = values.x.shape[1], len(weights.W_hh), weights.W_hh.dtype
    inputs = 0 if weights.W_xh is None else D
    part = team.share(layout.words * (D + H) * H, len(layout.lengths))
    scratch = reserve(
        _ForwardScratch,
        dtype,
        part.parts,
        W_xh=(inputs, H),
        W_hh=(H, H),
        h=(GROUP, H),
        z=(BLOCK, H),
        x=(BLOCK, inputs),
    )
    checked = _checked_values(values, layout, D, weights.W_hh)
    kept = matrix(kept, (layout.rows, H), dtype)
    _forward(part, cell, scratch, _checked_weights(weights, D), layout, checked, kept)


def backward(
    cell: Activation,
    weights: Weights,
    layout: Layout,
    values: Values,
    grads: Values,
    dweights: Weights,
    team: Team,
) -> None:
    """From the gradients of the states and h_n, writes those of x, h_0 and the weights.

    Padding in the gradient of x is left as it is.
    """
    D, H = values.x.shape[1], len(weights.W_hh)
    inputs = 0 if weights.W_xh is None else D
    part = team.share(2 * layout.words * (inputs + H) * H, len(layout.lengths))
    scratch = reserve(
        _BackwardScratch,
        weights.W_hh.dtype,
        part.parts,
        W_xh_T=(H if inputs and grads.x is not None else 0, inputs),
        W_hh_T=(H, H),
        dW_xh=(inputs, H),
        dW_hh=(H, H),
        db_h=(1, H),
        dh=(GROUP, H),
        h=(GROUP + BLOCK, H),
        dz=(BLOCK, H),
        x=(BLOCK, inputs),
    )
    checked = [_checked_values(group, layout, D, weights.W_hh) for group in (values, grads)]
    _backward(part, cell, scratch, _checked_weights(weights, D), layout, *checked)

    for shares, out in (scratch.dW_xh, dweights.W_xh), (scratch.dW_hh, dweights.W_hh):
        if out is not None:
            dense.total(shares, out.T if dweights.transposed else out, team)
    if dweights.b_h is not None:
        dense.total(scratch.db_h, dweights.b_h, team)
