"""A hidden unit that is 0 for an empty text and constant for any other.

Over pretrained vectors, a text with no known word is read as empty, and training never sees one.
With this unit, the answer to such a text can be set without changing any other answer.
"""

import math

from manual.words import Array, Weights

SATURATED = 40.0  # a bias past which a gate's gradient is 0, so that training leaves it alone
LEAST_UNITS = 4  # fewer cannot spare one
LSTM_GATES = 4


def switch_on(weights: Weights) -> None:
    """For unit 0. Every gate opens but the second, which in gated cells keeps the old state."""
    H = len(weights["W_hh"])
    if H >= LEAST_UNITS:
        gates = weights["b_h"][::H]
        gates[:] = SATURATED
        gates[1:2] = -SATURATED


def with_empty_text_shifted(weights: Weights, offsets: Array) -> Weights:
    """The offsets go into b_y, and the unit takes them out again for every other text."""
    H = len(weights["W_hh"])
    if H < LEAST_UNITS:
        return weights
    state = math.tanh(1) if len(weights["b_h"]) == LSTM_GATES * H else 1
    W_hy, b_y = weights["W_hy"].copy(), weights["b_y"].copy()
    W_hy[0] -= offsets / state
    b_y += offsets
    return weights | {"W_hy": W_hy, "b_y": b_y}
