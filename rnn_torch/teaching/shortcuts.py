"""Names the shortcuts that tutorials take: truncating, clipping and dividing by the length.

Each is a fair thing to do in training, but what comes out is not the gradient.
"""

from collections.abc import Sequence

import numpy as np

from rnn_torch.teaching.cases import Outcome, is_equal

THROUGH_TIME = "dW_xh", "dW_hh", "db_h"  # the gradients that can grow large
SHRUNK = 10  # a large gradient comes out so many times smaller, in proportion, than a small one


def division(outcomes: Sequence[Outcome], wrong: Sequence[str]) -> list[str]:
    def is_divided(name: str) -> bool:
        return all(
            is_equal(found[name] * len(case.tokens), right[name]) for case, found, right in outcomes
        )

    if divided := list(filter(is_divided, wrong)):
        return [
            f"Likely mistake: dividing by T in {', '.join(divided)}. A text has one loss, and a "
            "weight's gradient is the sum over the steps, not their mean (equation 10)."
        ]
    return []


def truncation(long: Outcome) -> list[str]:
    """No word of the long text repeats, so a row of dW_xh shows whether its step was reached."""
    tokens = long.case.tokens
    reached = np.abs(long.found["dW_xh"][tokens]).sum(axis=1) > 0
    steps = int(reached.sum())
    if 0 < steps < len(tokens) and reached[-steps:].all():
        return [
            f"Likely mistake: truncated backpropagation. On a text of {len(tokens)} words, only "
            f"the last {steps} get a gradient; the loop must go back to the first."
        ]
    return []


def clipping(small: Outcome, large: Outcome) -> list[str]:
    def share_kept(outcome: Outcome, name: str) -> float:
        return float(
            np.linalg.norm(outcome.found[name]) / (np.linalg.norm(outcome.right[name]) or 1)
        )

    advice = "Return the gradients as they are; clipping belongs in the update."
    for name in THROUGH_TIME:
        found, right = large.found[name], large.right[name]
        limit = np.abs(found).max()
        if limit and not is_equal(found, right) and is_equal(found, np.clip(right, -limit, limit)):
            return [f"Likely mistake: gradient clipping, at ±{limit:g}. {advice}"]
    if any(0 < SHRUNK * share_kept(large, name) < share_kept(small, name) for name in THROUGH_TIME):
        return [f"Likely mistake: gradient clipping, by the norm or inside the loop. {advice}"]
    return []
