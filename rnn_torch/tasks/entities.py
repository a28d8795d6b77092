"""Entity scores from tags' numbers: 0 is O, and then come B and I of each type in turn."""

import numpy as np

from manual.words import Array


def _entities(tags: Array, lengths: Array) -> tuple[Array, Array]:
    """At each entity's first word, its type from 1 and its last word; elsewhere 0."""
    types = (tags + 1) // 2
    continues = (tags > 0) & (tags % 2 == 0) & (types == np.roll(types, 1))
    continues[(lengths.cumsum() - lengths)[lengths > 0]] = False
    firsts = (tags > 0) & ~continues
    lasts = np.zeros_like(tags)
    lasts[firsts] = np.flatnonzero((tags > 0) & ~np.roll(continues, -1))
    return types * firsts, lasts


def entity_counts(true: Array, predicted: Array, lengths: Array, types: int) -> Array:
    """(types, 3): the right, predicted and true entities. A right one has type and ends."""
    (true_types, true_ends), (found_types, found_ends) = (
        _entities(tags, lengths) for tags in (true, predicted)
    )
    right = true_types[(true_types == found_types) & (true_ends == found_ends)]
    counts = [np.bincount(of, minlength=types + 1) for of in (right, found_types, true_types)]
    return np.stack(counts, axis=1)[1:]
