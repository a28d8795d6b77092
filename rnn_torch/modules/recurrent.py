"""What the three recurrent classifiers share. Their equations are in their own files."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch.cells import Cell
from rnn_torch.modules.model import WordModel
from rnn_torch.modules.pooling import checked_pool, max_over_time
from rnn_torch.modules.words import Words, check_sizes, lookup
from rnn_torch.ops import dispatch
from rnn_torch.ops.layer import Layer


class RecurrentClassifier(WordModel):
    """Words are one-hot unless `embedding_dim` is given.

    With `pool="max"` it reads each unit's maximum over time, and not the last state.
    """

    cell: ClassVar[Cell]
    output_matrix, switches = "W_hy", ("pool",)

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
        super().__init__(impl, sparse)
        check_sizes(vocab_size=vocab_size, hidden_size=hidden_size, embedding_dim=embedding_dim)
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, not {num_classes}")
        self.pool = checked_pool(pool)
        gate_columns = self.cell.gates * hidden_size
        self.embedding: nn.Parameter | None = None
        if embedding_dim is not None:
            self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        self.W_xh = nn.Parameter(torch.empty(embedding_dim or vocab_size, gate_columns))
        self.W_hh = nn.Parameter(torch.empty(hidden_size, gate_columns))
        self.b_h = nn.Parameter(torch.empty(gate_columns))
        self.b_hh = nn.Parameter(torch.empty(gate_columns)) if self.cell.has_b_hh else None
        self.W_hy = nn.Parameter(torch.empty(hidden_size, num_classes))
        self.b_y = nn.Parameter(torch.empty(num_classes))
        self.start()

    def reset_parameters(self) -> None:
        """As nn.Embedding, nn.RNN and nn.Linear start."""
        bound = len(self.W_hh) ** -0.5
        for parameter in self.W_xh, self.W_hh, self.b_h, self.b_hh, self.W_hy, self.b_y:
            if parameter is not None:
                nn.init.uniform_(parameter, -bound, bound)
        if self.embedding is not None:
            nn.init.normal_(self.embedding)

    @property
    def table(self) -> Tensor:
        """The matrix that has a row for each word."""
        return self.W_xh if self.embedding is None else self.embedding

    def fused(self, words: Words) -> Tensor:
        """The logits by the model's kernel, or else by the layer's route: cuDNN, or an export."""
        if kernel := self.kernel(words.scale):
            return self.by_kernel(kernel, words)
        x = lookup(self.table, words, self.sparse).swapaxes(0, 1)
        W_xh = None if self.embedding is None else self.W_xh.T
        layer = Layer(x, self.W_hh.T, W_xh, self.b_h, self.b_hh, mode=self.cell.mode)
        layer = layer._replace(full_precision=True)  # W_hh may be near the identity
        if dispatch.device_of(x) == "cpu":  # on a GPU, masks cost more than the padding does
            layer = layer._replace(lengths=words.lengths)
        states = dispatch.run_layer(layer, self.impl)[0]
        return self.logits(F.pad(states, (0, 0, 0, 0, 1, 0)), words)

    def inputs(self, words: Words) -> tuple[Tensor, ...]:
        """x[t] W_xh + b_h for each step: (B, gates * H). The twin is in manual/gated.py."""
        x = lookup(self.table, words, self.sparse).swapaxes(0, 1)  # (1)
        return ((x if self.embedding is None else x @ self.W_xh) + self.b_h).unbind()  # (30)

    def logits(self, h: Tensor, words: Words) -> Tensor:
        """From the states h (T + 1, B, H)."""
        if self.pool == "max":
            read = max_over_time(h, words.lengths)
        else:
            read = h.gather(0, words.lengths.to(h.device)[None, :, None].expand_as(h[:1]))[0]
        return torch.addmm(self.b_y, read, self.W_hy)  # (3)

    def kernel_name(self) -> str:
        return f"{self.cell.name} classifier"

    def weight_names(self) -> list[str]:
        embedding = [] if self.embedding is None else ["embedding"]
        return [*embedding, *self.cell.shapes(0, 0), "W_hy", "b_y"]

    def arguments(self) -> dict[str, object]:
        H, C = self.W_hy.shape
        V, D = (len(self.W_xh), None) if self.embedding is None else self.embedding.shape
        sizes: dict[str, object] = {
            "vocab_size": V,
            "hidden_size": H,
            "num_classes": C,
            "embedding_dim": D,
        }
        return sizes if self.pool == "last" else sizes | {"pool": self.pool}
