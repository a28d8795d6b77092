"""The time loop of every cell on a GPU, forwards and backwards, over inputs that are projected.

A program takes TEXTS texts and UNITS units through all their steps. With one text it has all the
units, and narrow.py multiplies by W_hh; with more it is one of a team, and wide.py does.
Tensors over time are (T * B, …), and no row of padding is read or written. A tensor that is None
stands for zeros, or is not wanted.
"""

import triton
import triton.language as tl

from rnn_torch.kernels.gpu import cells, narrow, tiles, wide

COUNTER_ROOM = tl.constexpr(32)  # so that each team's has a cache line of its own
# One compiled loop serves all sizes. If W_hh were known to be aligned, a thread would take four of
# its columns at once, and not one.
_loop = triton.jit(
    do_not_specialize=["T", "B", "first_team", "reverse"],
    do_not_specialize_on_alignment=["W_hh", "lengths"],
)


@triton.jit
def _texts(
    lengths: tl.tensor, T: tl.int32, B: tl.int32, team: tl.tensor, reverse: tl.int32,
    TEXTS: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """Each text's number, its length and its first row (TEXTS, 1), and the rows to the next."""
    text = team * TEXTS + tl.arange(0, TEXTS)[:, None]
    if lengths is None:
        length = tl.where(text < B, T, 0)
    else:
        length = tl.minimum(tl.load(lengths + text, text < B, other=0), T).to(tl.int32)
    first = tl.where(reverse != 0, length - 1, 0).to(tl.int64) * B + text
    return text, length, first, tl.where(reverse != 0, -B, B).to(tl.int64)


@_loop
def forward(
    z: tl.tensor, b_xh: tl.tensor, b_hh: tl.tensor, h_0: tl.tensor, c_0: tl.tensor,
    states: tl.tensor, h_n: tl.tensor, c_n: tl.tensor,
    notes: tl.tensor, W_hh: tl.tensor, lengths: tl.tensor, mail: tl.tensor, counters: tl.tensor,
    T: tl.int32, B: tl.int32, first_team: tl.int32, reverse: tl.int32,
    MODE: tl.constexpr, GATES: tl.constexpr, SLOTS: tl.constexpr, NOTES: tl.constexpr,
    H: tl.constexpr, WIDTH: tl.constexpr, TEXTS: tl.constexpr, UNITS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    if TEXTS == 1:
        team = tl.program_id(0).to(tl.int64)
        unit = tl.arange(0, UNITS)[None, :]
        W = narrow.matrix(W_hh, H, GATES * H, H, GATES, SLOTS, WIDTH)
    else:
        team = (first_team + tl.program_id(1)).to(tl.int64)
        unit = tl.program_id(0) * UNITS + tl.arange(0, UNITS)[None, :]
        W = wide.matrix(W_hh, H, GATES, SLOTS, WIDTH, UNITS, PRECISION, True)
        mailbox = mail + tl.program_id(1) * 2 * TEXTS * WIDTH
        counter = counters + team * COUNTER_ROOM
    text, length, row, to_next = _texts(lengths, T, B, team, reverse, TEXTS)
    real = (text < B) & (unit < H)
    bias_x = tiles.load(b_xh, 0, unit, real, H, GATES)
    bias_h = tiles.load(b_hh, 0, unit, real, H, GATES)
    h = tiles.load(h_0, text, unit, real, H, 1)[0]
    c = tiles.load(c_0, text, unit, real, H, 1)[0]

    upcoming = tiles.load(z, row, unit, real & (length > 0), H, GATES)
    for step in range(tl.max(length)):
        if TEXTS > 1:
            wide.post_state(mailbox, counter, step, unit, h, WIDTH, PRECISION)
        from_x = tiles.added(upcoming, bias_x)
        # The next input is on its way during this step.
        upcoming = tiles.load(z, row + to_next, unit, real & (step + 1 < length), H, GATES)
        if TEXTS == 1:
            product = narrow.forwards(h, W)
        else:
            product = wide.forwards(mailbox, counter, step, W, H, TEXTS, PRECISION)
        from_h = tiles.added(tiles.separated(product, GATES), bias_h)
        next_h, next_c, noted = cells.step(MODE, from_x, from_h, h, c)

        running = real & (step < length)
        tiles.store(states, row, unit, running, H, (next_h,))
        tiles.store(notes, row, unit, running, H, noted)
        h = tl.where(running, next_h, h)
        c = tl.where(running, next_c, c)
        row += to_next
    tiles.store(h_n, text, unit, real, H, (h,))
    tiles.store(c_n, text, unit, real, H, (c,))


@_loop
def backward(
    dstates: tl.tensor, dh_n: tl.tensor, dc_n: tl.tensor,
    dfrom_x: tl.tensor, dfrom_h: tl.tensor, dh_0: tl.tensor, dc_0: tl.tensor,
    notes: tl.tensor, W_hh: tl.tensor, lengths: tl.tensor, mail: tl.tensor, counters: tl.tensor,
    T: tl.int32, B: tl.int32, first_team: tl.int32, reverse: tl.int32,
    MODE: tl.constexpr, GATES: tl.constexpr, SLOTS: tl.constexpr, NOTES: tl.constexpr,
    H: tl.constexpr, WIDTH: tl.constexpr, TEXTS: tl.constexpr, UNITS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    TEAM: tl.constexpr = (H + UNITS - 1) // UNITS
    if TEXTS == 1:
        team = tl.program_id(0).to(tl.int64)
        unit = tl.arange(0, UNITS)[None, :]
        W = narrow.matrix(W_hh, H * H, H, H, GATES, SLOTS, WIDTH)
    else:
        team = (first_team + tl.program_id(1)).to(tl.int64)
        unit = tl.program_id(0) * UNITS + tl.arange(0, UNITS)[None, :]
        W = wide.matrix(W_hh, H, GATES, SLOTS, WIDTH, UNITS, PRECISION, False)
        mailbox = mail + tl.program_id(1) * TEAM * 2 * TEXTS * WIDTH
        counter = counters + team * COUNTER_ROOM
    # Each text goes the other way, from the last step that it took.
    text, length, row, to_next = _texts(lengths, T, B, team, 1 - reverse, TEXTS)
    real = (text < B) & (unit < H)
    dh = tiles.load(dh_n, text, unit, real, H, 1)[0]
    dc = tiles.load(dc_n, text, unit, real, H, 1)[0]

    noted = tiles.load(notes, row, unit, real & (length > 0), H, NOTES)
    upstream = tiles.load(dstates, row, unit, real & (length > 0), H, 1)[0]
    for step in range(tl.max(length)):
        running, goes_on = real & (step < length), real & (step + 1 < length)
        of_x, of_h, direct, earlier_dc = cells.step_back(MODE, noted, dh + upstream, dc)
        if TEXTS > 1:
            wide.post_gradient(mailbox, counter, step, tiles.interleaved(of_h), W, PRECISION)
        tiles.store(dfrom_x, row, unit, running, H, of_x)
        tiles.store(dfrom_h, row, unit, running, H, of_h)
        row += to_next
        noted = tiles.load(notes, row, unit, goes_on, H, NOTES)
        upstream = tiles.load(dstates, row, unit, goes_on, H, 1)[0]
        if TEXTS == 1:
            product = narrow.backwards(tiles.interleaved(of_h), W)
        else:
            product = wide.backwards(mailbox, counter, step, unit, TEXTS, WIDTH, TEAM)
        dh = tl.where(running, direct + product, dh)
        dc = tl.where(running, earlier_dc, dc)
    tiles.store(dh_0, text, unit, real, H, (dh,))
    tiles.store(dc_0, text, unit, real, H, (dc,))
