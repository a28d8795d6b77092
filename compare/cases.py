"""The models, forms and batches that the comparisons run over."""

import numpy as np
import pytest

from rnn_torch.models.registry import ARCHITECTURES, ELMAN, GRU, LSTM, SOFTMAX, WINDOW, find

KINDS = {
    **{f"{entry.name}-{entry.task}": {"architecture": entry} for entry in ARCHITECTURES},
    "one-hot-scaled": {"architecture": ELMAN, "features": 3},
    "embedded": {"architecture": ELMAN, "embedding": 5},
    "embedded-scaled": {"architecture": ELMAN, "embedding": 19, "features": 2},
    "max": {"architecture": ELMAN, "pool": "max"},
    "max-embedded": {"architecture": ELMAN, "pool": "max", "embedding": 5, "features": 2},
    "gru-embedded": {"architecture": GRU, "embedding": 19, "features": 2},
    "gru-max": {"architecture": GRU, "pool": "max", "embedding": 5},
    "lstm-embedded": {"architecture": LSTM, "embedding": 19, "features": 2},
    "lstm-max": {"architecture": LSTM, "pool": "max", "embedding": 5},
    "softmax-scaled": {"architecture": SOFTMAX, "features": 3},
    "several-labels": {"architecture": ELMAN, "several": True, "features": 2},
    "several-labels-gru": {"architecture": GRU, "several": True},
    "several-labels-lstm-max": {"architecture": LSTM, "several": True, "pool": "max"},
    "several-labels-softmax": {"architecture": SOFTMAX, "several": True},
    "lstm-tag-scaled": {"architecture": find("lstm", "tag"), "embedding": 19, "features": 2},
    "window-relu": {"architecture": WINDOW, "activation": "relu", "features": 2, "radius": 1},
    "window-sigmoid": {
        "architecture": WINDOW,
        "activation": "sigmoid",
        "embedding": 17,
        "radius": 0,
    },
    "window-yes-no": {"architecture": WINDOW, "classes": 1},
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
