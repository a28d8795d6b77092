"""How far apart two results are."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array

TOLERANCE = {"float64": 1e-10, "float32": 1e-4}
Results = Mapping[str, ArrayLike]


def relative_error(found: ArrayLike, expected: ArrayLike) -> float:
    """‖a - b‖ / ‖b‖, or ‖a‖ where b is zero. Another shape or a NaN is infinitely far."""
    a, b = np.asarray(found, float), np.asarray(expected, float)
    if a.shape != b.shape:
        return np.inf
    error = _norm(a - b) / (_norm(b) or 1)
    return np.inf if np.isnan(error) else error


def _norm(a: Array) -> float:
    """np.linalg.norm would wake BLAS's threads, which then hold up torch's."""
    return float(np.sqrt(np.square(a).sum()))


def errors(found: Results, expected: Results) -> dict[str, float]:
    return {name: relative_error(found.get(name, np.nan), expected[name]) for name in expected}


def assert_close(found: Results, expected: Results, tolerance: float) -> None:
    """Raises an AssertionError that names each tensor that is off, and by how much."""
    wrong = [f"{name} by {e:.2e}" for name, e in errors(found, expected).items() if e > tolerance]
    if wrong:
        raise AssertionError(f"off (relative error, allowed {tolerance:g}): {', '.join(wrong)}")
