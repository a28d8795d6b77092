"""The Elman recurrence on a GPU, over inputs that are already projected.

One program takes one sequence through all its steps, with W_hh in registers. Products are
multiplications and sums rather than `tl.dot`, so float32 is never rounded to TF32.
"""

import contextlib
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from rnn_torch.kernels.interface import Kernel


@triton.jit
def _tanh(z: tl.tensor) -> tl.tensor:
    """By exp, except near zero, where 1 - e⁻²ᶻ would cancel and a continued fraction does not."""
    e = tl.exp(-2 * tl.abs(z))
    far = tl.where(z < 0, e - 1, 1 - e) / (1 + e)
    s = z * z
    near = z - z * s * (45045 + s * (2772 + s * 27)) / (135135 + s * (62370 + s * (3150 + s * 28)))
    return tl.where(s < 0.0625, near, far)


@triton.jit
def forward_kernel(
    z: tl.tensor, W_hh: tl.tensor, lengths: tl.tensor, h: tl.tensor, h_n: tl.tensor,
    B: tl.int32, H: tl.constexpr, WIDTH: tl.constexpr, RELU: tl.constexpr,
) -> None:  # fmt: skip
    b, unit = tl.program_id(0), tl.arange(0, WIDTH)
    real = unit < H
    W = tl.load(W_hh + unit[:, None] * H + unit[None, :], real[:, None] & real[None, :], other=0)
    here = b.to(tl.int64) * H + unit
    state = tl.load(h + here, real, other=0)
    left = tl.load(lengths + b)
    z_t = tl.load(z + here, unit < tl.where(left > 0, H, 0), other=0)
    while left > 0:
        left -= 1
        here += B * H
        # The next input is on its way during this step.
        z_next = tl.load(z + here, unit < tl.where(left > 0, H, 0), other=0)
        total = z_t + tl.sum(state[:, None] * W, axis=0)  # (2)
        state = tl.where(total < 0, 0, total) if RELU else _tanh(total)
        tl.store(h + here, state, real)
        z_t = z_next
    tl.store(h_n + b * H + unit, state, real)


@triton.jit
def backward_kernel(
    h: tl.tensor, W_hh: tl.tensor, lengths: tl.tensor, dstates: tl.tensor, dh_n: tl.tensor,
    dz: tl.tensor, dh_0: tl.tensor,
    B: tl.int32, H: tl.constexpr, WIDTH: tl.constexpr, RELU: tl.constexpr,
) -> None:  # fmt: skip
    b, unit = tl.program_id(0), tl.arange(0, WIDTH)
    real = unit < H
    W_T = tl.load(W_hh + unit[:, None] + unit[None, :] * H, real[:, None] & real[None, :], other=0)
    left = tl.load(lengths + b)
    here = ((left - 1) * B + b) * H + unit
    dh = tl.load(dh_n + b * H + unit, real, other=0)
    while left > 0:
        left -= 1
        state = tl.load(h + here + B * H, real, other=0)
        dh += tl.load(dstates + here, real, other=0)
        dz_t = tl.where(state <= 0, 0, dh) if RELU else dh * (1 - state * state)  # (9)
        tl.store(dz + here, dz_t, real)
        dh = tl.sum(dz_t[:, None] * W_T, axis=0)  # (11)
        here -= B * H
    tl.store(dh_0 + b * H + unit, dh, real)


def _check(
    name: str, tensor: Tensor, dtype: torch.dtype, shape: tuple[int, ...], device: torch.device
) -> None:
    """A kernel takes any address on trust."""
    if (tensor.dtype, tensor.shape, tensor.device) != (dtype, shape, device):
        found = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
        raise RuntimeError(f"{name} must be {dtype} {tuple(shape)} on {device}, not {found}")


class ElmanKernel(Kernel):
    most_hidden = 128  # W_hh must fit in a block's registers
    fastest_up_to = 0  # it has not been timed against cuDNN

    def __init__(self, relu: bool) -> None:
        self.relu = relu

    def settings(self, H: int) -> dict[str, int]:
        width = max(triton.next_power_of_2(H), 16)
        return {"H": H, "WIDTH": width, "RELU": self.relu, "num_warps": max(width // 16, 1)}

    def forward(
        self, z: Tensor, W_hh: Tensor, h_0: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """h (T + 1, B, H), which starts with h_0 and is 0 past each length, and h_n (B, H)."""
        _check("h_0", h_0, z.dtype, z.shape[1:], z.device)
        h, h_n = z.new_zeros(len(z) + 1, *z.shape[1:]), z.new_empty(z.shape[1:])
        h[0] = h_0
        self._launch(forward_kernel, z, W_hh, lengths, h, h_n)
        return h, h_n

    def backward(
        self, h: Tensor, W_hh: Tensor, lengths: Tensor, dstates: Tensor, dh_n: Tensor
    ) -> tuple[Tensor, Tensor]:
        """dz (T, B, H) and dh_0 (B, H)."""
        _check("the states' gradient", dstates, h.dtype, h[1:].shape, h.device)
        _check("h_n's gradient", dh_n, h.dtype, h.shape[1:], h.device)
        dz, dh_0 = h.new_zeros(dstates.shape), h.new_empty(dh_n.shape)
        self._launch(backward_kernel, h, W_hh, lengths, dstates, dh_n, dz, dh_0)
        return dz, dh_0

    def _launch(
        self, kernel: Any, steps: Tensor, W_hh: Tensor, lengths: Tensor, *rest: Tensor
    ) -> None:
        _, B, H = steps.shape
        if steps.dtype not in (torch.float32, torch.float64):
            raise RuntimeError(f"the kernel takes float32 or float64, not {steps.dtype}")
        _check("W_hh", W_hh, steps.dtype, (H, H), steps.device)
        _check("lengths", lengths, torch.int64, (B,), steps.device)
        with torch.cuda.device(steps.device) if steps.is_cuda else contextlib.nullcontext():
            tensors = [tensor.contiguous() for tensor in (steps, W_hh, lengths, *rest)]
            kernel[(B,)](*tensors, B, **self.settings(H), enable_fp_fusion=True)
