"""The recurrence on CUDA: cuDNN through torch, or the Triton kernel."""

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor

from rnn_torch.kernels.table import kernels_on
from rnn_torch.ops import host
from rnn_torch.ops.builtin import builtin
from rnn_torch.ops.layer import TENSORS, Layer, Outputs

if TYPE_CHECKING:
    from rnn_torch.kernels.gpu.recurrence import ElmanKernel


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


def cudnn(layer: Layer) -> Outputs:
    if torch.is_grad_enabled():
        return CuDNN.apply(*layer)
    with _full_float32():
        return builtin(layer)


class CuDNN(torch.autograd.Function):
    """`builtin` with TF32 off in both passes, and with the double backward that cuDNN lacks."""

    @staticmethod
    def forward(ctx: Any, *fields: Any) -> Outputs:
        ctx.flags = fields[TENSORS:]
        ctx.save_for_backward(*fields[:TENSORS])
        needs = zip(fields[:TENSORS], ctx.needs_input_grad, strict=False)
        ctx.inputs = [x.detach().requires_grad_() if needed else x for x, needed in needs]
        with torch.set_grad_enabled(any(ctx.needs_input_grad)), _full_float32():
            ctx.outputs = builtin(Layer(*ctx.inputs, *ctx.flags))
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        if host.needs_plain(*upstream):
            return host.plain_layer_gradients(ctx.saved_tensors, ctx.flags, upstream)
        with _full_float32():
            grads = host.gradients(ctx.outputs, ctx.inputs, upstream, retain_graph=True)
        return *grads, *(None for _ in ctx.flags)


def triton(layer: Layer) -> Outputs:
    z = layer.from_x() if layer.b_hh is None else layer.from_x() + layer.b_hh
    return Triton.apply(*layer._replace(x=z, W_xh=None, b_xh=None, b_hh=None))


def _kernel_of(layer: Layer) -> "ElmanKernel":
    return cast("ElmanKernel", kernels_on("cuda")[layer.mode])


class Triton(torch.autograd.Function):
    """An Elman layer whose x has been projected."""

    @staticmethod
    def forward(ctx: Any, *fields: Any) -> Outputs:
        layer = Layer(*fields)
        z, lengths = layer.x, layer.lengths
        if lengths is None:
            lengths = torch.full(z.shape[1:2], len(z), device=z.device)
        h, h_n = _kernel_of(layer).forward(z, layer.W_hh.T, layer.start[0][0], lengths)
        ctx.flags = fields[TENSORS:]
        ctx.save_for_backward(h, *layer._replace(lengths=lengths)[:TENSORS])
        return h[1:].clone(), h_n[None].clone()

    @staticmethod
    def backward(ctx: Any, dstates: Tensor, dh_n: Tensor) -> tuple[Tensor | None, ...]:
        h, *tensors = ctx.saved_tensors
        if host.needs_plain(dstates, dh_n):
            return host.plain_layer_gradients(tensors, ctx.flags, (dstates, dh_n))
        layer: Any = Layer(*tensors, *ctx.flags)
        dz, dh_0 = _kernel_of(layer).backward(h, layer.W_hh.T, layer.lengths, dstates, dh_n[0])
        grads = {"x": dz, "W_hh": dz.flatten(0, 1).T @ h[:-1].flatten(0, 1), "h_0": dh_0[None]}
        return tuple(map(grads.get, Layer._fields))
