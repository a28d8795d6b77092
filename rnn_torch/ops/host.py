"""What the kernels need from torch, and when they must stand aside for its plain operations."""

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from manual.words import Array
from rnn_torch.kernels.interface import Team
from rnn_torch.ops import internals
from rnn_torch.ops.crowding import Crowding
from rnn_torch.ops.layer import Layer, Outputs, step_by_step, through

FLOATS: dict[torch.dtype, np.dtype] = {
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
}
ORDINARY = Tensor, torch.nn.Parameter  # a subclass may hold anything
_OMP_PAUSE_SOFT = 1


class _OpenMP(NamedTuple):
    launcher: int = 0  # the address of GOMP_parallel
    set_threads: Callable[[int], object] = lambda count: None  # for the calling thread alone


@functools.cache
def _openmp() -> _OpenMP:
    """torch's library, if it has GNU's."""
    try:
        library = ctypes.CDLL(internals.library_path())
        launch, pause = library.GOMP_parallel, library.omp_pause_resource_all
    except (OSError, AttributeError):
        return _OpenMP()
    # A forked child would wait forever on its parent's idle workers, so end those first.
    os.register_at_fork(before=lambda: pause(_OMP_PAUSE_SOFT))
    return _OpenMP(ctypes.cast(launch, ctypes.c_void_p).value or 0, library.omp_set_num_threads)


class _Share(threading.local):
    threads: int | None = None  # or else as many as torch has
    crowding: Crowding | None = None


_share = _Share()


def team() -> Team:
    is_crowded = _share.crowding is not None and _share.crowding.is_crowded()
    return Team(_share.threads or torch.get_num_threads(), _openmp().launcher, is_crowded)


@contextlib.contextmanager
def on_threads(count: int) -> Iterator[None]:
    """For training by kernels in this Python thread, while other threads may use other cores.

    The kernels get so many threads, unless the machine is crowded. torch's own operations are
    small there, so they get one, and have none to wait for.
    """
    torchs = torch.get_num_threads()
    _share.threads, _share.crowding = count, Crowding() if count > 1 else None
    _openmp().set_threads(1)
    try:
        yield
    finally:
        _share.threads = _share.crowding = None
        _openmp().set_threads(torchs)


def is_recording() -> bool:
    """Whether a graph is being captured, so that tensors hold no values to look at."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def as_rows(*tensors: Tensor | None) -> list[Array | None]:
    """Each tensor's rows, as an array on the same memory if it is contiguous."""
    arrays = []
    for tensor in tensors:
        array = None if tensor is None else tensor.contiguous().numpy()
        if array is not None and array.ndim != 2:
            array = array.reshape(-1, array.shape[-1])
        arrays.append(array)
    return arrays


def needs_plain(*upstream: Tensor | None) -> bool:
    """Whether this backward pass is itself being differentiated or batched."""
    return (
        torch.is_grad_enabled()
        or internals.transformed()
        or any(grad is not None and internals.is_batched_gradient(grad) for grad in upstream)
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


def plain_layer_gradients(
    tensors: Sequence[Tensor | None], flags: Sequence[Any], upstream: Sequence[Tensor | None]
) -> tuple[Tensor | None, ...]:
    """One for each field of the `Layer`."""

    def plain(*inputs: Any) -> Outputs:
        return through(step_by_step, Layer(*inputs, *flags))

    return *plain_gradients(plain, tensors, upstream), *(None for _ in flags)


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
