"""Softmax regression in torch operations.

Numbers like (14) cite docs/softmax.md. The twin is manual/softmax.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch.fused import models as fused
from rnn_torch.modules.words import Lengths, check_sizes, checked, checked_impl, described, lookup


class SoftmaxClassifier(nn.Module):
    """y = x W + b, for a dense x or for a text's bag of features."""

    fused_form = fused.SOFTMAX

    def __init__(
        self, num_features: int, num_classes: int, impl: str = "auto", sparse: bool = False
    ) -> None:
        super().__init__()
        check_sizes(num_features=num_features, num_classes=num_classes)
        self.impl = checked_impl(impl)
        self.sparse = sparse
        self.W = nn.Parameter(torch.empty(num_features, num_classes))
        self.b = nn.Parameter(torch.empty(num_classes))
        self.reset_parameters()

    def forward(
        self, tokens: Tensor, lengths: Lengths | None = None, scale: Tensor | None = None
    ) -> Tensor:
        """The logits (B, C) of padded texts or, without lengths, of floats (B, num_features)."""
        W, b = self.W, self.b
        if lengths is None:
            x = torch.as_tensor(tokens)
            if not x.is_floating_point():
                raise ValueError("token ids need lengths, and dense vectors must be floats")
            return x @ W + b  # (14)
        words = checked(W, tokens, lengths, scale)
        if fused.serves(self, words):  # the same equation in one kernel
            return fused.logits(self, words)
        return lookup(W, words, self.sparse).sum(dim=1) + b  # (14): a bag times W is a sum of rows

    def loss(
        self, tokens: Tensor, lengths: Lengths | None, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        """The mean loss. Labels are classes (B,) or distributions (B, C)."""
        y = self(tokens, lengths, scale)
        return F.cross_entropy(y, labels)  # (15)

    def reset_parameters(self) -> None:
        """The loss is convex, so there is no symmetry to break."""
        nn.init.zeros_(self.W)
        nn.init.zeros_(self.b)

    def extra_repr(self) -> str:
        return described(num_features=len(self.W), num_classes=len(self.b))
