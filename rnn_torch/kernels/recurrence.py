"""The Elman recurrence on the CPU, forward and backward.

Each thread takes its own sequences through the whole time loop, so no step waits on a barrier.
It works on blocks: a few steps of the sequences that are still running, copied side by side into
scratch memory. Only the product with W_hh goes step by step; the others take a block at once.

x, states and their gradients are matrices with a row a step, placed by a `Layout`. An argument
that is not there (W_xh for inputs that are already projected, say) is an array with no rows.
"""

from rnn_torch.kernels import activations
from rnn_torch.kernels.jit import inner, kernel
from rnn_torch.kernels.layout import Layout
from rnn_torch.kernels.scratch import carve, clear_margin, loaded, reserve, total_parts
from rnn_torch.kernels.simd import add, assign
from rnn_torch.kernels.threads import Team, in_parts
from rnn_torch.kernels.tiles import Array, check_shapes, part, product, rows_of

GROUP = 48  # sequences that go through time together
BLOCK = 96  # rows in a block


@inner
def _share(index: int, parts: int, lengths: Array, order: Array) -> tuple[int, int]:
    """This part's run of `order`. The runs hold about as many words each."""
    total = 0
    for length in lengths:
        total += length + 1
    first = last = before = 0
    for b in order:
        owner = (2 * before + lengths[b] + 1) * parts // (2 * total)
        first += owner < index
        last += owner <= index
        before += lengths[b] + 1
    return first, last


@inner
def _gather(block: Array, source: Array, starts: Array, step: int, texts: Array, t: int) -> None:
    """Fill the block with steps t, t + 1, … of the texts."""
    for top in range(0, len(block), len(texts)):
        for i, b in enumerate(texts):
            assign(part(block, top + i, 1, 0, source.shape[1]), source[starts[b] + t * step])
        t += 1


@inner
def _scatter(block: Array, target: Array, starts: Array, step: int, texts: Array, t: int) -> None:
    for top in range(0, len(block), len(texts)):
        for i, b in enumerate(texts):
            assign(target[starts[b] + t * step], block[top + i])
        t += 1


@inner
def _forward_part(
    index: int, parts: int, scratch: Array,
    x: Array, W_xh: Array, W_hh: Array, b_h: Array, h_0: Array, relu: bool,
    starts: Array, step: int, lengths: Array, order: Array,
    states: Array, kept: Array, h_n: Array,
) -> None:  # fmt: skip
    D, H = x.shape[1], len(W_hh)
    W_xh, memory = loaded(scratch[index], W_xh)
    W_hh, memory = loaded(memory, W_hh)
    b_h, memory = loaded(memory, b_h)
    h, memory = carve(memory, GROUP, H)
    zs, memory = carve(memory, BLOCK, H)
    xs, memory = carve(memory, BLOCK, D)
    clear_margin(zs, H)

    first, last = _share(index, parts, lengths, order)
    for start in range(first, last, GROUP):
        group = order[start : min(start + GROUP, last)]
        for i, b in enumerate(group):
            if len(h_0):
                assign(h[i, :H], h_0[b])
            else:
                assign(h[i], 0)
        t = 0
        for n in range(len(group), 0, -1):  # the n longest run until the n-th ends
            texts, end = group[:n], lengths[group[n - 1]]
            while t < end:
                steps = min(BLOCK // n, end - t)
                block = rows_of(zs, 0, steps * n)
                if len(W_xh):
                    inputs = part(xs, 0, steps * n, 0, D)
                    _gather(inputs, x, starts, step, texts, t)
                    product(block, inputs, W_xh, False)
                else:
                    _gather(block, x, starts, step, texts, t)
                if len(b_h):
                    add(block, block, b_h[0])
                before = rows_of(h, 0, n)
                for s in range(steps):  # h[t] = f(x[t] W_xh + b_h + h[t-1] W_hh)
                    z = rows_of(block, s * n, n)
                    product(z, part(before, 0, n, 0, H), W_hh, True)
                    if relu:
                        activations.relu(z, z)
                    else:
                        activations.tanh(z, z)
                    before = z
                assign(rows_of(h, 0, n), before)
                if len(states):
                    _scatter(block, states, starts, step, texts, t)
                if len(kept):
                    _scatter(block, kept, starts, step, texts, t)
                t += steps
            assign(h_n[group[n - 1]], h[n - 1])


@inner
def _backward_part(
    index: int, parts: int, scratch: Array,
    x: Array, W_xh: Array, W_hh: Array, h_0: Array, relu: bool,
    starts: Array, step: int, lengths: Array, order: Array,
    states: Array, dstates: Array, dh_n: Array, dx: Array, dh_0: Array,
) -> None:  # fmt: skip
    D, H = len(W_xh), len(W_hh)
    sums, memory = carve(scratch[index], D + H + 1, H)  # dW_xh, dW_hh and db_h
    W_hh_T, memory = loaded(memory, W_hh.T)
    W_xh_T, memory = loaded(memory, rows_of(W_xh, 0, D if len(dx) else 0).T)
    dh, memory = carve(memory, GROUP, H)
    hs, memory = carve(memory, GROUP + BLOCK, H)
    dzs, memory = carve(memory, BLOCK, H)
    xs, memory = carve(memory, BLOCK, D)
    assign(sums, 0)
    for matrix in (dh, hs, dzs):
        clear_margin(matrix, H)

    first, last = _share(index, parts, lengths, order)
    for start in range(first, last, GROUP):
        group = order[start : min(start + GROUP, last)]
        t = lengths[group[0]]
        for n in range(1, len(group) + 1):  # going back, the n-th longest joins at its last step
            texts, end = group[:n], lengths[group[n]] if n < len(group) else 0
            if len(dh_n):
                assign(dh[n - 1, :H], dh_n[group[n - 1]])
            else:
                assign(dh[n - 1], 0)
            carried = rows_of(dh, 0, n)
            while t > end:
                steps = min(BLOCK // n, t - end)
                t -= steps
                block, before = rows_of(dzs, 0, steps * n), part(hs, 0, steps * n, 0, H)
                _gather(rows_of(hs, n, steps * n), states, starts, step, texts, t)
                if t > 0:
                    _gather(rows_of(hs, 0, n), states, starts, step, texts, t - 1)
                elif len(h_0):
                    for i, b in enumerate(texts):
                        assign(hs[i, :H], h_0[b])
                else:
                    assign(rows_of(hs, 0, n), 0)
                if len(dstates):
                    _gather(block, dstates, starts, step, texts, t)

                for s in range(steps - 1, -1, -1):
                    dz, h = rows_of(block, s * n, n), rows_of(hs, (s + 1) * n, n)
                    if len(dstates):
                        add(carried, carried, dz)
                    if relu:
                        activations.through_relu(dz, carried, h)
                    else:
                        activations.through_tanh(dz, carried, h)  # dz = dh[t] * (1 - h[t]²)
                    product(carried, part(dz, 0, n, 0, H), W_hh_T, False)  # dh[t-1] = dz W_hhᵀ

                product(rows_of(sums, D, H), before.T, block, True)  # dW_hh += h[t-1]ᵀ dz
                for dz in block:
                    add(sums[D + H], sums[D + H], dz)  # db_h += dz
                if D:
                    inputs = part(xs, 0, steps * n, 0, D)
                    _gather(inputs, x, starts, step, texts, t)
                    product(rows_of(sums, 0, D), inputs.T, block, True)  # dW_xh += x[t]ᵀ dz
                if len(dx):
                    if D:  # dx[t] = dz W_xhᵀ
                        product(xs, part(block, 0, steps * n, 0, H), W_xh_T, False)
                    _scatter(rows_of(xs, 0, steps * n) if D else block, dx, starts, step, texts, t)
        if len(dh_0):
            for i, b in enumerate(group):
                assign(dh_0[b], dh[i])


_forward_parts, _backward_parts = in_parts(_forward_part), in_parts(_backward_part)


@kernel
def _forward(
    scratch: Array, launcher: int,
    x: Array, W_xh: Array, W_hh: Array, b_h: Array, h_0: Array, relu: bool,
    starts: Array, step: int, lengths: Array, order: Array,
    states: Array, kept: Array, h_n: Array,
) -> None:  # fmt: skip
    _forward_parts(
        launcher, len(scratch), scratch, x, W_xh, W_hh, b_h, h_0, relu,
        starts, step, lengths, order, states, kept, h_n,
    )  # fmt: skip


@kernel
def _backward(
    scratch: Array, launcher: int,
    x: Array, W_xh: Array, W_hh: Array, h_0: Array, relu: bool,
    starts: Array, step: int, lengths: Array, order: Array,
    states: Array, dstates: Array, dh_n: Array,
    dx: Array, dW_xh: Array, dW_hh: Array, db_h: Array, dh_0: Array,
) -> None:  # fmt: skip
    _backward_parts(
        launcher, len(scratch), scratch, x, W_xh, W_hh, h_0, relu,
        starts, step, lengths, order, states, dstates, dh_n, dx, dh_0,
    )  # fmt: skip
    total_parts(launcher, len(scratch), scratch, dW_xh, dW_hh, db_h)


def forward(
    x: Array, W_xh: Array, W_hh: Array, b_h: Array, h_0: Array, relu: bool,
    layout: Layout, states: Array, kept: Array, h_n: Array, team: Team,
) -> None:  # fmt: skip
    """Write every state, to `states` and to `kept`, and each sequence's last. Either may be x."""
    D, H = x.shape[1], len(W_hh)
    check_shapes((W_xh, (D, H)), (W_hh, (H, H)), (b_h, (1, H)), (h_0, h_n.shape))
    if not len(W_xh):
        check_shapes((x, (len(x), H)))
    parts = team.parts(layout.words * (D + H) * H, len(h_n))
    scratch = reserve(x.dtype, parts, (len(W_xh) + H + 1 + GROUP + BLOCK, H), (BLOCK, D))
    _forward(scratch, team.launcher, x, W_xh, W_hh, b_h, h_0, relu, *layout[:4], states, kept, h_n)


def backward(
    x: Array, W_xh: Array, W_hh: Array, h_0: Array, relu: bool, layout: Layout,
    states: Array, dstates: Array, dh_n: Array, gradients: list[Array], team: Team,
) -> None:  # fmt: skip
    """Write the `gradients` of x, W_xh, W_hh, b_h and h_0. Padding in dx is left as it is."""
    D, H = len(W_xh), len(W_hh)
    parts = team.parts(2 * layout.words * (D + H) * H, len(layout.lengths))
    scratch = reserve(x.dtype, parts, (D + 2 * (H + GROUP + BLOCK) + 1, H), (H + BLOCK, D))
    _backward(
        scratch, team.launcher, x, W_xh, W_hh, h_0, relu, *layout[:4],
        states, dstates, dh_n, *gradients,
    )  # fmt: skip
