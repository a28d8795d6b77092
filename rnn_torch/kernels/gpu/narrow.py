"""A step's product with W_hh, where one program has one text and all of W_hh in its registers.

These are multiplications and sums, and no `tl.dot`, so float32 is never rounded to TF32.
"""

import triton
import triton.language as tl


@triton.jit
def matrix(
    W_hh: tl.tensor, TO_GATE: tl.constexpr, TO_INPUT: tl.constexpr,
    H: tl.constexpr, GATES: tl.constexpr, SLOTS: tl.constexpr, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """(outputs, slots, inputs), from memory in which the outputs lie side by side.

    Triton gives neighbours to different threads. So a thread holds the inputs of its output, and
    adds them up alone.
    """
    output = tl.arange(0, WIDTH)[:, None, None]
    gate = tl.arange(0, SLOTS)[None, :, None]
    input = tl.arange(0, WIDTH)[None, None, :]
    real = (output < H) & (gate < GATES) & (input < H)
    return tl.load(W_hh + output + gate * TO_GATE + input * TO_INPUT, real, other=0)


@triton.jit
def _over_inputs(terms: tl.tensor) -> tl.tensor:
    """Four sums at a time, since each addition of a single one would wait for the last."""
    fours = tl.reshape(terms, (terms.shape[0], terms.shape[1], terms.shape[2] // 4, 4))
    return tl.sum(tl.sum(fours, axis=2), axis=2)


@triton.jit
def forwards(h: tl.tensor, W: tl.tensor) -> tl.tensor:
    """h W_hh (1, units * slots), from h (1, units)."""
    return tl.reshape(_over_inputs(W * h[:, None, :]), (1, W.shape[0] * W.shape[1]))


@triton.jit
def backwards(dz: tl.tensor, W: tl.tensor) -> tl.tensor:
    """dz W_hhᵀ (1, units), from dz (1, units * slots). (11)"""
    by_slot = tl.trans(tl.reshape(dz, (W.shape[2], W.shape[1])))
    return tl.sum(_over_inputs(W * by_slot[None, :, :]), axis=1)[None, :]
