"""The best valid BIO tag sequence (Viterbi). Tag 0 is O; then come B and I of each type in turn."""

import numpy as np

from rnn_torch.kernels.jit import kernel
from rnn_torch.kernels.tiles import Array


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
            for tag in range(count - 1, -1, -1):  # downwards, so that an I sees the old B
                before = leader
                if tag and tag % 2 == 0:
                    before = tag if best[tag] > best[tag - 1] else tag - 1
                best[tag] = log_p[t, tag] + (lead if before == leader else best[before])
                came_from[t, tag] = before
            for tag in range(count):
                leader = tag if best[tag] > best[leader] else leader
        for t in range(start + length - 1, start - 1, -1):
            tags[t], leader = leader, came_from[t, leader]
        start += length
    return tags
