"""The recurrent tagger in torch operations.

Numbers like (43) cite docs/tagger.md. The twin is manual/two_way.py.
"""

import torch
from torch import Tensor, nn

from rnn_torch import cells
from rnn_torch.modules.losses import mean_over_words
from rnn_torch.modules.model import WordModel
from rnn_torch.modules.words import Lengths, Words, check_sizes, checked, lookup
from rnn_torch.ops import dispatch
from rnn_torch.ops.layer import Layer

BY_NAME = {cell.name: cell for cell in (cells.ELMAN, cells.GRU, cells.LSTM)}


class RecurrentTagger(WordModel):
    """Scores each word from two states: of the sentence up to it, and of the rest back to it."""

    output_matrix = "W_hy"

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
        super().__init__(impl, sparse)
        check_sizes(vocab_size=vocab_size, embedding_dim=embedding_dim, hidden_size=hidden_size)
        if num_tags < 2:
            raise ValueError(f"num_tags must be at least 2, not {num_tags}")
        if cell not in BY_NAME:
            raise ValueError(f"cell must be one of {', '.join(BY_NAME)}, not {cell!r}")
        self.cell = cell
        self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        for name, shape in BY_NAME[cell].shapes_both_ways(embedding_dim, hidden_size).items():
            setattr(self, name, nn.Parameter(torch.empty(shape)))
        self.W_hy = nn.Parameter(torch.empty(2 * hidden_size, num_tags))
        self.b_y = nn.Parameter(torch.empty(num_tags))
        self.start()

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The scores (B, T, num_tags), 0 on padding, of ids (B, T) or scaled ones (B, T, K)."""
        words = checked(self.embedding, tokens, lengths, scale)
        if self.impl != "autograd":  # the same equations, by a kernel
            return self.fused(words)
        cell, real = BY_NAME[self.cell], words.real[..., None]
        B, T, _ = real.shape

        x = lookup(self.embedding, words, self.sparse)  # (1)
        halves = []
        for reverse in False, True:
            W_xh, W_hh, b_h, b_hh = self.one_way(reverse)
            from_x = (x @ W_xh + b_h).unbind(dim=1)
            state = (x.new_zeros(B, len(W_hh)),) * cell.carried
            h = [state[0]] * (T + 1)  # h[t] has just read word t; the spare one lets T be 0
            for t in reversed(range(T)) if reverse else range(T):
                from_h = state[0] @ W_hh if b_hh is None else state[0] @ W_hh + b_hh
                state = cell.step(from_x[t], from_h, state)  # (2), or the gates' equations
                state = tuple(part * real[:, t] for part in state)  # padding leaves it at 0
                h[t] = state[0]
            halves.append(torch.stack(h, dim=1)[:, :T])
        a = torch.cat(halves, dim=2)  # (43)
        s = a @ self.W_hy + self.b_y  # (44)
        return torch.where(real, s, 0)

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        """The mean loss over the real words, whose tags are in labels (B, T)."""
        words = checked(self.embedding, tokens, lengths, scale)
        return mean_over_words(self(words, lengths), labels, words.real)

    def one_way(self, reverse: bool) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        suffix = "_reverse" if reverse else ""
        W_xh, W_hh, b_h = (getattr(self, name + suffix) for name in ("W_xh", "W_hh", "b_h"))
        return W_xh, W_hh, b_h, getattr(self, "b_hh" + suffix, None)

    def fused(self, words: Words) -> Tensor:
        """By the model's kernel, or else by the layer's route: cuDNN, or an export."""
        if kernel := self.kernel(words.scale):
            return self.by_kernel(kernel, words)
        x = lookup(self.embedding, words, self.sparse).swapaxes(0, 1)
        mode, halves = BY_NAME[self.cell].mode, []
        for reverse in False, True:
            W_xh, W_hh, b_h, b_hh = self.one_way(reverse)
            layer = Layer(x, W_hh.T, W_xh.T, b_h, b_hh, lengths=words.lengths, mode=mode)
            layer = layer._replace(reverse=reverse, full_precision=True)
            halves.append(dispatch.run_layer(layer, self.impl)[0])
        s = torch.cat(halves, dim=2).swapaxes(0, 1) @ self.W_hy + self.b_y
        return torch.where(words.real[..., None], s, 0)

    def reset_parameters(self) -> None:
        """As nn.Embedding and torch's recurrent layers start."""
        bound = (len(self.W_hy) // 2) ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)
        nn.init.normal_(self.embedding)

    def kernel_name(self) -> str:
        return f"{self.cell} tagger"

    def weight_names(self) -> list[str]:
        return ["embedding", *BY_NAME[self.cell].shapes_both_ways(0, 0), "W_hy", "b_y"]

    def arguments(self) -> dict[str, object]:
        (V, D), (both, C) = self.embedding.shape, self.W_hy.shape
        sizes = {"vocab_size": V, "embedding_dim": D, "hidden_size": both // 2, "num_tags": C}
        return sizes | {"cell": self.cell}
