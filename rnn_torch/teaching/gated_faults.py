"""One text through a GRU or an LSTM, with the usual mistakes as switches. See faults.py."""

import itertools
from collections.abc import Collection

import numpy as np

from manual.losses import cross_entropy, sigmoid
from manual.words import Array, Weights
from rnn_torch.teaching.faults import FAULTS

# What a student may take for the slope of a gate whose value is a.
_SLOPES = {
    "none": lambda a: 1,
    "tanh": lambda a: 1 - a**2,
    "sigmoid": lambda a: a * (1 - a),
    "sigmoid twice": lambda a: sigmoid(a) * (1 - sigmoid(a)),
    "tanh twice": lambda a: 1 - np.tanh(a) ** 2,
}
_CANDIDATES = "g", "n"  # which go through tanh


def _shared_faults(gates: str, equations: str) -> dict[str, str]:
    faults = {}
    sigmoids = "".join(gate for gate in gates if gate not in _CANDIDATES)
    for which in [*gates, sigmoids]:  # one gate, or every sigmoid
        a, right = which[0], "tanh" if which in _CANDIDATES else "sigmoid"
        slope = f"1 - {a}**2" if right == "tanh" else f"{a} * (1 - {a})"
        for kind in "none", f"{right} twice", "sigmoid" if right == "tanh" else "tanh":
            named = ", ".join(which)
            faults[f"slope:{which}:{kind}"] = (
                f"a gate's slope is wrong ({named}): that of {a} is {slope} ({equations})"
            )
    for order in map("".join, itertools.permutations(gates)):
        if order != gates:
            advice = f"the weights hold them as {', '.join(gates)}, not {', '.join(order)}"
            faults[f"order:{order}"] = f"gates in the wrong order in the backward pass: {advice}"
            faults[f"forward:{order}"] = f"gates in the wrong order in the forward pass: {advice}"
    faults["state"] = "h off by one step: dW_hh pairs each step with h[t], the state before it"
    faults["no_time"] = "nothing passed back through W_hh: dh needs the product with W_hh.T"
    faults["early"] = "h off by one step, too early: dW_hh pairs each step with h[t], not h[t - 1]"
    faults["dh_added"] = "+= for =: the old dh has been used up, and the new one takes its place"
    faults["stale"] = "the last word's gates are used at every step: take them from gates[t]"
    same_as_elmans = "forwards", "skip_first", "assign_b_h", "repeat"
    return faults | {name: FAULTS[name] for name in same_as_elmans}


GRU_FAULTS = _shared_faults("run", "equations 34 and 35") | {
    "no_reset": "the reset gate in the wrong place: it scales h_n, so W_hh, b_hh and dh get "
    "dz_n * r for the third gate (equation 35)",
    "reset_both": "the reset gate in the wrong place: it does not scale x_n, so W_xh and b_h get "
    "dz_n as it is (equation 35)",
    "reset_h": "the reset gate in the wrong place: it multiplies h_n and not h[t], so "
    "dz_r = dz_n * h_n * r * (1 - r) (equation 35)",
    "forward:reset": "the reset gate in the wrong place: as in torch it acts after the product "
    "with W_hh, and not on h[t] before it (equation 32)",
    "no_carry": "the state's direct way back is missing: the next dh adds dh * u (equation 36)",
    "flipped": "a flipped sign: dz_u has h[t] - n, not n - h[t] (equation 34)",
    "b_hh": "db_hh sums the gradient of the product with W_hh, which has dz_n * r (equation 35)",
    "swapped": "u and 1 - u are swapped: u keeps the old state (equations 33, 34 and 36)",
}
LSTM_FAULTS = _shared_faults("ifgo", "equation 41") | {
    "no_carry": "the cell state's gradient is not carried back: keep dc from step to step, add "
    "equation 40 to it, and pass on dc * f (equation 42)",
    "no_forget": "the cell state's gradient skips the forget gate: pass on dc * f (equation 42)",
    "c_slope": "the slope of tanh(c) is wrong: dc adds dh * o * (1 - np.tanh(c[t + 1])**2) "
    "(equation 40)",
    "c_no_slope": "the slope of tanh(c) is missing: dc adds dh * o * (1 - np.tanh(c[t + 1])**2) "
    "(equation 40)",
    "c_step": "c off by one step: dz_f has c[t], the cell state before the word (equation 41)",
}


def _order(faults: Collection[str], kind: str, gates: str) -> str:
    orders = (fault.removeprefix(kind) for fault in faults if fault.startswith(kind))
    return next((order for order in orders if sorted(order) == sorted(gates)), gates)


def _split(z: Array, faults: Collection[str], gates: str) -> list[Array]:
    pieces = dict(zip(_order(faults, "forward:", gates), np.split(z, len(gates)), strict=True))
    return [pieces[gate] for gate in gates]


def _stacked(faults: Collection[str], **by_gate: Array) -> Array:
    return np.hstack([by_gate[gate] for gate in _order(faults, "order:", "".join(by_gate))])


def _slope(faults: Collection[str], gate: str, a: Array) -> Array:
    wrong = [fault.split(":") for fault in faults if fault.startswith("slope:")]
    right = "tanh" if gate in _CANDIDATES else "sigmoid"
    return _SLOPES[next((kind for _, which, kind in wrong if gate in which), right)](a)


def _from_the_loss(weights: Weights, last: Array, label: int) -> tuple[float, Weights, Array]:
    """The loss, the gradients so far, and the last state's dh."""
    loss, (dy,) = cross_entropy((last @ weights["W_hy"] + weights["b_y"])[None], [label])
    grads = {name: np.zeros_like(value) for name, value in weights.items()}
    grads["W_hy"], grads["b_y"] = np.outer(last, dy), dy
    return loss, grads, dy @ weights["W_hy"].T


def _steps(tokens: Array, faults: Collection[str]) -> range:
    return range("skip_first" in faults, len(tokens))[:: 1 if "forwards" in faults else -1]


def _before(h: list[Array], t: int, faults: Collection[str]) -> Array:
    return h[t + 1] if "state" in faults else h[t - 1] if "early" in faults else h[t]


def _add_to_inputs(grads: Weights, token: int, dz: Array, faults: Collection[str]) -> None:
    grads["W_xh"][token] = dz + (0 if "repeat" in faults else grads["W_xh"][token])
    grads["b_h"] = dz + (0 if "assign_b_h" in faults else grads["b_h"])


def _next_dh(dh: Array, through_W_hh: Array, faults: Collection[str]) -> Array:
    return through_W_hh * ("no_time" not in faults) + dh * ("dh_added" in faults)


def gru(
    weights: Weights, tokens: Array, label: int, faults: Collection[str] = ()
) -> tuple[float, Weights]:
    W_hh, b_hh = weights["W_hh"], weights["b_hh"]
    h, gates = [np.zeros(len(W_hh))], []
    for t, token in enumerate(tokens):
        x_r, x_u, x_n = _split(weights["W_xh"][token] + weights["b_h"], faults, "run")
        h_r, h_u, h_n = _split(h[t] @ W_hh + b_hh, faults, "run")
        r, u = sigmoid(x_r + h_r), sigmoid(x_u + h_u)
        reset = np.split((r * h[t]) @ W_hh + b_hh, 3)[2] if "forward:reset" in faults else r * h_n
        n = np.tanh(x_n + reset)
        h.append((1 - u) * n + u * h[t])
        gates.append((r, u, n, h_n))

    loss, grads, dh = _from_the_loss(weights, h[-1], label)
    for t in _steps(tokens, faults):
        r, u, n, h_n = gates[-1 if "stale" in faults else t]
        kept, sign = (1 - u, -1) if "swapped" in faults else (u, 1)
        sign = -sign if "flipped" in faults else sign
        dz_n = dh * (1 - kept) * _slope(faults, "n", n)
        dz_u = sign * dh * (h[t] - n) * _slope(faults, "u", u)
        dz_r = dz_n * (h[t] if "reset_h" in faults else h_n) * _slope(faults, "r", r)
        dfrom_x = _stacked(faults, r=dz_r, u=dz_u, n=dz_n * r if "reset_both" in faults else dz_n)
        dfrom_h = _stacked(faults, r=dz_r, u=dz_u, n=dz_n if "no_reset" in faults else dz_n * r)
        _add_to_inputs(grads, tokens[t], dfrom_x, faults)
        grads["W_hh"] += np.outer(_before(h, t, faults), dfrom_h)
        grads["b_hh"] += dfrom_x if "b_hh" in faults else dfrom_h
        dh = dh * kept * ("no_carry" not in faults) + _next_dh(dh, dfrom_h @ W_hh.T, faults)
    return loss, grads


def lstm(
    weights: Weights, tokens: Array, label: int, faults: Collection[str] = ()
) -> tuple[float, Weights]:
    W_hh = weights["W_hh"]
    h, c, gates = [np.zeros(len(W_hh))], [np.zeros(len(W_hh))], []
    for t, token in enumerate(tokens):
        z = weights["W_xh"][token] + h[t] @ W_hh + weights["b_h"]
        z_i, z_f, z_g, z_o = _split(z, faults, "ifgo")
        i, f, g, o = sigmoid(z_i), sigmoid(z_f), np.tanh(z_g), sigmoid(z_o)
        c.append(f * c[t] + i * g)
        h.append(o * np.tanh(c[t + 1]))
        gates.append((i, f, g, o))

    loss, grads, dh = _from_the_loss(weights, h[-1], label)
    dc = np.zeros_like(dh)
    for t in _steps(tokens, faults):
        i, f, g, o = gates[-1 if "stale" in faults else t]
        tanh_c = np.tanh(c[t + 1])
        c_slope = 1 - (c[t + 1] if "c_slope" in faults else tanh_c) ** 2
        dc = dc + dh * o * (1 if "c_no_slope" in faults else c_slope)
        dz = _stacked(
            faults,
            i=dc * g * _slope(faults, "i", i),
            f=dc * (c[t + 1] if "c_step" in faults else c[t]) * _slope(faults, "f", f),
            g=dc * i * _slope(faults, "g", g),
            o=dh * tanh_c * _slope(faults, "o", o),
        )
        _add_to_inputs(grads, tokens[t], dz, faults)
        grads["W_hh"] += np.outer(_before(h, t, faults), dz)
        dc = dc * (0 if "no_carry" in faults else 1 if "no_forget" in faults else f)
        dh = _next_dh(dh, dz @ W_hh.T, faults)
    return loss, grads
