"""The best valid BIO tag sequence (Viterbi). Tag 0 is O; then come B and I of each type in turn."""

import numpy as np

from rnn_torch.kernels.jit import kernel
from rnn_torch.kernels.tiles import Array

# In ln p. A window sees each word alone, so it would split a name whose words differ in type.
START_COST = 1.0  # of every entity
TOUCH_COST = 3.0  # more, for one that starts right where another ends


@kernel
def best_tags(log_p: Array, lengths: Array) -> Array:
    """Any tag may follow any other, except that an I needs its own B or I before it."""
    words, count = log_p.shape
    tags, came_from = np.empty(words, np.int64), np.empty((words, count), np.int32)
    best = np.empty(count)  # of the sequences that end in each tag
    start = 0
    for length in lengths:
        best[0], best[1:], leader = 0, -np.inf, 0
        for t in range(start, start + length):
            lead = best[leader]
            opener = 0 if best[0] >= lead - TOUCH_COST else leader  # the best tag before any B
            opening = (lead - TOUCH_COST if opener else best[0]) - START_COST
            best[0], came_from[t, 0] = lead + log_p[t, 0], leader
            for B in range(1, count, 2):
                before = B + 1 if best[B + 1] > best[B] else B
                best[B + 1], came_from[t, B + 1] = best[before] + log_p[t, B + 1], before
                best[B], came_from[t, B] = opening + log_p[t, B], opener
            for tag in range(count):
                leader = tag if best[tag] > best[leader] else leader
        for t in range(start + length - 1, start - 1, -1):
            tags[t], leader = leader, came_from[t, leader]
        start += length
    return tags
