"""The comparison must fail when a backward pass is wrong."""

import numpy as np
import pytest

from rnn_torch.models.registry import ELMAN
from rnn_torch.teaching import faults
from rnn_torch.teaching.measure import TOLERANCE, assert_close, errors, relative_error
from rnn_torch.teaching.parity import random_case, results


def found_and_expected(case, names):
    tokens = case.tokens[0, : case.lengths[0]]
    loss, grads = faults.loss_and_grads(case.weights, tokens, case.labels[0], names)
    expected = results(case, "autograd")
    del expected["logits"]
    return {"loss": loss} | {f"d{name}": grad for name, grad in grads.items()}, expected


def test_with_no_fault_it_is_right():
    assert_close(*found_and_expected(random_case(ELMAN, 0, [12]), []), 1e-10)


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_each_fault_is_caught_and_the_tensor_named(fault):
    tensor = "dW_hy" if fault == "last" else "d(W_xh|W_hh|b_h)"
    with pytest.raises(AssertionError, match=rf"{tensor} by \d\.\d\de"):
        assert_close(
            *found_and_expected(random_case(ELMAN, 0, [12]), [fault]), TOLERANCE["float32"]
        )


def test_tiny_weights_would_hide_a_missing_transpose():
    case = random_case(ELMAN, 0, [8])
    tiny = case._replace(weights={name: value / 400 for name, value in case.weights.items()})
    assert errors(*found_and_expected(case, ["transpose"]))["dW_xh"] > 0.3
    assert errors(*found_and_expected(tiny, ["transpose"]))["dW_xh"] < 0.01


def test_the_measure():
    assert relative_error([3, 5], [3, 4]) == pytest.approx(1 / 5)
    assert relative_error([0, 2], [0, 0]) == 2
    assert relative_error([np.nan], [1]) == relative_error([1], [[1]]) == np.inf
    with pytest.raises(AssertionError, match="dW by inf"):
        assert_close({}, {"dW": np.ones(2)}, 1)
