"""The parameters of the three recurrent classifiers. Their equations are in their own files."""

from typing import ClassVar

import torch
from torch import nn

from rnn_torch.modules.pooling import checked_pool
from rnn_torch.modules.words import check_sizes, checked_impl, described


class RecurrentClassifier(nn.Module):
    """Words are one-hot unless `embedding_dim` is given.

    `impl` is "auto" (the fastest form that is right), "autograd" (the lines of `forward`) or
    "fused". With `sparse`, the word table's gradient holds only the touched rows, as in
    `nn.Embedding`. With `pool="max"` it reads each unit's maximum over time, not the last state.
    """

    gates: ClassVar[int] = 1
    has_b_hh: ClassVar[bool] = False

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
        gate_columns = self.gates * hidden_size
        self.embedding: nn.Parameter | None = None
        if embedding_dim is not None:
            self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        self.W_xh = nn.Parameter(torch.empty(embedding_dim or vocab_size, gate_columns))
        self.W_hh = nn.Parameter(torch.empty(hidden_size, gate_columns))
        self.b_h = nn.Parameter(torch.empty(gate_columns))
        self.b_hh = nn.Parameter(torch.empty(gate_columns)) if self.has_b_hh else None
        self.W_hy = nn.Parameter(torch.empty(hidden_size, num_classes))
        self.b_y = nn.Parameter(torch.empty(num_classes))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """As nn.Embedding, nn.RNN and nn.Linear start."""
        bound = len(self.W_hh) ** -0.5
        for parameter in self.W_xh, self.W_hh, self.b_h, self.b_hh, self.W_hy, self.b_y:
            if parameter is not None:
                nn.init.uniform_(parameter, -bound, bound)
        if self.embedding is not None:
            nn.init.normal_(self.embedding)

    def extra_repr(self) -> str:
        H, C = self.W_hy.shape
        V, D = (len(self.W_xh), None) if self.embedding is None else self.embedding.shape
        pool = None if self.pool == "last" else self.pool
        return described(vocab_size=V, hidden_size=H, num_classes=C, embedding_dim=D, pool=pool)
