"""The GRU classifier in torch operations; autograd supplies the backward pass.

Numbers like (31) cite docs/gates.md. The twin is manual/gru.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch import cells
from rnn_torch.modules.recurrent import RecurrentClassifier
from rnn_torch.modules.words import Lengths, checked


class GRUClassifier(RecurrentClassifier):
    """W_xh, W_hh, b_h and b_hh hold the gates r, u and n side by side, in torch's order."""

    cell = cells.GRU
    b_hh: nn.Parameter

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        words = checked(self.table, tokens, lengths, scale)
        if self.impl != "autograd":  # the same equations, by a kernel
            return self.fused(words)
        W_hh, b_hh = self.W_hh, self.b_hh
        B, T = words.real.shape

        from_x = self.inputs(words)
        h = [W_hh.new_zeros(B, len(W_hh))]
        for t in range(T):
            x_r, x_u, x_n = from_x[t].chunk(3, dim=1)
            h_r, h_u, h_n = (h[t] @ W_hh + b_hh).chunk(3, dim=1)  # (30)
            r = torch.sigmoid(x_r + h_r)  # (31)
            u = torch.sigmoid(x_u + h_u)  # (31)
            n = torch.tanh(x_n + r * h_n)  # (32)
            h.append((1 - u) * n + u * h[t])  # (33)
        return self.logits(torch.stack(h), words)

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        return F.cross_entropy(self(tokens, lengths, scale), labels)  # (4), (5)
