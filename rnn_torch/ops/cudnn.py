"""The recurrence by cuDNN, through torch."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from rnn_torch.ops import host
from rnn_torch.ops.builtin import builtin
from rnn_torch.ops.layer import TENSORS, Layer, Outputs


class _FullFloat32:
    """cuDNN defaults to TF32, whose 10 bits lose the small changes to a near-identity W_hh.

    The setting is global, so the first call to come changes it and the last to leave puts it back.
    """

    def __init__(self) -> None:
        self.lock, self.calls = threading.Lock(), 0
        self.changed: list[tuple[Any, str]] = []

    def _change(self) -> None:
        """From the top down: once set, a level could never be made to inherit again."""
        levels: list[Any] = [torch.backends, torch.backends.cudnn, torch.backends.cudnn.rnn]
        for level in levels:
            if "ieee" not in (level.fp32_precision, levels[-1].fp32_precision):
                self.changed.append((level, level.fp32_precision))
                level.fp32_precision = "ieee"

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if self.calls == 0:
                self._change()
            self.calls += 1
        try:
            yield
        finally:
            with self.lock:
                self.calls -= 1
                while self.calls == 0 and self.changed:
                    level, before = self.changed.pop()
                    level.fp32_precision = before


_full_float32 = _FullFloat32()


def _precision_of(layer: Layer) -> contextlib.AbstractContextManager[None]:
    return _full_float32() if layer.full_precision else contextlib.nullcontext()


def cudnn(layer: Layer) -> Outputs:
    if torch.is_grad_enabled():
        return CuDNN.apply(*layer)
    with _precision_of(layer):
        return builtin(layer)


class CuDNN(torch.autograd.Function):
    """`builtin` at one precision in both passes, and with the double backward that cuDNN lacks."""

    @staticmethod
    def forward(ctx: Any, *fields: Any) -> Outputs:
        ctx.flags = fields[TENSORS:]
        ctx.save_for_backward(*fields[:TENSORS])
        needs = zip(fields[:TENSORS], ctx.needs_input_grad, strict=False)
        ctx.inputs = [x.detach().requires_grad_() if needed else x for x, needed in needs]
        ctx.layer = Layer(*ctx.inputs, *ctx.flags)
        with torch.set_grad_enabled(any(ctx.needs_input_grad)), _precision_of(ctx.layer):
            ctx.outputs = builtin(ctx.layer)
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        if host.needs_plain(*upstream):
            return host.plain_layer_gradients(ctx.saved_tensors, ctx.flags, upstream)
        with _precision_of(ctx.layer):
            grads = host.gradients(ctx.outputs, ctx.inputs, upstream, retain_graph=True)
        return *grads, *(None for _ in ctx.flags)
