"""Softmax regression in torch operations.

Numbers like (14) cite docs/softmax.md. The twin is manual/softmax.py.
"""

import torch
from torch import Tensor, nn

from rnn_torch.fused import host
from rnn_torch.fused.table import Bag
from rnn_torch.modules.words import Lengths, check_sizes, checked, lookup


def bag(W: Tensor, tokens: Tensor, lengths: Tensor, scale: Tensor | None, sparse: bool) -> Tensor:
    """x W for each text's bag of features x, which is a sum of W's rows: (B, C)."""
    return lookup(W, tokens, lengths, scale, sparse).sum(dim=1)


class SoftmaxClassifier(nn.Module):
    """y = x W + b. `F.cross_entropy` takes y with classes or with target distributions."""

    def __init__(
        self, num_features: int, num_classes: int, impl: str = "auto", sparse: bool = False
    ) -> None:
        super().__init__()
        check_sizes(num_features=num_features, num_classes=num_classes)
        self.impl, self.sparse = host.checked_impl(impl), sparse
        self.W = nn.Parameter(torch.empty(num_features, num_classes))
        self.b = nn.Parameter(torch.empty(num_classes))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """The loss is convex, so there is no symmetry to break."""
        nn.init.zeros_(self.W)
        nn.init.zeros_(self.b)

    def forward(
        self, tokens: Tensor, lengths: Lengths | None = None, scale: Tensor | None = None
    ) -> Tensor:
        """The logits (B, C) of padded texts or, without lengths, of floats (B, num_features)."""
        if lengths is not None:
            return self.logits(*checked(self.W, tokens, lengths, scale))
        if not tokens.is_floating_point():
            raise ValueError("token ids need lengths, and dense vectors must be floats")
        return tokens @ self.W + self.b  # (14)

    def logits(self, tokens: Tensor, lengths: Tensor, scale: Tensor | None) -> Tensor:
        """`forward` for a batch that `checked` would return as it is."""
        if host.on_kernels(self.impl, self.W, scale):
            return self.b + Bag.apply(bag, self.sparse, self.W, tokens, lengths, scale)
        return bag(self.W, tokens, lengths, scale, self.sparse) + self.b  # (14)
