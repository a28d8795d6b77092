"""The LSTM classifier in torch operations; autograd supplies the backward pass.

Numbers like (37) cite docs/gates.md. The twin is manual/lstm.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch import cells
from rnn_torch.modules.recurrent import RecurrentClassifier
from rnn_torch.modules.words import Lengths, checked


class LSTMClassifier(RecurrentClassifier):
    """W_xh, W_hh and b_h hold the gates i, f, g and o side by side, in torch's order."""

    cell = cells.LSTM

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        words = checked(self.table, tokens, lengths, scale)
        if self.impl != "autograd":  # the same equations, by a kernel
            return self.fused(words)
        W_hh = self.W_hh
        B, T = words.real.shape

        from_x = self.inputs(words)
        h = [W_hh.new_zeros(B, len(W_hh))]
        c = [W_hh.new_zeros(B, len(W_hh))]
        for t in range(T):
            z_i, z_f, z_g, z_o = (from_x[t] + h[t] @ W_hh).chunk(4, dim=1)
            i, f, g, o = z_i.sigmoid(), z_f.sigmoid(), z_g.tanh(), z_o.sigmoid()  # (37)
            c.append(f * c[t] + i * g)  # (38)
            h.append(o * torch.tanh(c[t + 1]))  # (39)
        return self.logits(torch.stack(h), words)

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        return F.cross_entropy(self(tokens, lengths, scale), labels)  # (4), (5)
