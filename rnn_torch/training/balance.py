"""Makes rare classes count, by adding a number to each class's logit.

Adding ln w to a calibrated logit answers as a model would whose loss weighed that class by w. So
-ln(share) makes all classes alike. That gives the best recall, but floods a rare class with false
answers, so validation chooses how much of it to take.
"""

import numpy as np

from manual.words import Array

STRENGTHS = np.linspace(0, 1.25, 26)
USUAL_STRENGTH = 0.6  # with no validation data, and what a few rows of it are pulled towards
PULL = 0.3  # over the root of the rarest class's rows, which is about the noise in the score
RECALL_WEIGHT = 0.25  # beside macro F1


def offsets(shares: Array, logits: Array, targets: Array) -> Array:
    """`shares` are the classes' in training; `logits` and `targets` are validation's."""
    full = np.log(shares.max() / shares)
    if not len(targets):
        return USUAL_STRENGTH * full
    true = np.bincount(targets, minlength=len(shares))
    present, merits = true > 0, []
    for strength in STRENGTHS:
        found = (logits + (strength * full).astype(logits.dtype)).argmax(axis=1)
        right = np.bincount(targets[found == targets], minlength=len(shares))[present]
        predicted = np.bincount(found, minlength=len(shares))[present]
        f1, recall = 2 * right / (true[present] + predicted), right / true[present]
        doubt = PULL * (strength - USUAL_STRENGTH) ** 2 / np.sqrt(true[present].min())
        merits.append(f1.mean() + RECALL_WEIGHT * recall.mean() - doubt)
    smooth = np.convolve(np.pad(merits, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
    return STRENGTHS[smooth.argmax()] * full
