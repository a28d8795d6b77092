"""How far apart two results are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

TOLERANCE = {"float64": 1e-10, "float32": 1e-4}


def relative_error(found: Any, expected: Any) -> float:
    """‖a - b‖ / ‖b‖, or ‖a‖ where b is zero. Another shape or a NaN is infinitely far."""
    a, b = np.asarray(found, float), np.asarray(expected, float)
    if a.shape != b.shape:
        return np.inf
    error = float(np.linalg.norm(a - b) / (np.linalg.norm(b) or 1))
    return np.inf if np.isnan(error) else error


def errors(found: Mapping[str, Any], expected: Mapping[str, Any]) -> dict[str, float]:
    return {name: relative_error(found.get(name, np.nan), expected[name]) for name in expected}


def assert_close(found: Mapping[str, Any], expected: Mapping[str, Any], tolerance: float) -> None:
    """Raises an AssertionError that names each tensor that is off, and by how much."""
    wrong = [f"{name} by {e:.2e}" for name, e in errors(found, expected).items() if e > tolerance]
    if wrong:
        raise AssertionError(f"off (relative error, allowed {tolerance:g}): {', '.join(wrong)}")
