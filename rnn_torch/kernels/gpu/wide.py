"""A step's product with W_hh, where a team of programs shares the units of some texts.

Each program keeps its own units' part of W_hh. At every step it posts to the team's mailbox, and
waits at a counter until all have. The mailbox has two halves, used in turn: a program can be one
step ahead of another, but never two. Sums come in a fixed order, so results repeat bit for bit.
"""

import triton
import triton.language as tl


@triton.jit
def _operand(values: tl.tensor, PRECISION: tl.constexpr) -> tl.tensor:
    """Left to itself, a TF32 product cuts bits off, which would shrink the state at every step."""
    if PRECISION == "tf32":
        rounding: tl.constexpr = "cvt.rna.tf32.f32 $0, $1;"
        values = tl.inline_asm_elementwise(rounding, "=r,r", [values], tl.float32, True, 1)
    return values


@triton.jit
def matrix(
    W_hh: tl.tensor, H: tl.constexpr, GATES: tl.constexpr, SLOTS: tl.constexpr, WIDTH: tl.constexpr,
    UNITS: tl.constexpr, PRECISION: tl.constexpr, FORWARDS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """The rows of this program's gates: (WIDTH, UNITS * SLOTS) forwards, and else transposed."""
    slot = tl.expand_dims(tl.arange(0, UNITS * SLOTS), 0 if FORWARDS else 1)
    column = tl.expand_dims(tl.arange(0, WIDTH), 1 if FORWARDS else 0)
    unit, gate = tl.program_id(0) * UNITS + slot // SLOTS, slot % SLOTS
    real = (unit < H) & (gate < GATES) & (column < H)
    W = tl.load(W_hh + (gate * H + unit) * H + column, real, other=0)
    return _operand(W, PRECISION)


@triton.jit
def _announce(counter: tl.tensor) -> None:
    tl.debug_barrier()  # all of this program's threads have posted
    tl.atomic_add(counter, 1, sem="release")


@triton.jit
def _wait(counter: tl.tensor, step: tl.int32) -> None:
    while tl.atomic_add(counter, 0, sem="acquire") < (step + 1) * tl.num_programs(0):
        pass


@triton.jit
def _letter(
    mailbox: tl.tensor, step: tl.int32, sender: tl.int32, TEXTS: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    """Where each text's row begins. A team's mailbox is (senders, 2, TEXTS, WIDTH)."""
    return mailbox + ((sender * 2 + step % 2) * TEXTS + tl.arange(0, TEXTS)[:, None]) * WIDTH


@triton.jit
def post_state(
    mailbox: tl.tensor, counter: tl.tensor, step: tl.int32, unit: tl.tensor, h: tl.tensor,
    WIDTH: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    """All write into one letter, each its own units."""
    tl.store(_letter(mailbox, step, 0, h.shape[0], WIDTH) + unit, _operand(h, PRECISION))
    _announce(counter)


@triton.jit
def forwards(
    mailbox: tl.tensor, counter: tl.tensor, step: tl.int32, W: tl.tensor,
    H: tl.constexpr, TEXTS: tl.constexpr, PRECISION: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """This program's part of h W_hh: (TEXTS, units * slots)."""
    _wait(counter, step)
    column = tl.arange(0, W.shape[0])[None, :]
    letter = _letter(mailbox, step, 0, TEXTS, W.shape[0])
    h = tl.load(letter + column, column < H, other=0, cache_modifier=".cg")  # past the L1 cache
    return tl.dot(h, W, input_precision=PRECISION)


@triton.jit
def post_gradient(
    mailbox: tl.tensor, counter: tl.tensor, step: tl.int32, dz: tl.tensor, W: tl.tensor,
    PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    """What this program's gates add to every unit's dh. (11)"""
    share = tl.dot(_operand(dz, PRECISION), W, input_precision=PRECISION)
    letter = _letter(mailbox, step, tl.program_id(0), dz.shape[0], W.shape[1])
    tl.store(letter + tl.arange(0, W.shape[1])[None, :], share)
    _announce(counter)


@triton.jit
def backwards(
    mailbox: tl.tensor, counter: tl.tensor, step: tl.int32, unit: tl.tensor,
    TEXTS: tl.constexpr, WIDTH: tl.constexpr, TEAM: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """This program's units of dz W_hhᵀ: the sum of the team's shares."""
    _wait(counter, step)
    total = tl.zeros((TEXTS, unit.shape[1]), tl.float32)
    for sender in tl.static_range(TEAM):
        total += tl.load(_letter(mailbox, step, sender, TEXTS, WIDTH) + unit, cache_modifier=".cg")
    return total
