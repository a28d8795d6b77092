"""Sums of scaled rows: a word table's lookup, its gradient and its SGD step are each one."""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.jit import inner, kernel
from rnn_torch.kernels.layout import Layout
from rnn_torch.kernels.scratch import aligned
from rnn_torch.kernels.simd import assign, elementwise, prefetch
from rnn_torch.kernels.threads import Team, in_parts
from rnn_torch.kernels.tiles import Array

AHEAD = 24  # rows fetched early, since a large table lies outside the cache
COST = 8  # a number read from memory takes about as long as this many multiply-adds

_add_scaled = elementwise(lambda total, row, scale, by_column: total + row * (scale * by_column))


class Entries(NamedTuple):
    """A batch's features, padding and zero scales left out: x[place] += scale * table[id]."""

    places: Array
    ids: Array
    scales: Array


@inner
def _cut(index: int, parts: int, to: Array) -> int:
    """Where a part starts. One target row never falls in two parts."""
    e = len(to) * index // parts
    while 0 < e < len(to) and to[e] == to[e - 1]:
        e += 1
    return e


@inner
def _add_part(
    index: int, parts: int, target: Array, to: Array, source: Array, of: Array, scales: Array,
    by_column: Array, fresh: bool,
) -> None:  # fmt: skip
    first, last = _cut(index, parts, to), _cut(index + 1, parts, to)
    cleared = 0 if index == 0 else to[first] if first < len(to) else len(target)
    end = to[last] if last < len(to) else len(target)
    for e in range(first, last):
        if fresh and to[e] >= cleared:  # a few rows at a time, so that they are still in the cache
            assign(target[cleared : min(to[e] + AHEAD, end)], 0)
            cleared = min(to[e] + AHEAD, end)
        ahead = min(e + AHEAD, last - 1)
        if fresh:
            prefetch(source, of[ahead])
        else:
            prefetch(target, to[ahead])
        _add_scaled(target[to[e]], target[to[e]], source[of[e]], scales[e], by_column)
    if fresh:
        assign(target[cleared:end], 0)


_add_parts = in_parts(_add_part)


@kernel
def _add(
    target: Array, to: Array, source: Array, of: Array, scales: Array, by_column: Array,
    fresh: bool, launcher: int, parts: int,
) -> None:  # fmt: skip
    _add_parts(launcher, parts, target, to, source, of, scales, by_column, fresh)


def _add_rows(
    target: Array, to: Array, source: Array, of: Array, scales: Array, team: Team,
    by_column: Array | float = 1, fresh: bool = True,
) -> None:  # fmt: skip
    """target[to] += scales * source[of] * by_column, for ascending `to`. Fresh starts from 0."""
    parts = team.parts(COST * len(to) * max(target.shape[1], 16), len(to))
    columns = np.full(target.shape[1], by_column, target.dtype)
    _add(target, to, source, of, scales, columns, fresh, team.launcher, parts)


@kernel
def _entries(
    scale: Array, tokens: Array, firsts: Array, starts: Array, step: int, lengths: Array
) -> tuple[Array, Array, Array]:
    room = lengths.sum() * tokens.shape[1] + 1
    places, ids = np.empty(room, np.int64), np.empty(room, np.int64)
    scales, count = np.empty(room, scale.dtype), 0
    for b in range(len(lengths)):
        for t in range(lengths[b]):
            for k in range(tokens.shape[1]):
                value = scale[firsts[b] + t, k] if len(scale) else 1
                places[count], ids[count] = starts[b] + t * step, tokens[firsts[b] + t, k]
                scales[count] = value
                count += value != 0
    return places[:count], ids[:count], scales[:count]


def entries(tokens: Array, scale: Array, firsts: Array, layout: Layout) -> Entries:
    """Text b starts at row firsts[b] of tokens (·, K) and of scale, which may have no rows."""
    return Entries(*_entries(scale, tokens.astype(np.int64, copy=False), firsts, *layout[:3]))


def lookup(table: Array, features: Entries, x: Array, team: Team) -> None:
    _add_rows(x, features.places, table, features.ids, features.scales, team)


@kernel
def _grouped(scales: Array, places: Array, keys: Array) -> tuple[Array, Array, Array, Array]:
    n, count = len(keys), 0
    rows, slots, sources = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    ordered = np.empty(n, scales.dtype)
    for e in range(n):
        count += e == 0 or keys[e] >> 32 != keys[e - 1] >> 32
        entry = keys[e] & 0xFFFFFFFF
        rows[count - 1], slots[e] = keys[e] >> 32, count - 1
        sources[e], ordered[e] = places[entry], scales[entry]
    return rows[:count], slots, sources, ordered


def lookup_backward(dx: Array, features: Entries, team: Team) -> tuple[Array, Array]:
    """The touched rows of the table, ascending, and their gradients."""
    keys = features.ids << 32 | np.arange(len(features.ids))
    keys.sort()  # several times faster than argsort
    rows, slots, sources, scales = _grouped(features.scales, features.places, keys)
    values = aligned((len(rows), dx.shape[1]), dx.dtype)
    _add_rows(values, slots, dx, sources, scales, team)
    return rows, values


def update(table: Array, rows: Array, values: Array, rate: Array | float, team: Team) -> None:
    """table[rows] -= rate * values, for ascending rows. Each column may have its own rate."""
    ones = np.ones(len(rows), table.dtype)
    _add_rows(table, rows, values, np.arange(len(rows)), ones, team, -rate, fresh=False)
