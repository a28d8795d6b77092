"""Each unit's maximum over time. The twin is manual/pooling.py."""

import torch
from torch import Tensor

from rnn_torch.options import POOLS


def max_over_time(h: Tensor, lengths: Tensor) -> Tensor:
    """(B, H), from the states h (T + 1, B, H). An empty text has only h[0]."""
    steps = torch.arange(h.shape[0], device=h.device)[:, None]
    real = (steps > 0) & (steps <= lengths.to(h.device))
    when = torch.where(real[..., None], h, -torch.inf).argmax(dim=0)  # the first, in a tie
    return h.gather(0, when[None])[0]  # (25)


def checked_pool(pool: str) -> str:
    if pool not in POOLS:
        raise ValueError(f"pool must be one of {', '.join(POOLS)}, not {pool!r}")
    return pool
