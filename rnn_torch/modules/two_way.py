"""The recurrent tagger in torch operations.

Numbers like (43) cite docs/tagger.md. The twin is manual/two_way.py.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rnn_torch.fused import models as fused
from rnn_torch.fused import routes
from rnn_torch.fused.layer import Layer
from rnn_torch.modules import cells
from rnn_torch.modules.losses import mean_over_words
from rnn_torch.modules.words import (
    Lengths,
    Words,
    check_sizes,
    checked,
    checked_impl,
    described,
    lookup,
)

CELLS = {"elman": cells.TANH, "gru": cells.GRU, "lstm": cells.LSTM}


def one_way(net: Any, x: Tensor, words: Words, suffix: str) -> Tensor:
    """The state after each word (B, T, H), by the steps of modules/cells.py."""
    W_xh, W_hh, b_h = (getattr(net, name + suffix) for name in ("W_xh", "W_hh", "b_h"))
    layer = Layer(x, W_hh.T, W_xh.T, b_h, getattr(net, "b_hh" + suffix, None))
    how: Any = {"mode": CELLS[net.cell].mode, "reverse": suffix == "_reverse", "batch_first": True}
    return routes.run(layer._replace(lengths=words.lengths, **how), net.impl)[0]


class RecurrentTagger(nn.Module):
    """Scores each word from two states: of the sentence up to it, and of the rest back to it."""

    def __init__(
        self,
        vocab_size: int,
        embedding_dim: int,
        hidden_size: int,
        num_tags: int,
        cell: str = "gru",
        impl: str = "auto",
        sparse: bool = False,
    ) -> None:
        super().__init__()
        check_sizes(vocab_size=vocab_size, embedding_dim=embedding_dim, hidden_size=hidden_size)
        if num_tags < 2:
            raise ValueError(f"num_tags must be at least 2, not {num_tags}")
        if cell not in CELLS:
            raise ValueError(f"cell must be one of {', '.join(CELLS)}, not {cell!r}")
        self.cell = cell
        self.impl = checked_impl(impl)
        self.sparse = sparse
        self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        for name, shape in self.fused_form.kernel.shapes(embedding_dim, hidden_size).items():
            setattr(self, name, nn.Parameter(torch.empty(shape)))
        self.W_hy = nn.Parameter(torch.empty(2 * hidden_size, num_tags))
        self.b_y = nn.Parameter(torch.empty(num_tags))
        self.reset_parameters()

    @property
    def fused_form(self) -> fused.Form:
        return fused.TWO_WAY[CELLS[self.cell].mode]

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The scores (B, T, num_tags), 0 on padding, of ids (B, T) or scaled ones (B, T, K)."""
        words = checked(self.embedding, tokens, lengths, scale)
        if fused.serves(self, words):  # the same equations on the kernels
            return fused.logits(self, words)

        x = lookup(self.embedding, words, self.sparse)  # (1)
        left, right = one_way(self, x, words, ""), one_way(self, x, words, "_reverse")
        a = torch.cat([left, right], dim=2)  # (43)
        s = a @ self.W_hy + self.b_y  # (44)
        return torch.where(words.real[..., None], s, 0)

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        """The mean loss over the real words, whose tags are in labels (B, T)."""
        words = checked(self.embedding, tokens, lengths, scale)
        return mean_over_words(self(words, lengths), labels, words.real)

    def reset_parameters(self) -> None:
        """As nn.Embedding and torch's recurrent layers start."""
        bound = (len(self.W_hy) // 2) ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)
        nn.init.normal_(self.embedding)

    def extra_repr(self) -> str:
        (V, D), (both, C) = self.embedding.shape, self.W_hy.shape
        return described(
            vocab_size=V, embedding_dim=D, hidden_size=both // 2, num_tags=C, cell=self.cell
        )
