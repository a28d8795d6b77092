"""Any classifier, for texts that have several labels or none: a sigmoid for each label.

Only the loss is new. Numbers like (50) cite docs/classifiers.md. The torch twin is
rnn_torch/modules/losses.py.
"""

import numpy as np
from numpy.typing import ArrayLike

from manual.losses import sigmoid
from manual.words import Array


def loss_and_dy(y: Array, labels: ArrayLike, weight: ArrayLike = 1) -> tuple[float, Array]:
    """The mean loss of logits y (B, C), and the dy to give to the classifier's `backward`.

    Labels (B, C) are 1 where a label applies, and 0 elsewhere. A text's `weight` (B, 1) makes it
    count more or less.
    """
    q, weight = np.asarray(labels, y.dtype), np.asarray(weight, y.dtype)
    if q.shape != y.shape:
        raise ValueError(f"labels must have shape {y.shape}, not {q.shape}")
    count = max(len(y), 1)
    p = sigmoid(y)  # (50)
    losses = np.logaddexp(0, y) - q * y  # (51)
    dy = weight * (p - q) / count  # (52)
    return float((weight * losses).sum() / count), dy
