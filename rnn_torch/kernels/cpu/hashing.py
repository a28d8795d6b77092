"""Hash tables over features' keys. Each table's length is a power of two, and key 0 is none."""

from typing import Any

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, inner, kernel, small_kernel
from rnn_torch.kernels.cpu.simd import prefetch

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_AHEAD = 48  # keys whose places are fetched early, since a large table lies outside the cache
MAX_TALLY = 255  # a sketch's buckets are bytes
SPARSITY = 4  # slots a key, at least, in a table that is probed for every key of a text


@inner
def _home(size: int, key: Any) -> Any:
    return np.int64(np.uint64(key) * _SCATTER >> np.uint64(32)) & (size - 1)


@inner
def _fetch_ahead(table: Array, keys: Array, i: int) -> None:
    prefetch(table, _home(len(table), keys[min(i + _AHEAD, len(keys) - 1)]))


@small_kernel("keys")
def _number(slots: Array, keys: Array, count: int, numbers: Array, new: Array) -> int:
    grow, added = len(new) > 0, 0
    for i in range(len(keys)):
        _fetch_ahead(slots, keys, i)
        key = keys[i]
        slot, real = _home(len(slots), key), key != 0
        while real & (slots[slot, 0] != key) & (slots[slot, 0] != 0):  # & takes no branches
            slot = (slot + 1) & (len(slots) - 1)
        if grow & real & (slots[slot, 0] == 0):
            new[added] = i
            added += 1
            slots[slot, 0], slots[slot, 1] = key, count + added
        numbers[i] = slots[slot, 1] * real
    return added


def find(slots: Array, keys: Array) -> Array:
    """The keys' numbers in a table of (key, number) rows, and 0 for a key that is not there."""
    numbers = np.empty(len(keys), np.int32)
    _number(slots, keys, 0, numbers, keys[:0])
    return numbers


def table_of(keys: Array, size: int) -> Array:
    """A table in which these different keys are numbered from 1.

    It is NumPy's work, so that a model opens with nothing compiled. In the order of their homes,
    each key lies at its own or right after the key before it.
    """
    rank = np.arange(len(keys))
    packed = np.sort(_home(size, keys) << 32 | rank)  # several times faster than argsort
    homes, order = packed >> 32, packed & 0xFFFFFFFF
    places = rank + np.maximum.accumulate(homes - rank)
    slots = np.zeros((size, 2), np.int64)
    if overflow := np.count_nonzero(places >= size):  # which wraps around to the first free slots
        is_free = np.ones(size, bool)
        is_free[places[:-overflow]] = False
        places[-overflow:] = np.flatnonzero(is_free)[:overflow]
    slots[places, 0] = keys[order]
    slots[places, 1] = order + 1
    return slots


def insert(slots: Array, keys: Array, count: int) -> tuple[Array, Array]:
    """`find`, but new keys get numbers from count + 1. Also returns where those keys stood."""
    if count + len(keys) >= len(slots):
        raise ValueError("the hash table could fill up")
    numbers, new = np.empty(len(keys), np.int32), np.empty_like(keys)
    return numbers, new[: _number(slots, keys, count, numbers, new)]


@small_kernel("keys")
def _drop_repeats(keys: Array, sizes: Array, seen: Array) -> None:
    first = 0
    for count in sizes:
        size = 1  # of a small table for this text
        while size < SPARSITY * count:
            size *= 2
        for slot in range(size):
            seen[slot] = 0
        for i in range(first, first + count):
            key = keys[i]
            slot = _home(size, key)
            while (seen[slot] != 0) & (seen[slot] != key):
                slot = (slot + 1) & (size - 1)
            keys[i] = key * (seen[slot] == 0)
            seen[slot] = key
        first += count


def drop_repeats(keys: Array, lengths: Array) -> None:
    """Turn each key (N, K) that has already appeared in its text into 0."""
    sizes = lengths * keys.shape[1]
    seen = np.empty(2 * SPARSITY * int(sizes.max(initial=1)) + 1, np.int64)
    _drop_repeats(keys.reshape(-1), sizes, seen)


@kernel
def tally(sketch: Array, keys: Array) -> None:
    """Count keys in one-byte buckets. Keys share buckets, so a count is never too low."""
    for i in range(len(keys)):
        _fetch_ahead(sketch, keys, i)
        bucket = _home(len(sketch), keys[i])
        sketch[bucket] += (keys[i] != 0) & (sketch[bucket] < MAX_TALLY)


@kernel
def drop_rare(keys: Array, sketch: Array, least: int) -> None:
    for i in range(len(keys)):
        _fetch_ahead(sketch, keys, i)
        keys[i] *= sketch[_home(len(sketch), keys[i])] >= least
