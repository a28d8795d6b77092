"""Every private name of torch's that we use. Look here first when its version moves.

A module with impl="autograd" calls none of these.
"""

import contextlib
from collections.abc import Iterator, Sequence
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
    """In torch 2.11, the public name holds under torch.compile too. In 2.16 the flag is gone."""
    return getattr(torch.compiler, "_is_exporting_flag", torch.compiler.is_exporting())


def scan(step: Any, start: Any, inputs: Any) -> Any:
    from torch._higher_order_ops.scan import scan

    return scan(step, start, inputs)


@contextlib.contextmanager
def autograd_inside_an_operator() -> Iterator[None]:
    """The dispatcher turns it off there."""
    keys, turn_off = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with turn_off(keys.AutogradFunctionality, False), turn_off(keys.ADInplaceOrView, False):
        yield


def rows_and_values(sparse: Tensor) -> tuple[Tensor, Tensor]:
    """A sparse gradient as it stands. The public names would first sort and merge its rows."""
    return sparse._indices()[0], sparse._values()


def clipped_each(grads: list[Tensor], limits: list[float]) -> Sequence[Tensor]:
    """grad / max(‖grad‖ / limit, 1). Each of these operations takes a whole list in one launch."""
    excess = torch._foreach_div(torch._foreach_norm(grads), limits)
    torch._foreach_clamp_min_(excess, 1)
    return torch._foreach_div(grads, excess)


def add_products(totals: list[Tensor], a: list[Tensor], b: list[Tensor], factor: float) -> None:
    torch._foreach_addcmul_(totals, a, b, factor)


def cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def attributes(module: torch.nn.Module, names: Sequence[str]) -> list[Any]:
    """As `getattr` gives them, which for a parameter takes ten times as long."""
    parameters = module._parameters
    return [parameters[name] if name in parameters else getattr(module, name) for name in names]
