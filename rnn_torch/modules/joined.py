"""Classifiers whose logits are added, as a model with pretrained vectors has them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

INPUTS = 3  # of each member: tokens, lengths and scale


class JoinedClassifier(nn.Module):
    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *inputs: Tensor) -> Tensor:
        """The logits (B, C), given each member's inputs in turn: they have different tokens."""
        if len(inputs) != INPUTS * len(self.members):
            raise ValueError(f"expected {INPUTS * len(self.members)} inputs, not {len(inputs)}")
        logits = [net(*inputs[INPUTS * i :][:INPUTS]) for i, net in enumerate(self.members)]
        return torch.stack(logits).sum(dim=0)
