"""Whole matrices: a product, and the sum of the parts' shares of a gradient.

NumPy's product would wake a second pool of threads, and rounds a row differently in each batch.
"""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.jit import Array, kernel_calling, matrix
from rnn_torch.kernels.scratch import reserve
from rnn_torch.kernels.simd import add, assign
from rnn_torch.kernels.threads import Part, Team, ran_in_parts
from rnn_torch.kernels.tiles import copy, load, product
from rnn_torch.kernels.views import block_of, own, rows_of, turned

BLOCK = 96  # rows at a time
STRIP = 16  # columns that one part adds up together: a cache line of float32
COST = 8  # a number read from memory takes about as long as this many multiply-adds


class Factor(NamedTuple):
    stored: Array
    transposed: bool


class ProductScratch(NamedTuple):
    b: Array
    c: Array


def _factor(array: Array) -> Factor:
    return Factor(array, False) if array.flags.c_contiguous else Factor(array.T, True)


@kernel_calling(product, copy)
def _matmul(part: Part, scratch: ProductScratch, left: Factor, right: Factor, c: Array) -> None:
    if ran_in_parts(part):
        return
    a = turned(left.stored, left.transposed)
    b, block = own(scratch.b, part.number, c.shape[1]), own(scratch.c, part.number, c.shape[1])
    load(b, turned(right.stored, right.transposed))
    end = len(c) * (part.number + 1) // part.parts
    for top in range(len(c) * part.number // part.parts, end, BLOCK):
        n = min(BLOCK, end - top)
        product(rows_of(block, 0, n), rows_of(a, top, n), b, False)
        assign(rows_of(c, top, n), block)


def matmul(a: Array, b: Array, team: Team) -> Array:
    """a @ b. Either may be a transposed view."""
    (rows, depth), columns = a.shape, b.shape[1]
    b = matrix(b, (depth, columns), a.dtype)
    c = np.zeros((rows, columns), a.dtype)
    if depth:
        part = team.share(rows * b.size, rows // STRIP)
        scratch = reserve(ProductScratch, a.dtype, part.parts, b=b.shape, c=(BLOCK, columns))
        _matmul(part, scratch, _factor(a), _factor(b), c)
    return c


@kernel_calling(copy)
def _total(part: Part, shares: Array, result: Factor) -> None:
    if ran_in_parts(part):
        return
    out = turned(result.stored, result.transposed)
    rows, columns = out.shape
    strips = (columns + STRIP - 1) // STRIP
    left = strips * part.number // part.parts * STRIP
    width = min(strips * (part.number + 1) // part.parts * STRIP, columns) - left
    total = block_of(own(shares, 0, columns), 0, rows, left, width)
    for other in range(1, len(shares)):  # always in this order, so that a run repeats bit for bit
        add(total, total, block_of(own(shares, other, columns), 0, rows, left, width))
    copy(block_of(out, 0, rows, left, width), total)


def total(shares: Array, out: Array, team: Team) -> None:
    """out = the sum of the parts' scratch matrices. It may be a transposed view."""
    rows, columns = out.shape
    if rows != shares.shape[1] or columns > shares.shape[2]:
        raise ValueError(f"a gradient of shape {out.shape} does not fit")
    _total(team.share(COST * shares.size, columns // STRIP), shares, _factor(out))
