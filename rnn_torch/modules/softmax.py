"""Softmax regression in torch operations.

Numbers like (14) cite docs/classifiers.md. The twin is manual/softmax.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch.modules.model import WordModel
from rnn_torch.modules.words import Lengths, check_sizes, checked, lookup


class SoftmaxClassifier(WordModel):
    """y = x W + b, for a dense x or for a text's bag of features."""

    output_matrix = "W"

    def __init__(
        self, num_features: int, num_classes: int, impl: str = "auto", sparse: bool = False
    ) -> None:
        super().__init__(impl, sparse)
        check_sizes(num_features=num_features, num_classes=num_classes)
        self.W = nn.Parameter(torch.empty(num_features, num_classes))
        self.b = nn.Parameter(torch.empty(num_classes))
        self.start()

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
        if kernel := self.kernel(words.scale):  # the same equation in one kernel
            return self.by_kernel(kernel, words)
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

    def kernel_name(self) -> str:
        return "softmax classifier"

    def weight_names(self) -> list[str]:
        return ["W", "b"]

    def arguments(self) -> dict[str, object]:
        return {"num_features": len(self.W), "num_classes": len(self.b)}
