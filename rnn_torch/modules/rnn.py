"""Drop-ins for torch's RNN, GRU and LSTM: their constructors, calls and state_dicts.

Each also takes `impl=` and `lengths=`. Past a row's length the output is 0, and the state that is
returned is the row's last real one. torch's code calls the first state hx, and its docs h_0.
"""

from typing import Any

import torch
from torch import Tensor, fx
from torch.nn.utils.rnn import PackedSequence

from rnn_torch import cells
from rnn_torch.modules.layers import RecurrentLayers
from rnn_torch.modules.words import Lengths

_ELMAN_CELLS = {"tanh": cells.ELMAN, "relu": cells.RELU}


class _WithOneState(RecurrentLayers):
    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: Tensor | None = None,
        lengths: Lengths | None = None,
        *,
        h_0: Tensor | None = None,
    ) -> tuple[Any, Tensor]:
        """(output, h_n)"""
        hx = h_0 if hx is None else hx
        if isinstance(input, fx.Proxy):
            return self.as_one_node(input, hx, lengths)
        output, (h_n,) = self.run(input, () if hx is None else (hx,), lengths)
        return output, h_n


class ElmanRNN(_WithOneState):
    """A drop-in for `torch.nn.RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        impl: str = "auto",
    ) -> None:
        if nonlinearity not in _ELMAN_CELLS:
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        shape = input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(_ELMAN_CELLS[nonlinearity], *shape, 0, impl, device=device, dtype=dtype)
        self.nonlinearity = nonlinearity


class GRU(_WithOneState):
    """A drop-in for `torch.nn.GRU`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        impl: str = "auto",
    ) -> None:
        shape = input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(cells.GRU, *shape, 0, impl, device=device, dtype=dtype)


class LSTM(RecurrentLayers):
    """A drop-in for `torch.nn.LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        impl: str = "auto",
    ) -> None:
        shape = input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(cells.LSTM, *shape, proj_size, impl, device=device, dtype=dtype)

    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: tuple[Tensor, Tensor] | None = None,
        lengths: Lengths | None = None,
        *,
        h_0: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Any, tuple[Tensor, Tensor]]:
        """(output, (h_n, c_n))"""
        hx = h_0 if hx is None else hx
        if isinstance(input, fx.Proxy):
            return self.as_one_node(input, hx, lengths)
        if hx is not None and (isinstance(hx, Tensor) or len(hx) != 2):
            raise RuntimeError("an LSTM's first state is a pair: (h_0, c_0)")
        output, (h_n, c_n) = self.run(input, hx or (), lengths)
        return output, (h_n, c_n)
