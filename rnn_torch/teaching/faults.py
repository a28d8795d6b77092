"""One text's Elman backward pass with the usual mistakes as switches.

`compare/` feeds these to the parity check to show that it catches them, and `rnn-torch check`
holds a student's numbers against them to name the mistake.
"""

from collections.abc import Collection

import numpy as np

from manual import elman
from manual.losses import cross_entropy
from manual.words import Array, Weights

# The hints are in the starter file's own names, so that they can be typed as they stand.
FAULTS = {
    "transpose": "a missing transpose: dh = dz @ W_hh.T, not dz @ W_hh (equation 11)",
    "outer": "a misplaced transpose: dW_hh adds np.outer(h[t], dz), in that order (equation 10)",
    "inner": "h.T @ dz on 1-D arrays, which is one number, as .T does nothing to them: dW_hh adds "
    "np.outer(h[t], dz) (equation 10)",
    "slope": "a missing 1 - h²: dz = dh * (1 - h[t + 1]**2), the slope of tanh (equation 9)",
    "slope_twice": "tanh applied twice: the slope is 1 - h[t + 1]**2, with no tanh (equation 9)",
    "slope_state": "h off by one step in the slope: dz = dh * (1 - h[t + 1]**2), with the state "
    "after word t (equation 9)",
    "state": "h off by one step, too late: dW_hh adds np.outer(h[t], dz), with the state before "
    "word t (equation 10)",
    "early": "h off by one step, too early: dW_hh adds np.outer(h[t], dz), since h[0] is the start "
    "and h[-1] is the last state (equation 10)",
    "last": "h off by one step at the end: dW_hy = np.outer(h[T], dy) (equation 7)",
    "forwards": "looping forwards: dh starts at the last word, so loop for t in reversed(range(T))",
    "skip_first": "the first word is left out: range(T - 1, 0, -1) stops at 1, so loop for t in "
    "reversed(range(T))",
    "dh_added": "+= for =: the old dh has been used up, so dh = dz @ W_hh.T (equation 11)",
    "assign_W_hh": "= for +=: dW_hh is all zeros, but must sum over all the steps (equation 10)",
    "assign_b_h": "= for +=: db_h is a sum over all the steps (equation 10)",
    "no_time": "nothing passed back through time: after each step, dh = dz @ W_hh.T (equation 11)",
    "same_dh": "nothing passed back through time: dh stays that of the last step (equation 11)",
    "repeat": "a repeated word counted once (= for +=): each use adds its dz to the word's row of "
    "dW_xh (equation 12)",
    "repeat_last": "a repeated word counted once: dW_xh[tokens] += dz keeps one use of each word, "
    "so loop or use np.add.at (equation 12)",
    "all_rows": "dz added to every row of dW_xh: it belongs only to the word's row, tokens[t] "
    "(equation 12)",
    "row_t": "dz added to row t of dW_xh: the word's row is tokens[t] (equation 12)",
    "b_h_dh": "db_h adds dh, but the bias is inside the tanh, so it adds dz (equation 10)",
    "every_step": "dy @ W_hy.T added at every step, as for a language model: here only the last "
    "state gives an answer (equation 8)",
    "dy_label": "dy = p - label subtracts the class's number: subtract 1 from p[label] alone "
    "(equation 6)",
    "dy_all": "dy = p - 1 subtracts from every class: subtract 1 from p[label] alone (equation 6)",
    "sign": "a flipped sign: dy is p - onehot(label), not the reverse (equation 6)",
}


def loss_and_grads(
    weights: Weights, tokens: Array, label: int, faults: Collection[str] = ()
) -> tuple[float, Weights]:
    """The one-hot model's loss and gradients on one text. With no faults they are right."""
    if unknown := set(faults) - FAULTS.keys():
        raise ValueError(f"unknown faults: {sorted(unknown)}")
    y, saved = elman.forward(weights, tokens[None], [len(tokens)])
    loss, (dy,) = cross_entropy(y, [label])
    h, W_hh = saved.h[:, 0], weights["W_hh"]  # h[t + 1] is the state after word t
    p = dy + np.eye(len(dy))[label]
    dy = p - label if "dy_label" in faults else p - 1 if "dy_all" in faults else dy
    dy = -dy if "sign" in faults else dy

    grads = {name: np.zeros_like(value) for name, value in weights.items()}
    grads["W_hy"], grads["b_y"] = np.outer(h[-2] if "last" in faults else h[-1], dy), dy
    dh = dy @ weights["W_hy"].T
    steps = range("skip_first" in faults, len(tokens))
    for t in steps if "forwards" in faults else reversed(steps):
        now = h[t] if "slope_state" in faults else h[t + 1]
        now = np.tanh(now) if "slope_twice" in faults else now
        dz = dh if "slope" in faults else dh * (1 - now**2)

        before = h[t + 1] if "state" in faults else h[t - 1] if "early" in faults else h[t]
        outer = np.outer(dz, before) if "outer" in faults else np.outer(before, dz)
        outer = np.full_like(outer, before @ dz) if "inner" in faults else outer
        grads["W_hh"] = outer + (0 if "assign_W_hh" in faults else grads["W_hh"])
        grads["b_h"] = (dh if "b_h_dh" in faults else dz) + (
            0 if "assign_b_h" in faults else grads["b_h"]
        )
        row = grads["W_xh"][t % len(grads["W_xh"]) if "row_t" in faults else tokens[t]]
        row = grads["W_xh"] if "all_rows" in faults else row
        if not ("repeat_last" in faults and tokens[t] in tokens[t + 1 :]):
            row[:] = dz + (0 if "repeat" in faults else row)

        if "no_time" in faults:
            break
        if "same_dh" not in faults:
            back = dz @ (W_hh if "transpose" in faults else W_hh.T)
            dh = dh + back if "dh_added" in faults else back
        if "every_step" in faults:
            dh = dh + dy @ weights["W_hy"].T
    return loss, grads
