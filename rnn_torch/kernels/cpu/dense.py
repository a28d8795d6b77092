"""Whole matrices: a product, and the sum of the parts' shares of a gradient.

NumPy's product would wake a second pool of threads, and rounds a row differently in each batch.
"""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, inner, kernel_calling, matrix
from rnn_torch.kernels.cpu.scratch import reserve
from rnn_torch.kernels.cpu.simd import add, assign
from rnn_torch.kernels.cpu.threads import Part, parts_for, ran_in_parts
from rnn_torch.kernels.cpu.tiles import copy, load, product
from rnn_torch.kernels.cpu.views import block_of, in_whole_vectors, own, rows_of, turned
from rnn_torch.kernels.interface import Team

BLOCK = 96  # rows at a time
STRIP = 16  # rows that stay in one part: a cache line of float32, once transposed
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
        part = parts_for(team, rows * b.size, rows // STRIP)
        scratch = reserve(ProductScratch, (b.shape, (BLOCK, columns)), a.dtype, part.parts)
        _matmul(part, scratch, _factor(a), _factor(b), c)
    return c


@inner
def add_up(part: Part, shares: Array, out: Array, groups: int) -> None:
    """This part's rows of out = the sum of the shares, whose columns come in groups."""
    strips, columns = (len(out) + STRIP - 1) // STRIP, out.shape[1] // groups
    top = min(strips * part.number // part.parts * STRIP, len(out))
    height = min(strips * (part.number + 1) // part.parts * STRIP, len(out)) - top
    width = in_whole_vectors(columns, out.itemsize)
    total = rows_of(own(shares, 0, groups * width), top, height)
    for other in range(1, len(shares)):  # always in this order, so that a run repeats bit for bit
        add(total, total, rows_of(own(shares, other, groups * width), top, height))
    for group in range(groups):
        target = block_of(out, top, height, group * columns, columns)
        copy(target, block_of(total, 0, height, group * width, columns))


@kernel_calling(copy)
def _total(part: Part, shares: Array, result: Factor) -> None:
    if not ran_in_parts(part):
        add_up(part, shares, turned(result.stored, result.transposed), 1)


def total(shares: Array, out: Array, team: Team) -> None:
    """out = the sum of the parts' scratch matrices. It may be a transposed view."""
    rows, columns = out.shape
    if rows != shares.shape[1] or columns > shares.shape[2]:
        raise ValueError(f"a gradient of shape {out.shape} does not fit")
    _total(parts_for(team, COST * shares.size, rows // STRIP), shares, _factor(out))
