"""The Elman classifier in torch operations; autograd supplies the backward pass.

B texts of up to T words from V, H hidden units, C classes. Numbers like (2) cite the equations of
docs/bptt.md. The twin is manual/elman.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from rnn_torch import cells
from rnn_torch.modules.pooling import max_over_time
from rnn_torch.modules.recurrent import RecurrentClassifier
from rnn_torch.modules.words import Lengths, checked, lookup


class ElmanClassifier(RecurrentClassifier):
    """Reads a text word by word, and classifies it by its last hidden state.

    Its parameters are W_xh (V, H), W_hh (H, H), b_h (H,), W_hy (H, C) and b_y (C,). With an
    embedding (V, D), W_xh is (D, H).
    """

    cell = cells.ELMAN

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The logits (B, C) of ids (B, T), or of K scaled features a position (B, T, K)."""
        words = checked(self.table, tokens, lengths, scale)
        if self.impl != "autograd":  # the same equations by a kernel, as nn.RNN has cuDNN's
            return self.fused(words)
        W_xh, W_hh, b_h = self.W_xh, self.W_hh, self.b_h
        B, T = words.real.shape

        x = lookup(self.table, words, self.sparse).swapaxes(0, 1)  # (1)
        # A one-hot vector times W_xh is a row of W_xh, which the lookup has already given.
        # Unbound into steps, or autograd would fill a whole (T, B, H) gradient for each z[t].
        z = ((x if self.embedding is None else x @ W_xh) + b_h).unbind()
        h = [x.new_zeros(B, len(W_hh))]
        for t in range(T):
            h.append(torch.tanh(z[t] + h[t] @ W_hh))  # (2)

        if self.pool == "max":
            last = max_over_time(torch.stack(h), words.lengths)
        else:
            last = torch.stack(h)[words.lengths, torch.arange(B)]  # later states are never read
        y = last @ self.W_hy + self.b_y  # (3)
        return y

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        """The batch's mean loss. Its `backward()` gives what the twin writes out by hand."""
        y = self(tokens, lengths, scale)
        return F.cross_entropy(y, labels)  # (4), (5)
