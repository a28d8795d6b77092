"""The Elman classifier in torch operations; autograd supplies the backward pass.

B texts of up to T words, H hidden units, C classes. Numbers like (2) cite the equations of
docs/bptt.md. The twin is manual/elman.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch.fused import models as fused
from rnn_torch.modules.pooling import checked_pool, max_over_time
from rnn_torch.modules.words import Lengths, check_sizes, checked, checked_impl, described, lookup


class ElmanClassifier(nn.Module):
    """Reads a text word by word, and classifies it by its last hidden state.

    Words are one-hot unless `embedding_dim` is given. `impl` is "auto" (the fastest form that is
    right), "autograd" (the lines of `forward`) or "fused". With `sparse`, the word table's
    gradient holds only the touched rows, as in `nn.Embedding`. With `pool="max"` it reads each
    unit's maximum over time instead.
    """

    fused_form = fused.ELMAN

    def __init__(
        self,
        vocab_size: int,
        hidden_size: int,
        num_classes: int = 2,
        embedding_dim: int | None = None,
        impl: str = "auto",
        sparse: bool = False,
        pool: str = "last",
    ) -> None:
        super().__init__()
        check_sizes(vocab_size=vocab_size, hidden_size=hidden_size, embedding_dim=embedding_dim)
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, not {num_classes}")
        self.impl = checked_impl(impl)
        self.sparse = sparse
        self.pool = checked_pool(pool)
        self.embedding: nn.Parameter | None = None
        if embedding_dim is not None:
            self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        self.W_xh = nn.Parameter(torch.empty(embedding_dim or vocab_size, hidden_size))
        self.W_hh = nn.Parameter(torch.empty(hidden_size, hidden_size))
        self.b_h = nn.Parameter(torch.empty(hidden_size))
        self.W_hy = nn.Parameter(torch.empty(hidden_size, num_classes))
        self.b_y = nn.Parameter(torch.empty(num_classes))
        self.reset_parameters()

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The logits (B, C) of ids (B, T), or of K scaled features a position (B, T, K)."""
        W_xh, W_hh, b_h = self.W_xh, self.W_hh, self.b_h
        table = W_xh if self.embedding is None else self.embedding
        words = checked(table, tokens, lengths, scale)
        if fused.serves(self, words):  # the same equations in one kernel
            return fused.logits(self, words)
        B, T = words.real.shape

        x = lookup(table, words, self.sparse).swapaxes(0, 1)  # (1)
        # A one-hot vector times W_xh is a row of W_xh, which the lookup has already given.
        # Unbound into steps, or autograd would fill a whole (T, B, H) gradient for each z[t].
        z = ((x if self.embedding is None else x @ W_xh) + b_h).unbind()
        h = [x.new_zeros(B, len(W_hh))]
        for t in range(T):
            h.append(torch.tanh(z[t] + h[t] @ W_hh))  # (2)

        last = torch.stack(h)[words.lengths, torch.arange(B)]  # later states are never read
        if self.pool == "max":
            last = max_over_time(torch.stack(h), words.lengths)
        y = last @ self.W_hy + self.b_y  # (3)
        return y

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        """The batch's mean loss. Its `backward()` gives what the twin writes out by hand."""
        y = self(tokens, lengths, scale)
        return F.cross_entropy(y, labels)  # (4), (5)

    def reset_parameters(self) -> None:
        """As nn.Embedding, nn.RNN and nn.Linear start."""
        bound = len(self.W_hh) ** -0.5
        for parameter in (self.W_xh, self.W_hh, self.b_h, self.W_hy, self.b_y):
            nn.init.uniform_(parameter, -bound, bound)
        if self.embedding is not None:
            nn.init.normal_(self.embedding)

    def extra_repr(self) -> str:
        H, C = self.W_hy.shape
        V, D = (len(self.W_xh), None) if self.embedding is None else self.embedding.shape
        pool = None if self.pool == "last" else self.pool
        return described(vocab_size=V, hidden_size=H, num_classes=C, embedding_dim=D, pool=pool)
