"""The losses that are more than `F.cross_entropy`."""

import torch
import torch.nn.functional as F
from torch import Tensor


def mean_over_words(s: Tensor, labels: Tensor, real: Tensor) -> Tensor:
    """The mean loss of scores s (B, T, tags) for labels (B, T), where a real word stands.

    The twin is manual/losses.py.
    """
    labels = torch.where(real, labels, 0)
    if s.shape[2] == 1:  # one yes/no score
        truth = labels.to(s.dtype)
        losses = F.binary_cross_entropy_with_logits(s[..., 0], truth, reduction="none")  # (21)
    else:
        losses = -s.log_softmax(dim=2).gather(2, labels[..., None])[..., 0]  # (4), (5)
    return (losses * real).sum() / real.sum().clamp(min=1)


def several_labels(y: Tensor, labels: Tensor, weight: Tensor | None = None) -> Tensor:
    """The mean loss of logits y (B, C), for labels (B, C) that are 1 where they apply.

    A text's `weight` (B, 1) makes it count more or less. The twin is manual/several_labels.py.
    """
    total = F.binary_cross_entropy_with_logits(y, labels.to(y.dtype), weight, reduction="sum")
    return total / max(len(y), 1)  # (50), (51)
