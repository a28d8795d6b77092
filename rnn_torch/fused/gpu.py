"""The recurrence on CUDA: cuDNN through torch, or the Triton kernel."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from rnn_torch.fused import host
from rnn_torch.fused.layer import Loop, step_by_step
from rnn_torch.modules.cells import Cell
from rnn_torch.modules.words import is_recording

MAX_TRITON_HIDDEN = 128  # W_hh must fit in a block's registers
MAX_CUDNN_STEPS = 65_535
_precision_lock = threading.Lock()


def loop(impl: str, x: Tensor, hidden_size: int) -> Loop:
    """The loop for this device. "auto" leaves Triton out until it has won on real hardware."""
    if x.is_cuda and impl == "fused" and hidden_size <= MAX_TRITON_HIDDEN:
        return Triton.apply
    if x.is_cuda:
        return builtin if torch.compiler.is_compiling() else CuDNN.apply
    if impl == "fused" and not x.is_cpu:
        raise ValueError(f'there is no fused kernel for {x.device.type}; use impl="auto"')
    return step_by_step


def builtin(
    cell: Cell, z: Tensor, W_hh: Tensor, h_0: Tensor, lengths: Tensor | None
) -> tuple[Tensor, Tensor]:
    """torch's own RNN operation. It insists on projecting its input, so it gets the identity."""
    H = W_hh.shape[0]
    identity = torch.eye(H, dtype=z.dtype, device=z.device)
    # cuDNN wants one buffer, with room for two biases.
    weights = torch.cat([identity, W_hh.T, z.new_zeros(2, H)]).split([H, H, 2])[:2]
    # cuDNN keeps what backward needs only when training, and a trace serves both kinds of call.
    training = torch.is_grad_enabled() or torch.jit.is_tracing()
    pieces, h_n = [], h_0[None].contiguous()
    for piece in [z] if is_recording() else z.split(MAX_CUDNN_STEPS):
        states, h_n = cell.builtin(piece, h_n, weights, False, 1, 0.0, training, False, False)
        pieces.append(states)
    states = torch.cat(pieces) if len(pieces) > 1 else states
    if lengths is None:
        return states, h_n[0]
    last = states.gather(0, (lengths - 1).clamp(min=0)[None, :, None].expand_as(h_n))[0]
    return states, torch.where(lengths[:, None] > 0, last, h_0)


@contextlib.contextmanager
def _full_float32() -> Iterator[None]:
    """cuDNN defaults to TF32, whose 10 bits lose the small changes to a near-identity W_hh."""
    rnn: Any = torch.backends.cudnn.rnn
    with _precision_lock:  # the setting is global, so threads take turns
        before, rnn.fp32_precision = rnn.fp32_precision, "ieee"
        try:
            yield
        finally:
            rnn.fp32_precision = before


def _remember(ctx: Any, cell: Cell, *tensors: Tensor | None) -> None:
    ctx.cell = cell
    ctx.save_for_backward(*tensors)


def _plain_gradients(ctx: Any, *upstream: Tensor) -> list[Tensor | None]:
    plain = functools.partial(step_by_step, ctx.cell)
    return host.plain_gradients(plain, ctx.saved_tensors[:4], upstream)


class CuDNN(torch.autograd.Function):
    """`builtin` with TF32 off in both passes, and with the double backward that cuDNN lacks."""

    @staticmethod
    def forward(
        ctx: Any, cell: Cell, z: Tensor, W_hh: Tensor, h_0: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        _remember(ctx, cell, z, W_hh, h_0, lengths)
        z, W_hh, h_0 = ctx.inputs = [x.detach().requires_grad_() for x in (z, W_hh, h_0)]
        with torch.set_grad_enabled(any(ctx.needs_input_grad)), _full_float32():
            states, h_n = ctx.outputs = builtin(cell, z, W_hh, h_0, lengths)
        return states.detach(), h_n.detach()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        if host.needs_plain(*upstream):
            return None, *_plain_gradients(ctx, *upstream)
        with _full_float32():
            grads = host.gradients(ctx.outputs, ctx.inputs, upstream, retain_graph=True)
        return None, *grads, None


class Triton(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, cell: Cell, z: Tensor, W_hh: Tensor, h_0: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        from rnn_torch.kernels import triton_recurrence

        if lengths is None:
            lengths = torch.full(z.shape[1:2], len(z), device=z.device)
        h, h_n = triton_recurrence.forward(cell.mode, z, W_hh, h_0, lengths)
        _remember(ctx, cell, z, W_hh, h_0, lengths, h)
        return h[1:].clone(), h_n

    @staticmethod
    def backward(ctx: Any, dstates: Tensor, dh_n: Tensor) -> tuple[Tensor | None, ...]:
        from rnn_torch.kernels import triton_recurrence

        if host.needs_plain(dstates, dh_n):
            return None, *_plain_gradients(ctx, dstates, dh_n)
        _, W_hh, _, lengths, h = ctx.saved_tensors
        dz, dh_0 = triton_recurrence.backward(ctx.cell.mode, h, W_hh, lengths, dstates, dh_n)
        return None, dz, h[:-1].flatten(0, 1).T @ dz.flatten(0, 1), dh_0, None
