"""The window tagger in torch operations.

B sentences of up to T words, vectors of D numbers, H hidden units. Numbers like (18) cite
docs/tagger.md. The twin is manual/window.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rnn_torch.modules.losses import mean_over_words
from rnn_torch.modules.model import WordModel
from rnn_torch.modules.words import Lengths, check_sizes, checked, lookup

ACTIVATIONS = {"sigmoid": torch.sigmoid, "tanh": torch.tanh, "relu": torch.relu}


class WindowTagger(WordModel):
    """Scores each word from its own vector and those of `radius` neighbours on each side.

    With one tag the score answers a yes/no question, through a sigmoid; with more, a softmax.
    """

    output_matrix, switches = "U", ("activation",)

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
        super().__init__(impl, sparse)
        check_sizes(vocab_size=vocab_size, embedding_dim=embedding_dim, hidden_size=hidden_size)
        check_sizes(num_tags=num_tags, window=2 * radius + 1)
        if activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {list(ACTIVATIONS)}, not {activation!r}")
        self.radius = radius
        self.activation = activation
        self.embedding = nn.Parameter(torch.empty(vocab_size, embedding_dim))
        self.W = nn.Parameter(torch.empty((2 * radius + 1) * embedding_dim, hidden_size))
        self.b = nn.Parameter(torch.empty(hidden_size))
        self.U = nn.Parameter(torch.empty(hidden_size, num_tags))
        self.start()

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The scores (B, T, num_tags), 0 on padding, of ids (B, T) or scaled ones (B, T, K)."""
        embedding, W, b, U = self.embedding, self.W, self.b, self.U
        words = checked(embedding, tokens, lengths, scale)
        if kernel := self.kernel(words.scale):  # the same equations in one kernel
            return self.by_kernel(kernel, words)
        T, radius = words.real.shape[1], self.radius

        padded = F.pad(lookup(embedding, words, self.sparse), (0, 0, radius, radius))
        x = torch.cat([padded[:, i : i + T] for i in range(2 * radius + 1)], dim=2)  # (18)
        a = ACTIVATIONS[self.activation](x @ W + b)  # (19)
        s = a @ U  # (20)
        return torch.where(words.real[..., None], s, 0)

    def loss(
        self, tokens: Tensor, lengths: Lengths, labels: Tensor, scale: Tensor | None = None
    ) -> Tensor:
        """The mean loss over the real words, whose tags are in labels (B, T)."""
        words = checked(self.embedding, tokens, lengths, scale)
        s = self(words, lengths)
        return mean_over_words(s, labels, words.real)  # (21)

    def reset_parameters(self) -> None:
        """As nn.Embedding and nn.Linear start."""
        nn.init.normal_(self.embedding)
        for parameter, inputs in (self.W, self.W), (self.b, self.W), (self.U, self.U):
            bound = len(inputs) ** -0.5
            nn.init.uniform_(parameter, -bound, bound)

    def kernel_name(self) -> str:
        return "window tagger"

    def weight_names(self) -> list[str]:
        return ["embedding", "W", "b", "U"]

    def arguments(self) -> dict[str, object]:
        (V, D), (H, C) = self.embedding.shape, self.U.shape
        sizes = {"vocab_size": V, "embedding_dim": D, "hidden_size": H, "num_tags": C}
        return sizes | {"radius": self.radius, "activation": self.activation}
