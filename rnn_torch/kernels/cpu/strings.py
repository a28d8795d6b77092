"""Splitting and hashing of text, over arrays of code points.

"Spaced" text has a space before and after each token, and a newline after each text:
" not good \\n fine \\n". A feature is a stretch of it, and its key is that stretch's 64-bit hash.
"""

from typing import NamedTuple

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, kernel, small_kernel

SPACE, NEWLINE = ord(" "), ord("\n")
GAP = ord("▁")  # the token for a space between syllables

# The kinds of character, as the splitter sees them.
UNSEEN, BLANK, LETTER, MARK, SYMBOL, SYLLABLE, JOINER, END = range(8)

_BASE = 0x2545F4914F6CDD1D  # of the polynomial hash; any large odd number would do
_INVERSE = pow(_BASE, -1, 1 << 64)
_LINES_AT_ONCE = 4096  # so that they stay in the cache


@small_kernel("codes")
def _space_out(codes: Array, kinds: Array, gaps: bool, out: Array) -> int:
    out[0] = SPACE
    n, last = 1, END
    for i in range(len(codes)):
        code = codes[i]
        kind = kinds[code]
        if kind == JOINER:
            kind = LETTER if last == LETTER and kinds[codes[i + 1]] == LETTER else SYMBOL
        inside_a_token = last != BLANK and last != END
        if kind == MARK:
            kind = last if inside_a_token else SYMBOL
        elif inside_a_token and (kind != LETTER or last != LETTER):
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
    return n - 1


def space_out(codes: Array, kinds: Array, gaps: bool) -> Array:
    """Spaced text from plain text, in which each text ends with a newline."""
    out = np.empty(2 * len(codes) + 2, np.uint32)
    return out[: _space_out(codes, kinds, gaps, out)]


class Found(NamedTuple):
    keys: Array  # (N, K), and 0 where a token has no such feature
    spans: Array  # (N, K, 2): where each key's stretch starts and ends
    lengths: Array  # (texts,)


@small_kernel("spaced")
def _find_features(spaced: Array, ngrams: Array, running: Array, found: Found) -> None:
    hashes, powers, spaces = running[0], running[1], running[2]
    hashes[0], powers[0] = 0, 1
    key, power, count = hashes[0], powers[0], 0
    for i in range(len(spaced)):
        key = key * _BASE + spaced[i]
        power *= _BASE
        hashes[i + 1], powers[i + 1] = key, power
        spaces[count] = i
        count += spaced[i] == SPACE

    keys, spans, lengths = found
    token = text = 0
    for s in range(count):
        if spaced[spaces[s] + 1] == NEWLINE:
            text += 1
            continue
        lengths[text] += 1
        for k in range(len(ngrams)):
            n, cut = ngrams[k, 0], ngrams[k, 1]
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


def find_features(spaced: Array, ngrams: Array) -> Found:
    """ngrams[k] = (n, cut): the last n tokens, or only the token's first `cut` characters."""
    texts = np.count_nonzero(spaced == NEWLINE)
    shape = np.count_nonzero(spaced == SPACE) - texts, len(ngrams)
    keys, spans = np.zeros(shape, np.int64), np.empty((*shape, 2), np.int32)
    found = Found(keys, spans, np.zeros(texts, np.int64))
    _find_features(spaced, ngrams, np.empty((3, len(spaced) + 1), np.int64), found)
    return found


def _powers(base: int, count: int) -> Array:
    """base¹, base², … modulo 2⁶⁴."""
    return np.full(count, base, np.uint64).cumprod()


def line_keys(lines: Array) -> Array:
    """The key of each line. It is NumPy's work, so that a model opens with nothing compiled.

    Code i is divided by base^(i + 1), and then each line's sum is multiplied back.
    """
    ends = np.flatnonzero(lines == NEWLINE)
    starts = np.append(0, ends[:-1] + 1)
    keys = np.empty(len(ends), np.uint64)
    up = down = np.empty(0, np.uint64)
    for first in range(0, len(ends), _LINES_AT_ONCE):
        some, offset = slice(first, first + _LINES_AT_ONCE), starts[first]
        codes = lines[offset : ends[some][-1] + 1]
        if len(codes) > len(up):
            up, down = _powers(_BASE, len(codes)), _powers(_INVERSE, len(codes))
        sums = np.add.reduceat(codes * down[: len(codes)], starts[some] - offset)
        keys[some] = sums * up[ends[some] - offset]
    return ((keys - NEWLINE) * _INVERSE).view(np.int64)  # without the newline


@kernel
def _as_lines(codes: Array, spans: Array, lines: Array) -> None:
    n = 0
    for i in range(len(spans)):
        j = spans[i, 0]
        while j <= spans[i, 1]:
            lines[n] = codes[j] if j < spans[i, 1] else NEWLINE
            n += 1
            j += 1


def as_lines(codes: Array, spans: Array) -> Array:
    """The stretches of codes, a line each."""
    lines = np.empty((spans[:, 1] - spans[:, 0]).sum() + len(spans), np.uint32)
    _as_lines(codes, spans, lines)
    return lines
