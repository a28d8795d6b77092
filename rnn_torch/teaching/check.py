"""Checks someone's own backward pass for the one-hot Elman model, and names likely mistakes."""

import itertools
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from manual import elman
from manual.words import Array, Weights
from rnn_torch.teaching import faults
from rnn_torch.teaching.measure import errors, relative_error

TOLERANCE = 1e-8
Candidate = Callable[[Weights, Array, int], Any]

TEMPLATE = '''"""Write the backward pass, then run: rnn-torch check THIS_FILE.py"""

import numpy as np


def loss_and_grads(weights, tokens, label):
    """The loss of one text (a 1-D array of word ids) and its gradients, keyed as `weights`."""
    W_xh, W_hh, b_h = weights["W_xh"], weights["W_hh"], weights["b_h"]  # (V, H), (H, H), (H,)
    W_hy, b_y = weights["W_hy"], weights["b_y"]  # (H, C), (C,)

    h = [np.zeros(len(W_hh))]  # h[0] is the start, and h[t + 1] the state after word t
    for token in tokens:
        h.append(np.tanh(W_xh[token] + h[-1] @ W_hh + b_h))  # (2)
    y = h[-1] @ W_hy + b_y  # (3)
    p = np.exp(y - y.max()) / np.exp(y - y.max()).sum()  # (4)
    loss = -np.log(p[label])  # (5)

    grads = {name: np.zeros_like(value) for name, value in weights.items()}
    # Your turn. The numbers are the equations of docs/bptt.md.
    # Start from dy (6), which gives grads["W_hy"], grads["b_y"] (7) and dh (8).
    # Then, from the last word to the first: dz (9), the sums (10) and (12), and the next dh (11).
    return loss, grads
'''


class Case(NamedTuple):
    weights: Weights
    tokens: Array
    label: int

    def __str__(self) -> str:
        (V, H), C = self.weights["W_xh"].shape, len(self.weights["b_y"])
        return f"tokens {self.tokens.tolist()}, label {self.label} (V={V}, H={H}, C={C})"


def cases() -> list[Case]:
    """Smallest first. Weights are large and non-symmetric: tiny ones hide a missing transpose."""
    rng = np.random.default_rng(0)
    small = [[1], [1, 2], [2, 2], [3, 0, 1], [1, 0, 1]]
    texts = [(tokens, 4, 3, 2) for tokens in small]
    texts += [
        (rng.integers(V, size=n).tolist(), V, H, C) for n, V, H, C in [(6, 5, 5, 5), (12, 7, 6, 3)]
    ]
    found = []
    for i, (tokens, V, H, C) in enumerate(texts):
        shapes = {"W_xh": (V, H), "W_hh": (H, H), "b_h": (H,), "W_hy": (H, C), "b_y": (C,)}
        weights = {name: rng.normal(0, 0.5, shape) for name, shape in shapes.items()}
        found.append(Case(weights, np.array(tokens), (i + 1) % C))
    return found


def _named(loss: Any, grads: Mapping[str, Any]) -> dict[str, Any]:
    return {"loss": loss} | {f"d{name}": grad for name, grad in grads.items()}


def _run(candidate: Candidate, case: Case) -> dict[str, Any]:
    """The candidate's results, or an AssertionError if they cannot even be compared."""
    weights = {name: value.copy() for name, value in case.weights.items()}
    try:
        with np.errstate(all="ignore"):
            result = candidate(weights, case.tokens.copy(), case.label)
    except (Exception, SystemExit) as error:
        raise AssertionError(f"On {case}, your function raised {described(error)}") from error

    def require(holds: Any, problem: str) -> None:
        if not holds:
            raise AssertionError(f"On {case}, {problem}.")

    pair = isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping)
    require(pair, f"expected (loss, grads) with grads a dict, but got {result!r:.60}")
    loss, grads = result
    changed = [k for k, value in case.weights.items() if not np.array_equal(weights.get(k), value)]  # type: ignore[arg-type]
    require(not changed, f"your function changed the weights {changed}; it must only read them")
    missing = [name for name in weights if name not in grads]
    require(not missing, f"grads is missing the keys {missing}; it has {list(grads)}")

    found = _named(loss, {name: grads[name] for name in case.weights})
    for name, expected in _named(0.0, case.weights).items():
        try:
            value = found[name] = np.array(found[name], float)
        except (TypeError, ValueError, RuntimeError):
            require(False, f"{name} is not an array of numbers")
        shape = np.shape(expected)
        require(
            value.shape == shape, f"{name} has shape {value.shape}, but must have shape {shape}"
        )
        require(np.isfinite(value).all(), f"{name} holds NaN or infinity")
    return found


def described(error: BaseException) -> str:
    """The error, and the deepest line of the file that we called into."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


def _diagnosis(results: list[tuple[Case, dict[str, Any], dict[str, Any]]]) -> list[str]:
    """Advice, given only where it explains the numbers of every case."""

    def always(holds: Callable[[Any, Any], bool], name: str) -> bool:
        return all(holds(found[name], right[name]) for _, found, right in results)

    def equal(a: Any, b: Any) -> bool:
        return relative_error(a, b) <= TOLERANCE

    wrong = [name for name in results[0][2] if not always(equal, name)]
    if all(always(lambda a, b: relative_error(a, b) < 1e-4, name) for name in wrong):
        return ["The errors are tiny: look for float32, or for an epsilon added inside the log."]
    if all(always(lambda a, b: equal(-a, b), name) for name in wrong):
        return [f"Likely mistake: a flipped sign in {', '.join(wrong)}. dy is p - onehot(label)."]
    if "loss" in wrong:
        return ["The loss is wrong, so mend the forward pass first (equations 2 to 5)."]
    for count in range(1, 4):
        for names in itertools.combinations(faults.FAULTS, count):
            if all(
                max(
                    errors(
                        found,
                        _named(
                            *faults.loss_and_grads(case.weights, case.tokens, case.label, names)
                        ),
                    ).values()
                )
                <= TOLERANCE
                for case, found, _ in reversed(results)
            ):
                return [f"Likely mistake: {faults.FAULTS[name]}." for name in names]
    if all(always(lambda a, b: not a.any(), name) for name in wrong):
        return [f"{', '.join(wrong)}: still all zeros, so that part is left to write."]
    return ["The numbers match no mistake that we know. Work through that case by hand."]


def check_backward(loss_and_grads: Candidate) -> None:
    """Checks `loss_and_grads(weights, tokens, label) -> (loss, grads)` on texts of rising length.

    Raises AssertionError with the smallest failing case, the wrong gradients and the likely cause.
    """
    __tracebackhide__ = True
    results = []
    for case in cases():
        right = elman.loss_and_grads(
            case.weights, case.tokens[None], [len(case.tokens)], [case.label]
        )
        results.append((case, _run(loss_and_grads, case), _named(*right)))
    for case, found, expected in results:
        sizes = errors(found, expected)
        if wrong := [f"{name} (error {e:.2g})" for name, e in sizes.items() if e > TOLERANCE]:
            lines = [f"Smallest failing case: {case}.", f"Wrong: {', '.join(wrong)}."]
            raise AssertionError("\n".join(lines + _diagnosis(results)))
