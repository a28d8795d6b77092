"""The window tagger in torch operations.

B sentences of up to T words, vectors of D numbers, H hidden units. Numbers like (18) cite
docs/window.md. The twin is manual/window.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch.fused import host
from rnn_torch.fused.window import Scores
from rnn_torch.modules.words import Lengths, check_sizes, checked, is_real, lookup

ACTIVATIONS = {"sigmoid": torch.sigmoid, "tanh": torch.tanh, "relu": torch.relu}


def scores(
    embedding: Tensor, W: Tensor, b: Tensor, U: Tensor,
    tokens: Tensor, lengths: Tensor, scale: Tensor | None, activation: str, sparse: bool,
) -> Tensor:  # fmt: skip
    """(B, T, tags), 0 on padding. The shape of W gives the window's size."""
    T, window = tokens.shape[1], W.shape[0] // embedding.shape[1]
    vectors = lookup(embedding, tokens, lengths, scale, sparse)  # (B, T, D)
    padded = F.pad(vectors, (0, 0, window // 2, window // 2))
    x = torch.cat([padded[:, i : i + T] for i in range(window)], dim=2)  # (18)
    a = ACTIVATIONS[activation](x @ W + b)  # (19)
    s = a @ U  # (20)
    return torch.where(is_real(lengths, T, s.device)[..., None], s, 0)


class WindowTagger(nn.Module):
    """Scores each word from its own vector and those of `radius` neighbours on each side.

    With one tag the score answers a yes/no question, through a sigmoid; with more, a softmax.
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_dim: int,
        hidden_size: int,
        num_tags: int,
        radius: int = 2,
        activation: str = "tanh",
        impl: str = "auto",
        sparse: bool = False,
    ) -> None:
        super().__init__()
        check_sizes(vocab_size=vocab_size, embedding_dim=embedding_dim, hidden_size=hidden_size)
        check_sizes(num_tags=num_tags, window=2 * radius + 1)
        if activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {list(ACTIVATIONS)}, not {activation!r}")
        self.radius, self.activation = radius, activation
        self.impl, self.sparse = host.checked_impl(impl), sparse
        self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        self.W = nn.Parameter(torch.empty((2 * radius + 1) * embedding_dim, hidden_size))
        self.b = nn.Parameter(torch.empty(hidden_size))
        self.U = nn.Parameter(torch.empty(hidden_size, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """As nn.Embedding and nn.Linear start."""
        nn.init.normal_(self.embedding)
        for parameter, inputs in (self.W, self.W), (self.b, self.W), (self.U, self.U):
            nn.init.uniform_(parameter, -(len(inputs) ** -0.5), len(inputs) ** -0.5)

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The scores (B, T, num_tags), 0 on padding, of ids (B, T) or scaled ones (B, T, K)."""
        return self.logits(*checked(self.embedding, tokens, lengths, scale))

    def logits(self, tokens: Tensor, lengths: Tensor, scale: Tensor | None) -> Tensor:
        """`forward` for a batch that `checked` would return as it is."""
        inputs = self.embedding, self.W, self.b, self.U, tokens, lengths, scale
        if host.on_kernels(self.impl, self.W, scale):
            return Scores.apply(scores, self.activation, self.sparse, *inputs)  # the same, fused
        return scores(*inputs, self.activation, self.sparse)
