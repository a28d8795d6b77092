"""The models, forms and batches that the comparisons run over."""

import numpy as np
import pytest

KINDS = {
    "one-hot": {"model": "elman"},
    "one-hot-scaled": {"model": "elman", "features": 3},
    "embedded": {"model": "elman", "embedding": 5},
    "embedded-scaled": {"model": "elman", "embedding": 19, "features": 2},
    "softmax": {"model": "softmax"},
    "softmax-scaled": {"model": "softmax", "features": 3},
    "window-tanh": {"model": "window"},
    "window-relu": {"model": "window", "activation": "relu", "features": 2, "radius": 1},
    "window-sigmoid": {"model": "window", "activation": "sigmoid", "embedding": 17, "radius": 0},
    "window-yes-no": {"model": "window", "classes": 1},
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)

LENGTHS = {
    "0": [0],
    "all-empty": [0, 0, 0],
    "1": [1],
    "2": [2],
    "3": [3],
    "500": [500, 3],
    "ragged": [4, 0, 9, 1, 9, 2, 7],
    "wide": np.random.default_rng(0).integers(0, 30, 130).tolist(),
}
