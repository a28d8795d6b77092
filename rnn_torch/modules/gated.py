"""The two ends that the GRU and the LSTM share. The twin is manual/gated.py."""

import torch
from torch import Tensor

from rnn_torch.modules.pooling import max_over_time
from rnn_torch.modules.recurrent import RecurrentClassifier
from rnn_torch.modules.words import Words, lookup


def inputs(net: RecurrentClassifier, words: Words) -> tuple[Tensor, ...]:
    """x[t] W_xh + b_h for each step: (B, gates * H)."""
    x = lookup(net.table, words, net.sparse).swapaxes(0, 1)  # (1)
    return ((x if net.embedding is None else x @ net.W_xh) + net.b_h).unbind()  # (30)


def logits(net: RecurrentClassifier, h: list[Tensor], words: Words) -> Tensor:
    if net.pool == "max":
        read = max_over_time(torch.stack(h), words.lengths)
    else:
        read = torch.stack(h)[words.lengths, torch.arange(words.lengths.shape[0])]
    return read @ net.W_hy + net.b_y  # (3)
