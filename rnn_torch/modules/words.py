"""Checks a batch of word ids, and turns it into vectors. The twin is manual/words.py."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from rnn_torch.ops.host import is_recording

Lengths = Tensor | Sequence[int]
IMPLS = ("auto", "autograd", "fused")
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


class Words(NamedTuple):
    """B texts of up to T words, of K scaled features each. Padding may hold anything."""

    tokens: Tensor  # (B, T, K)
    lengths: Tensor  # (B,)
    scale: Tensor | None  # (B, T, K)

    @property
    def real(self) -> Tensor:
        """(B, T), True where a word stands."""
        device = self.tokens.device
        return torch.arange(self.tokens.shape[1], device=device) < self.lengths.to(device)[:, None]


def lookup(table: Tensor, words: Words, sparse: bool = False) -> Tensor:
    """x[t] = Σₖ scale[t, k] table[id[t, k]], and 0 on padding: (B, T, D). (1)"""
    real = words.real[:, :, None]
    ids = torch.where(real, words.tokens, 0)
    sparse = sparse and not is_transformed(table) and not is_transformed(ids)
    if sparse and ids.numel():  # padding borrows an id in use, so that it touches no other row
        ids = torch.where(real, words.tokens, ids.max())
    scale = real.to(table.dtype) if words.scale is None else torch.where(real, words.scale, 0)
    if _suits_a_bag(table, ids, scale, sparse):  # the same sum, with no (B, T, K, D) in between
        bags, weights = ids.flatten(0, 1), scale.expand_as(ids).flatten(0, 1)
        x = F.embedding_bag(bags, table, mode="sum", sparse=sparse, per_sample_weights=weights)
        return x.view(*ids.shape[:2], table.shape[1])
    rows = F.embedding(ids, table, sparse=sparse)  # (B, T, K, D)
    return (rows * scale[..., None]).sum(dim=2)


def _suits_a_bag(table: Tensor, ids: Tensor, scale: Tensor, sparse: bool) -> bool:
    """On a GPU. `embedding_bag` has no second derivative, and does not suit torch.func or ONNX."""
    if not table.is_cuda or is_recording() or scale.numel() == 0:
        return False
    if any(is_transformed(x) or unpack_dual(x).tangent is not None for x in (table, ids, scale)):
        return False
    is_constant = not (torch.is_grad_enabled() and table.requires_grad)
    return (sparse or is_constant) and not scale.requires_grad


def is_transformed(tensor: Tensor) -> bool:
    """Whether torch.func has wrapped the tensor."""
    return not is_recording() and torch.func.debug_unwrap(tensor, recurse=False) is not tensor


def _out_of_range(values: Tensor, highest: int) -> str | None:
    """What is wrong with the values, if they can be looked at."""
    if is_recording() or type(values) is not Tensor or values.is_meta or is_transformed(values):
        return None
    low, high = map(int, torch.aminmax(values)) if values.numel() else (0, 0)
    if low < 0 or high > highest:
        return f"must be from 0 to {highest}, but run from {low} to {high}"
    return None


def checked_lengths(lengths: Lengths, batch: int, steps: int) -> Tensor:
    if not isinstance(lengths, Tensor):
        lengths = torch.tensor(lengths, dtype=None if len(lengths) else torch.int64)
    if lengths.dtype not in _INTEGERS or lengths.shape != (batch,):
        found = f"{lengths.dtype} of shape {tuple(lengths.shape)}"
        raise ValueError(f"lengths must be {batch} integers, one a sequence, not {found}")
    if problem := _out_of_range(lengths, steps):
        raise ValueError(f"lengths {problem}")
    return lengths.long()


def checked(table: Tensor, tokens: Tensor | Words, lengths: Lengths, scale: Tensor | None) -> Words:
    """The batch, or an error that says what is off.

    `Words` pass as they are: looking at values would make a GPU wait at every training step.
    """
    if isinstance(tokens, Words):
        return tokens
    if isinstance(tokens, np.ndarray):  # as `model.encode` gives them
        tokens = torch.as_tensor(tokens, device=table.device)
        scale = None if scale is None else torch.as_tensor(scale, device=table.device)
    if not isinstance(tokens, Tensor) or tokens.dtype not in _INTEGERS or tokens.ndim not in (2, 3):
        raise ValueError("tokens must be a tensor of integer ids, (B, T) or (B, T, K)")
    if scale is not None and scale.shape != tokens.shape:
        raise ValueError(f"scale is {tuple(scale.shape)}, but tokens is {tuple(tokens.shape)}")
    lengths = checked_lengths(lengths, tokens.shape[0], tokens.shape[1])
    if tokens.ndim == 2:
        tokens = tokens[..., None]
    if scale is not None:
        scale = scale.to(table.dtype).reshape(tokens.shape)

    words, highest = Words(tokens.long(), lengths, scale), table.shape[0] - 1
    if _out_of_range(tokens, highest):  # padding may hold anything, so look closer
        real_ids = torch.where(words.real[..., None], tokens, 0)
        if problem := _out_of_range(real_ids, highest):
            raise ValueError(f"token ids {problem}")
    return words


def check_sizes(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and size < 1:
            raise ValueError(f"{name} must be greater than zero, not {size}")


def checked_impl(impl: str) -> str:
    if impl not in IMPLS:
        raise ValueError(f"impl must be one of {', '.join(IMPLS)}, not {impl!r}")
    return impl
