"""Checks a batch of word ids, and turns it into vectors. The twin is manual/words.py."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch.fused import host

Lengths = Tensor | Sequence[int]
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def lookup(
    table: Tensor, tokens: Tensor, lengths: Tensor, scale: Tensor | None, sparse: bool
) -> Tensor:
    """x[t] = Σₖ scale[t, k] table[id[t, k]], and 0 on padding: (B, T, K) -> (B, T, D). (1)"""
    real = is_real(lengths, tokens.shape[1], tokens.device)[:, :, None]
    ids = torch.where(real, tokens, 0)
    if sparse and ids.numel():  # padding borrows an id in use, so that it touches no other row
        ids = torch.where(real, tokens, ids.max())
    scale = real.to(table.dtype) if scale is None else torch.where(real, scale, 0)
    rows = F.embedding(ids, table, sparse=sparse and not host.transformed())  # (B, T, K, D)
    return (rows * scale[..., None]).sum(dim=2)


def is_real(lengths: Tensor, steps: int, device: torch.device) -> Tensor:
    """(B, T): True where a word stands."""
    return torch.arange(steps, device=device) < lengths.to(device)[:, None]


def _has_values(tensor: Tensor) -> bool:
    if host.recording() or type(tensor) is not Tensor:
        return False
    return not (tensor.is_meta or host.transformed() or tensor.numel() == 0)


def _outside(values: Tensor, highest: int) -> str | None:
    low, high = map(int, torch.aminmax(values)) if _has_values(values) else (0, 0)
    if low < 0 or high > highest:
        return f"must be from 0 to {highest}, but run from {low} to {high}"
    return None


def checked_lengths(lengths: Lengths, batch: int, steps: int) -> Tensor:
    if not isinstance(lengths, Tensor):
        lengths = torch.tensor(lengths, dtype=None if len(lengths) else torch.int64)
    if lengths.dtype not in _INTEGERS or lengths.shape != (batch,):
        found = f"{lengths.dtype} of shape {tuple(lengths.shape)}"
        raise ValueError(f"lengths must be {batch} integers, one a sequence, not {found}")
    if problem := _outside(lengths, steps):
        raise ValueError(f"lengths {problem}")
    return lengths.long()


def checked(
    table: Tensor, tokens: Tensor, lengths: Lengths, scale: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """tokens and scale as (B, T, K) and lengths as a tensor, or an error that says what is off."""
    if not isinstance(tokens, Tensor) or tokens.dtype not in _INTEGERS or tokens.ndim not in (2, 3):
        raise ValueError("tokens must be a tensor of integer ids, (B, T) or (B, T, K)")
    if scale is not None and scale.shape != tokens.shape:
        raise ValueError(f"scale is {tuple(scale.shape)}, but tokens is {tuple(tokens.shape)}")
    lengths = checked_lengths(lengths, tokens.shape[0], tokens.shape[1])
    if tokens.ndim == 2:
        tokens, scale = tokens[..., None], None if scale is None else scale[..., None]
    if _outside(tokens, len(table) - 1):  # padding may hold anything, so look closer
        real = is_real(lengths, tokens.shape[1], tokens.device)
        if problem := _outside(tokens[real], len(table) - 1):
            raise ValueError(f"token ids {problem}")
    return tokens.long(), lengths, None if scale is None else scale.to(table.dtype)


def check_sizes(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and size < 1:
            raise ValueError(f"{name} must be greater than zero, not {size}")
