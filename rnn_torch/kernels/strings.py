"""Splitting, hashing and numbering of text, over arrays of code points.

"Spaced" text has a space before and after each token, and a newline after each text:
" not good \\n fine \\n". A feature is a stretch of it, and its key is that stretch's 64-bit hash.
"""

from typing import Any

import numpy as np

from rnn_torch.kernels.jit import inner, kernel
from rnn_torch.kernels.simd import prefetch
from rnn_torch.kernels.tiles import Array

SPACE, NEWLINE = ord(" "), ord("\n")
GAP = ord("▁")  # the token for a space between syllables

# The kinds of character, as the splitter sees them.
UNSEEN, BLANK, LETTER, MARK, SYMBOL, SYLLABLE, JOINER, END = range(8)

_BASE = 0x2545F4914F6CDD1D
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 48


@kernel
def space_out(codes: Array, kinds: Array, gaps: bool) -> Array:
    """Spaced text from plain text, in which each text ends with a newline."""
    out = np.empty(2 * len(codes) + 2, np.uint32)
    out[0], n, last = SPACE, 1, END
    for i in range(len(codes)):
        code = codes[i]
        kind = kinds[code]
        if kind == JOINER:
            kind = LETTER if last == LETTER and kinds[codes[i + 1]] == LETTER else SYMBOL
        if kind == MARK:
            kind = SYMBOL if last in (BLANK, END) else last
        elif last != BLANK and last != END and (kind != LETTER or last != LETTER):
            out[n] = SPACE
            n += 1
        if kind == END:
            out[n], out[n + 1] = NEWLINE, SPACE
            n += 2
        elif kind != BLANK:
            out[n] = code
            n += 1
        elif gaps and last == SYLLABLE:
            out[n], out[n + 1] = GAP, SPACE
            n += 2
        last = kind
    return out[: n - 1]


@kernel
def find_features(spaced: Array, shapes: Array) -> tuple[Array, Array, Array]:
    """Each token's keys (N, K), where their stretches lie (N, K, 2), and the texts' lengths.

    shapes[k] = (n, cut): the last n tokens, or only the first `cut` characters of the
    token. The key is 0 where a text has no such feature.
    """
    hashes, spaces = np.empty(len(spaced) + 1, np.int64), np.empty(len(spaced) + 1, np.int32)
    powers = np.empty(len(spaced) + 1, np.int64)
    hashes[0], powers[0], count, texts = 0, 1, 0, 0
    running, power = 0, 1
    for i in range(len(spaced)):
        running, power = running * _BASE + spaced[i], power * _BASE
        hashes[i + 1], powers[i + 1], spaces[count] = running, power, i
        count += spaced[i] == SPACE
        texts += spaced[i] == NEWLINE

    keys = np.zeros((count - texts, len(shapes)), np.int64)
    spans, lengths = np.empty((*keys.shape, 2), np.int32), np.zeros(texts, np.int64)
    token = text = 0
    for s in range(count):
        if spaced[spaces[s] + 1] == NEWLINE:
            text += 1
            continue
        lengths[text] += 1
        for k in range(len(shapes)):
            n, cut = shapes[k, 0], shapes[k, 1]
            if n > lengths[text]:
                continue
            start, end = spaces[s + 1 - n], spaces[s + 1] + 1
            if end - start - 2 < cut:
                continue
            if cut > 0:
                end = start + 1 + cut
            keys[token, k] = hashes[end] - hashes[start] * powers[end - start]
            spans[token, k, 0], spans[token, k, 1] = start, end
        token += 1
    return keys, spans, lengths


@kernel
def line_keys(lines: Array) -> Array:
    """The key of each line."""
    keys, count, running = np.empty(len(lines), np.int64), 0, 0
    for code in lines:
        keys[count] = running
        count += code == NEWLINE
        running = 0 if code == NEWLINE else running * _BASE + code
    return keys[:count].copy()


@kernel
def as_lines(codes: Array, spans: Array) -> Array:
    """The stretches of codes, a line each."""
    size = len(spans)
    for i in range(len(spans)):
        size += spans[i, 1] - spans[i, 0]
    lines, n = np.empty(size, np.uint32), 0
    for i in range(len(spans)):
        for j in range(spans[i, 0], spans[i, 1]):
            lines[n] = codes[j]
            n += 1
        lines[n] = NEWLINE
        n += 1
    return lines


@inner
def home(slots: Array, key: int) -> Any:
    """A key's place in a table whose length is a power of two."""
    return np.int64(np.uint64(key) * _SCATTER >> np.uint64(32)) & (len(slots) - 1)


@inner
def fetch_home(slots: Array, keys: Array, i: int) -> None:
    """Start to fetch the place of a key that comes some way after the i-th."""
    prefetch(slots, home(slots, keys[min(i + _AHEAD, len(keys) - 1)]))


@kernel
def number(slots: Array, keys: Array, count: int, grow: bool) -> tuple[Array, Array]:
    """The keys' numbers in a hash table of (key, number) rows, 0 for a key that is not there.

    A growing table numbers new keys from count + 1, and the places of those are returned too.
    The table's length is a power of two, and it must not fill up.
    """
    numbers, new = np.empty(len(keys), np.int32), np.empty(len(keys) * grow, np.int64)
    added = 0
    for i in range(len(keys)):
        fetch_home(slots, keys, i)
        key = keys[i]
        slot, real = home(slots, key), key != 0
        while real & (slots[slot, 0] != key) & (slots[slot, 0] != 0):  # & takes no branches
            slot = (slot + 1) & (len(slots) - 1)
        if grow & real & (slots[slot, 0] == 0):
            new[added] = i
            added += 1
            slots[slot, 0], slots[slot, 1] = key, count + added
        numbers[i] = slots[slot, 1] * real
    return numbers, new[:added]


@kernel
def drop_repeats(keys: Array, lengths: Array) -> None:
    """Turn each key (N, K) that has already appeared in its text into 0."""
    size, longest = 64, lengths.max() if len(lengths) else 0
    while size < 4 * longest * keys.shape[1]:
        size *= 2
    room, token = np.empty(size, np.int64), 0
    for length in lengths:
        while len(room) > size and size < 4 * length * keys.shape[1]:
            size *= 2
        while size > 8 * length * keys.shape[1] + 1:
            size //= 2
        seen = room[:size]  # a small hash table for this text
        seen[:] = 0
        for t in range(token, token + length):
            for k in range(keys.shape[1]):
                key = keys[t, k]
                slot = home(seen, key)
                while (seen[slot] != 0) & (seen[slot] != key):
                    slot = (slot + 1) & (size - 1)
                keys[t, k] = key * (seen[slot] == 0)
                seen[slot] = key
        token += length
