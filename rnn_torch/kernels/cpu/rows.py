"""Sums of scaled rows: a word table's lookup, its gradient and its SGD step are each one."""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.dense import COST
from rnn_torch.kernels.cpu.jit import Array, inner, kernel, matrix
from rnn_torch.kernels.cpu.layout import Layout
from rnn_torch.kernels.cpu.scratch import borrow
from rnn_torch.kernels.cpu.simd import LINE, assign, elementwise, prefetch
from rnn_torch.kernels.cpu.threads import Part, parts_for, ran_in_parts
from rnn_torch.kernels.cpu.views import rows_of
from rnn_torch.kernels.interface import Team, Words

AHEAD = 24  # rows fetched early, since a large table lies outside the cache
ENTRY_BITS = 32  # an id and its entry's number are sorted as one integer, the id above
_ENTRY_MASK = (1 << ENTRY_BITS) - 1
_INT64 = np.dtype(np.int64)

_add_scaled = elementwise(lambda total, row, scale, by_column: total + row * (scale * by_column))


class Terms(NamedTuple):
    """target[to] += scales * source[of], with `to` ascending."""

    to: Array
    of: Array
    scales: Array


@inner
def _cut(number: int, parts: int, to: Array) -> int:
    """Where a part starts. One target row never falls in two parts."""
    term = len(to) * number // parts
    while 0 < term < len(to) and to[term] == to[term - 1]:
        term += 1
    return term


@kernel
def _add(
    part: Part, target: Array, source: Array, terms: Terms, by_column: Array, fresh: bool
) -> None:
    if ran_in_parts(part):
        return
    to, of, scales = terms
    first, last = _cut(part.number, part.parts, to), _cut(part.number + 1, part.parts, to)
    cleared = to[first] if first < len(to) else len(target)
    if part.number == 0:
        cleared = 0
    end = to[last] if last < len(to) else len(target)
    for i in range(first, last):
        if fresh and to[i] >= cleared:  # a few rows at a time, so that they are still in the cache
            upto = min(to[i] + AHEAD, end)
            assign(rows_of(target, cleared, upto - cleared), 0)
            cleared = upto
        ahead = min(i + AHEAD, last - 1)
        if fresh:
            prefetch(source, of[ahead])
        else:
            prefetch(target, to[ahead])
        _add_scaled(target[to[i]], target[to[i]], source[of[i]], scales[i], by_column)
    if fresh and end > cleared:
        assign(rows_of(target, cleared, end - cleared), 0)


def _add_rows(
    target: Array, source: Array, terms: Terms, team: Team, by_column: Array | float, fresh: bool
) -> None:
    """Adds the terms, times `by_column`. A fresh target starts from 0."""
    width = target.shape[1]
    source = matrix(source, (len(source), width), target.dtype)
    columns = np.empty(width, target.dtype)
    columns[:] = by_column
    numbers_read = len(terms.to) * max(width, LINE // target.itemsize)
    _add(parts_for(team, COST * numbers_read, len(terms.to)), target, source, terms, columns, fresh)


@kernel
def _list_entries(
    ids: Array, scales: Array, starts: Array, layout: Layout, table_rows: int, out: Terms
) -> int:
    """How many there are, or -1 if a text or an id is out of range."""
    count = 0
    for b in range(len(layout.lengths)):
        start, length = starts[b], layout.lengths[b]
        if start < 0 or start + length > len(ids):
            return -1
        for t in range(length):
            for k in range(ids.shape[1]):
                feature = ids[start + t, k]
                if feature < 0 or feature >= table_rows:
                    return -1
                scale = scales[start + t, k] if len(scales) else 1
                out.to[count] = layout.starts[b] + t * layout.step
                out.of[count] = feature
                out.scales[count] = scale
                count += scale != 0
    return count


def lookup(table: Array, words: Words, layout: Layout, team: Team) -> tuple[Array, Terms]:
    """x, with a row for each of the layout's, and its terms: padding and zero scales have none."""
    if len(words.starts) != len(layout.lengths) or layout.words > len(words.ids):
        raise ValueError("the lengths do not fit the tokens")
    ids = np.ascontiguousarray(words.ids, np.int64)
    scale = matrix(words.scale, ids.shape, table.dtype)
    room = layout.words * ids.shape[1] + 1
    to, of = borrow((2, room), _INT64)
    scales = borrow((room,), table.dtype)
    count = _list_entries(ids, scale, words.starts, layout, len(table), Terms(to, of, scales))
    if count < 0:
        raise ValueError(f"token ids must be from 0 to {len(table) - 1}")

    terms = Terms(to[:count], of[:count], scales[:count])
    x = borrow((layout.rows, table.shape[1]), table.dtype)
    _add_rows(x, table, terms, team, by_column=1, fresh=True)
    return x, terms


@kernel
def _by_id(keys: Array, terms: Terms, touched: Array, out: Terms) -> int:
    """The lookup's terms turned around, in the order of the keys. Returns how many ids differ."""
    count = 0
    for i in range(len(keys)):
        feature, entry = keys[i] >> ENTRY_BITS, keys[i] & _ENTRY_MASK
        count += i == 0 or feature != keys[i - 1] >> ENTRY_BITS
        touched[count - 1] = feature
        out.to[i] = count - 1
        out.of[i] = terms.to[entry]
        out.scales[i] = terms.scales[entry]
    return count


def lookup_backward(dx: Array, terms: Terms, team: Team) -> tuple[Array, Array]:
    """The touched rows of the table, ascending, and their gradients."""
    keys, touched, to, of = borrow((4, len(terms.of)), _INT64)
    np.left_shift(terms.of, ENTRY_BITS, out=keys)
    keys |= np.arange(len(keys))
    keys.sort()  # several times faster than argsort
    back = Terms(to, of, np.empty_like(terms.scales))
    count = _by_id(keys, terms, touched, back)
    values = borrow((count, dx.shape[1]), dx.dtype)
    _add_rows(values, dx, back, team, by_column=1, fresh=True)
    return touched[:count].copy(), values


def update(table: Array, touched: Array, values: Array, rate: Array | float, team: Team) -> None:
    """table[touched] -= rate * values, for ascending rows. Each column may have its own rate."""
    if len(touched) != len(values) or (len(touched) and touched[-1] >= len(table)):
        raise ValueError("the gradient does not fit the table")
    terms = Terms(touched, np.arange(len(touched)), np.ones(len(touched), table.dtype))
    _add_rows(table, values, terms, team, by_column=-rate, fresh=False)
