"""What the kernels need from torch, and when they must stand aside for its plain operations."""

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from rnn_torch.kernels.threads import Team
from rnn_torch.kernels.tiles import Array

IMPLS = ("auto", "autograd", "fused")
_ABSENT = {torch.float32: np.empty((0, 0), "f4"), torch.float64: np.empty((0, 0), "f8")}


def _openmp_launcher() -> int:
    """The address of GOMP_parallel in torch's OpenMP library, or 0 if it has none."""
    try:
        library = ctypes.CDLL(torch._C.__file__)
        launch, pause = library.GOMP_parallel, library.omp_pause_resource_all
    except (OSError, AttributeError):
        return 0
    # A forked child would wait forever on its parent's idle workers, so end those first (1: soft).
    os.register_at_fork(before=lambda: pause(1))
    return ctypes.cast(launch, ctypes.c_void_p).value or 0


_LAUNCHER = _openmp_launcher()


def team() -> Team:
    return Team(_LAUNCHER, torch.get_num_threads() if _LAUNCHER else 1)


def checked_impl(impl: str) -> str:
    if impl not in IMPLS:
        raise ValueError(f"impl must be one of {', '.join(IMPLS)}, not {impl!r}")
    return impl


def transformed() -> bool:
    """Whether torch.func or forward-mode differentiation is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def recording() -> bool:
    """Whether a graph is being captured, so that tensors hold no values to look at."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def on_kernels(impl: str, weight: Tensor, scale: Tensor | None = None) -> bool:
    """Whether a CPU kernel can be called directly. None of them differentiates by the scales."""
    return (
        impl != "autograd"
        and not recording()
        and weight.is_cpu
        and weight.dtype in _ABSENT
        and type(weight) in (Tensor, torch.nn.Parameter)
        and not transformed()
        and (scale is None or not scale.requires_grad)
    )


def matrices(dtype: torch.dtype, *tensors: Tensor | None) -> list[Array]:
    """Each tensor's rows, as an array on the same memory if it is contiguous. None has no rows."""
    arrays = []
    for tensor in tensors:
        if tensor is None:
            arrays.append(_ABSENT[dtype])
            continue
        if tensor.dtype != dtype:
            raise ValueError(f"expected {dtype} like the other tensors, but got {tensor.dtype}")
        array = tensor.contiguous().numpy()
        arrays.append(array if array.ndim == 2 else array.reshape(-1, array.shape[-1]))
    return arrays


def needs_plain(*upstream: Tensor | None) -> bool:
    """Whether this backward pass is itself being differentiated or batched."""
    batched = torch._C._functorch.is_legacy_batchedtensor
    return (
        torch.is_grad_enabled()
        or transformed()
        or any(grad is not None and batched(grad) for grad in upstream)
    )


def plain_gradients(
    plain: Callable[..., Any], inputs: Sequence[Tensor | None], upstream: Sequence[Tensor | None]
) -> list[Tensor | None]:
    """The gradients of `plain(*inputs)`, by running it again under autograd."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast("cpu", enabled=False):
        # With tied weights, each use must get its own share only: an alias keeps them apart.
        aliases = [x.view_as(x) if x is not None and x.requires_grad else x for x in inputs]
        outputs = plain(*aliases)
    return gradients(outputs, aliases, upstream, create_graph=differentiable)


def gradients(
    outputs: Any, inputs: Sequence[Tensor | None], upstream: Sequence[Tensor | None], **how: bool
) -> list[Tensor | None]:
    """autograd.grad, with None for whatever is absent or constant."""
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    pairs = zip(outputs, upstream, strict=True)
    used = [(y, grad) for y, grad in pairs if grad is not None and y.requires_grad]
    wanted = {i: x for i, x in enumerate(inputs) if x is not None and x.requires_grad}
    if not used:
        return [None] * len(inputs)
    ends, grads = zip(*used, strict=True)
    found = torch.autograd.grad(ends, list(wanted.values()), grads, allow_unused=True, **how)
    by_input = dict(zip(wanted, found, strict=True))
    return [by_input.get(i) for i in range(len(inputs))]
