"""Every private name of torch's that we use. Look here first when its version moves.

A module with impl="autograd" calls none of these.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def library_path() -> str:
    """torch's compiled extension, through which its OpenMP library can be reached."""
    return torch._C.__file__


def transformed() -> bool:
    """Whether torch.func or forward-mode differentiation is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_batched_gradient(grad: Tensor) -> bool:
    return torch._C._functorch.is_legacy_batchedtensor(grad)


def any_autocast() -> bool:
    return torch._C._is_any_autocast_enabled()


def exporting() -> bool:
    """In torch 2.11, the public `is_exporting()` holds under torch.compile too."""
    return torch.compiler._is_exporting_flag


def scan(step: Any, start: Any, inputs: Any) -> Any:
    from torch._higher_order_ops.scan import scan

    return scan(step, start, inputs)


def rows_and_values(sparse: Tensor) -> tuple[Tensor, Tensor]:
    """A sparse gradient as it stands. The public names would first sort and merge its rows."""
    return sparse._indices()[0], sparse._values()
