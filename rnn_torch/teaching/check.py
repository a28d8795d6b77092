"""Checks someone's own backward pass for a one-hot recurrent model, and names likely mistakes."""

import itertools
import re
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array, Weights
from rnn_torch.errors import InputError
from rnn_torch.models import registry
from rnn_torch.teaching import cases, faults, gated_faults, shortcuts, templates
from rnn_torch.teaching.cases import TOLERANCE, Case, Outcome, is_equal
from rnn_torch.teaching.measure import errors, relative_error

TINY = 1e-4
ONE_NUMBER = ".T does nothing to a 1-D array, and @ then gives one number. Use np.outer(a, b)."
WHERE_TO_LOOK = {
    "loss": "it comes from the forward pass",
    "db_y": "it is dy itself (equations 6 and 7)",
    "dW_hy": "dy is right, so look at equation 7",
    "db_h": "it is the sum of dz, so look at how dz and dh are worked out, from equation 8 on",
    "db_hh": "it is the sum of the gradients of the product with W_hh (equation 35)",
    "dW_hh": "dz is right, so look at its product with h (equation 10)",
    "dW_xh": "dz is right, so look at the row that it is added to (equation 12)",
}
Candidate = Callable[[Weights, Array, int], object]


class Exercise(NamedTuple):
    architecture: registry.Architecture
    template: str
    mistaken: Callable[..., tuple[float, Weights]]  # a `Candidate` that also takes faults' names
    faults: Mapping[str, str]  # with their hints
    most_faults: int  # that are looked for at once


EXERCISES = {
    "elman": Exercise(registry.ELMAN, templates.ELMAN, faults.loss_and_grads, faults.FAULTS, 3),
    "gru": Exercise(registry.GRU, templates.GRU, gated_faults.gru, gated_faults.GRU_FAULTS, 2),
    "lstm": Exercise(registry.LSTM, templates.LSTM, gated_faults.lstm, gated_faults.LSTM_FAULTS, 2),
}


def exercise_for(model: str) -> Exercise:
    if model not in EXERCISES:
        raise InputError(f"--model must be one of {', '.join(EXERCISES)}, not {model!r}")
    return EXERCISES[model]


def _named(loss: float, grads: Weights) -> Weights:
    return {"loss": np.asarray(loss)} | {f"d{name}": grad for name, grad in grads.items()}


def results_of(candidate: Candidate, case: Case) -> Weights:
    """The candidate's results, or an AssertionError if they cannot even be compared."""
    weights = {name: value.copy() for name, value in case.weights.items()}
    try:
        with np.errstate(all="ignore"):
            result: Any = candidate(weights, case.tokens.copy(), case.label)
    except (Exception, SystemExit) as error:
        line = _their_frames(error)[-1].line if _their_frames(error) else ""
        hint = (
            f"\nLikely mistake: {ONE_NUMBER}"
            if re.search(r"(h\[.*\]|h)\.T *(@|\.dot)", line or "")
            else ""
        )
        raise AssertionError(f"On {case}, your function raised {described(error)}{hint}") from error

    def require(holds: object, problem: str) -> None:
        if not holds:
            raise AssertionError(f"On {case}, {problem}.")

    pair = isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping)
    require(pair, f"expected (loss, grads) with grads a dict, but got {result!r:.60}")
    loss, grads = result
    changed = [k for k, value in case.weights.items() if not np.array_equal(weights.get(k), value)]  # type: ignore[arg-type]
    require(not changed, f"your function changed the weights {changed}; it must only read them")
    misnamed = [name for name in weights if f"d{name}" in grads]
    require(not misnamed, f"grads has a key with a d before it; its keys must be {list(weights)}")
    missing = [name for name in weights if name not in grads]
    require(not missing, f"grads is missing the keys {missing}; it has {list(grads)}")

    found = {"loss": loss} | {f"d{name}": grads[name] for name in case.weights}
    for name, expected in _named(0.0, case.weights).items():
        try:
            value = found[name] = np.array(found[name], float)
        except (TypeError, ValueError, RuntimeError):
            require(False, f"{name} is not an array of numbers")
        shape = np.shape(expected)
        hint = f". Likely mistake: {ONE_NUMBER[:-1]}" if value.ndim == 0 else ""
        problem = f"{name} has shape {value.shape}, but must have shape {shape}{hint}"
        require(value.shape == shape, problem)
        require(np.isfinite(value).all(), f"{name} holds NaN or infinity")
    return found


def _their_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Those in the file that we called into."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    return [frame for frame in frames if frame.filename == frames[0].filename]


def described(error: BaseException) -> str:
    theirs = _their_frames(error)
    place = f" at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


def _hints(exercise: Exercise, outcomes: list[Outcome], compared: list[str]) -> list[str]:
    """For the fewest faults that give the same numbers in every case."""

    def explain(names: tuple[str, ...], outcome: Outcome) -> bool:
        theirs = _named(*exercise.mistaken(*outcome.case[:3], names))
        return all(is_equal(outcome.found[name], theirs[name]) for name in compared)

    in_forward = compared == ["loss"]
    known = [name for name in exercise.faults if name.startswith("forward:") == in_forward]
    for count in range(1, exercise.most_faults + 1):
        for names in itertools.combinations(known, count):
            if all(explain(names, outcome) for outcome in outcomes[1:] + outcomes[:1]):
                return [f"Likely mistake: {exercise.faults[name]}." for name in names]
    return []


def _diagnosis(exercise: Exercise, outcomes: list[Outcome]) -> list[str]:
    """Advice, given only where it explains the numbers of every case."""

    def always(holds: Callable[[Array, Array], bool], name: str) -> bool:
        return all(holds(found[name], right[name]) for _, found, right in outcomes)

    everything = list(outcomes[0].right)
    wrong = [name for name in everything if not always(is_equal, name)]
    if not wrong:
        return []
    if all(always(lambda a, b: relative_error(a, b) < TINY, name) for name in wrong):
        return ["The errors are tiny: look for float32, or for an epsilon added inside the log."]
    if all(always(lambda a, b: is_equal(-a, b), name) for name in wrong):
        return [f"Likely mistake: a flipped sign in {', '.join(wrong)}. dy is p - onehot(label)."]
    if divided := shortcuts.division(outcomes, wrong):
        return divided
    if "loss" in wrong:
        first = "The loss is wrong, so mend the forward pass first."
        return [first, *_hints(exercise, outcomes, ["loss"])]
    if hints := _hints(exercise, outcomes, everything):
        return hints
    if all(always(lambda a, b: not a.any(), name) for name in wrong):
        return [f"{', '.join(wrong)}: still all zeros, so that part is left to write."]
    return []


def _wrong(outcome: Outcome) -> dict[str, float]:
    return {name: e for name, e in errors(outcome.found, outcome.right).items() if e > TOLERANCE}


def _first_wrong_numbers(outcome: Outcome) -> list[str]:
    """Of the gradients that are wrong, the one that the backward pass comes to first."""
    name = next(name for name in WHERE_TO_LOOK if name in _wrong(outcome))
    yours, right = (np.array2string(each[name], precision=4) for each in outcome[1:])
    return [
        f"The numbers match no mistake that we know. Begin with {name}: {WHERE_TO_LOOK[name]}.",
        f"Yours:\n{yours}\nRight:\n{right}",
    ]


def check_backward(loss_and_grads: Candidate, model: str = "elman") -> None:
    """Checks `loss_and_grads(weights, tokens, label) -> (loss, grads)` on texts of rising length.

    `model` is "elman", "gru" or "lstm". Raises AssertionError with the smallest failing case, the
    wrong gradients and the likely cause.
    """
    __tracebackhide__ = True
    exercise = exercise_for(model)
    architecture = exercise.architecture

    def outcome_of(case: Case) -> Outcome:
        batch = case.tokens[None], np.array([len(case.tokens)]), np.array([case.label])
        right = _named(*architecture.twin.loss_and_grads(case.weights, *batch))
        return Outcome(case, results_of(loss_and_grads, case), right)

    outcomes: list[Outcome] = []
    for case in cases.ordinary(architecture):
        try:
            outcomes.append(outcome_of(case))
        except AssertionError:
            if not any(map(_wrong, outcomes)):  # else a smaller case shows more than this crash
                raise
            break
    advice = _diagnosis(exercise, outcomes)
    if not advice:
        large = outcome_of(cases.with_large_gradients(architecture))
        long = outcome_of(cases.with_a_long_memory(architecture))
        advice = shortcuts.clipping(outcomes[1], large) + shortcuts.truncation(long)
        outcomes += [large, long]
    for outcome in outcomes:
        if wrong := _wrong(outcome):
            listed = ", ".join(f"{name} (error {error:.2g})" for name, error in wrong.items())
            lines = [f"Smallest failing case: {outcome.case}.", f"Wrong: {listed}."]
            raise AssertionError("\n".join(lines + (advice or _first_wrong_numbers(outcome))))


def over_a_batch(
    candidate: Candidate, weights: Weights, tokens: Array, lengths: Array, labels: Array
) -> tuple[float, Weights]:
    """The mean of its results on each text, which is what a twin gives for the batch."""
    loss, grads = 0.0, {name: np.zeros_like(value) for name, value in weights.items()}
    for text, length, label in zip(tokens, lengths, labels.tolist(), strict=True):
        found = results_of(candidate, Case(weights, text[:length], label))
        loss += float(found["loss"])
        for name in grads:
            grads[name] += found[f"d{name}"]
    return loss / len(labels), {name: grad / len(labels) for name, grad in grads.items()}
