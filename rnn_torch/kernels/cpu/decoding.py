"""The best valid BIO tag sequence (Viterbi). Tag 0 is O; then come B and I of each type in turn."""

import math

import numpy as np

from rnn_torch.kernels.cpu.jit import Array, small_kernel

# In ln p. A window sees each word alone, so it would split a name whose words differ in type.
START_COST = 1.0  # of every entity
TOUCH_COST = 3.0  # more, for one that starts right where another ends


@small_kernel("log_p")
def _viterbi(log_p: Array, lengths: Array, best: Array, came_from: Array, tags: Array) -> None:
    """best[tag] is the score of the best sequence so far that ends in that tag."""
    start, count = 0, len(best)
    for length in lengths:
        for tag in range(count):
            best[tag] = -math.inf if tag else 0
        leader = 0
        for t in range(start, start + length):
            lead = best[leader]
            opener = 0 if best[0] >= lead - TOUCH_COST else leader  # the best tag before any B
            opening = (lead - TOUCH_COST if opener else best[0]) - START_COST
            best[0] = lead + log_p[t, 0]
            came_from[t, 0] = leader
            for begin in range(1, count, 2):
                inside = begin + 1
                before = inside if best[inside] > best[begin] else begin
                best[inside] = best[before] + log_p[t, inside]
                came_from[t, inside] = before
                best[begin] = opening + log_p[t, begin]
                came_from[t, begin] = opener
            for tag in range(count):
                leader = tag if best[tag] > best[leader] else leader
        for t in range(start + length - 1, start - 1, -1):
            tags[t] = leader
            leader = came_from[t, leader]
        start += length


def best_tags(log_p: Array, lengths: Array) -> Array:
    """Any tag may follow any other, except that an I needs its own B or I before it."""
    words, count = log_p.shape
    if lengths.sum() != words or count % 2 == 0:
        raise ValueError(f"scores of shape {log_p.shape} do not fit the sentences or the tags")
    tags, came_from = np.empty(words, np.int64), np.empty((words, count), np.int32)
    _viterbi(np.ascontiguousarray(log_p, float), lengths, np.empty(count), came_from, tags)
    return tags
