"""The Elman classifier in torch operations; autograd supplies the backward pass.

B texts of up to T words, H hidden units, C classes. Numbers like (2) cite the equations of
docs/bptt.md. The twin is manual/elman.py.
"""

import torch
from torch import Tensor, nn

from rnn_torch.fused import host, routes
from rnn_torch.fused.classifier import LastState
from rnn_torch.fused.layer import Layer
from rnn_torch.modules.words import Lengths, check_sizes, checked, lookup


def recurrence(
    z: Tensor, W_hh: Tensor, h: Tensor, lengths: Tensor | None, relu: bool = False
) -> tuple[Tensor, Tensor]:
    """Every state (T, B, H) and each text's last (B, H), given z[t] = x[t] W_xh + b_h."""
    f = torch.relu if relu else torch.tanh
    states = []
    for t, z_t in enumerate(z.unbind()):
        new = f(torch.addmm(z_t, h, W_hh))  # h[t] = f(z[t] + h[t-1] W_hh)  (2)
        h = new if lengths is None else torch.where(t < lengths[:, None], new, h)
        states.append(h)  # a text that has ended keeps its last state
    return torch.stack(states), h


def last_state(
    table: Tensor, W_xh: Tensor | None, W_hh: Tensor, b_h: Tensor,
    tokens: Tensor, lengths: Tensor, scale: Tensor | None, sparse: bool, impl: str = "autograd",
) -> Tensor:  # fmt: skip
    """h[n-1] (B, H). With no W_xh the words are one-hot, and the table's rows are x[t] W_xh."""
    x = lookup(table, tokens, lengths, scale, sparse)  # (1)
    z = (x if W_xh is None else x @ W_xh) + b_h  # (B, T, H)
    layer = Layer(x=z, W_hh=W_hh.T, lengths=lengths, batch_first=True)
    return routes.run(recurrence, layer, impl)[1]  # `recurrence`, or a kernel that equals it


class ElmanClassifier(nn.Module):
    """Reads a text word by word, and classifies it by its last hidden state.

    Words are one-hot unless `embedding_dim` is given. `impl` is "auto" (the fastest form that is
    right), "autograd" (the plain operations above) or "fused". With `sparse`, the word table's
    gradient holds only the touched rows, as in `nn.Embedding`.
    """

    def __init__(
        self,
        vocab_size: int,
        hidden_size: int,
        num_classes: int = 2,
        embedding_dim: int | None = None,
        impl: str = "auto",
        sparse: bool = False,
    ) -> None:
        super().__init__()
        check_sizes(vocab_size=vocab_size, hidden_size=hidden_size, embedding_dim=embedding_dim)
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, not {num_classes}")
        self.impl, self.sparse = host.checked_impl(impl), sparse
        self.embedding = (
            nn.Parameter(torch.empty(vocab_size, embedding_dim)) if embedding_dim else None
        )
        self.W_xh = nn.Parameter(torch.empty(embedding_dim or vocab_size, hidden_size))
        self.W_hh = nn.Parameter(torch.empty(hidden_size, hidden_size))
        self.b_h = nn.Parameter(torch.empty(hidden_size))
        self.W_hy = nn.Parameter(torch.empty(hidden_size, num_classes))
        self.b_y = nn.Parameter(torch.empty(num_classes))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """As nn.Embedding, nn.RNN and nn.Linear start."""
        bound = len(self.W_hh) ** -0.5
        for parameter in (self.W_xh, self.W_hh, self.b_h, self.W_hy, self.b_y):
            nn.init.uniform_(parameter, -bound, bound)
        if self.embedding is not None:
            nn.init.normal_(self.embedding)

    def forward(self, tokens: Tensor, lengths: Lengths, scale: Tensor | None = None) -> Tensor:
        """The logits (B, C) of ids (B, T), or of K scaled features a position (B, T, K)."""
        table = self.W_xh if self.embedding is None else self.embedding
        return self.logits(*checked(table, tokens, lengths, scale))

    def logits(self, tokens: Tensor, lengths: Tensor, scale: Tensor | None) -> Tensor:
        """`forward` for a batch that `checked` would return as it is."""
        table, W_xh = (self.W_xh, None) if self.embedding is None else (self.embedding, self.W_xh)
        inputs = table, W_xh, self.W_hh, self.b_h, tokens, lengths, scale
        if host.on_kernels(self.impl, table, scale) and routes.fits_cpu(self.impl, len(self.W_hh)):
            h = LastState.apply(last_state, self.sparse, *inputs)  # the same, in one kernel
        else:
            h = last_state(*inputs, self.sparse, self.impl)
        return torch.addmm(self.b_y, h, self.W_hy)  # y = h[n-1] W_hy + b_y  (3)
