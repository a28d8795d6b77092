"""ElmanRNN: torch.nn.RNN's constructor, call and state_dict, on the fused recurrence."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from rnn_torch.fused import routes
from rnn_torch.fused.layer import Layer
from rnn_torch.modules.words import Lengths, check_sizes, checked_impl, checked_lengths


class ElmanRNN(nn.Module):
    """A drop-in for `torch.nn.RNN` that also takes `lengths=` and `impl=`."""

    proj_size = 0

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
        super().__init__()
        check_sizes(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout must be a probability from 0 to 1, not {dropout!r}")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.nonlinearity, self.bias, self.batch_first = nonlinearity, bias, batch_first
        self.dropout, self.bidirectional = float(dropout), bidirectional
        self.mode, self.impl = f"RNN_{nonlinearity.upper()}", checked_impl(impl)

        self._names: list[list[str]] = []  # for each layer and direction
        for depth in range(num_layers):
            width = hidden_size * (1 + bidirectional) if depth else input_size
            shapes = {"weight_ih": [hidden_size, width], "weight_hh": [hidden_size, hidden_size]}
            shapes |= {"bias_ih": [hidden_size], "bias_hh": [hidden_size]} if bias else {}
            for suffix in ["", "_reverse"][: 1 + bidirectional]:
                self._names.append([f"{kind}_l{depth}{suffix}" for kind in shapes])
                for name, shape in zip(self._names[-1], shapes.values(), strict=True):
                    setattr(
                        self, name, nn.Parameter(torch.empty(shape, device=device, dtype=dtype))
                    )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.hidden_size**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def flatten_parameters(self) -> None:
        """Code written for nn.RNN calls this. Here the weights need no one buffer."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        return [[getattr(self, name) for name in names] for names in self._names]

    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: Tensor | None = None,
        lengths: Lengths | None = None,
        *,
        h_0: Tensor | None = None,
    ) -> tuple[Any, Tensor]:
        """(output, h_n). Past a row's length the output is 0, and h_n is its last real state."""
        hx = h_0 if hx is None else hx  # nn.RNN's code says hx, and its docs h_0
        if isinstance(input, PackedSequence):
            if lengths is not None:
                raise ValueError("a PackedSequence has its own lengths")
            return self._packed(input, hx)
        if input.ndim == 3:
            return self._layers(input, hx, lengths, self.batch_first)
        if input.ndim != 2:
            raise ValueError(f"ElmanRNN expected a 2-D or 3-D input, but got {input.ndim}-D")
        if lengths is not None:
            lengths = torch.as_tensor(lengths).reshape(-1)
        output, h_n = self._layers(input[:, None], _with_batch(hx), lengths, False)
        return output[:, 0], h_n[:, 0]

    def _packed(self, packed: PackedSequence, hx: Tensor | None) -> tuple[PackedSequence, Tensor]:
        data, sizes, sorted_rows, _ = packed
        steps, batch = len(sizes), int(sizes[0])
        t, rank = (torch.arange(batch) < sizes[:, None]).nonzero().to(data.device).unbind(1)
        row = rank if sorted_rows is None else sorted_rows[rank]
        places = t * batch + row
        x = data.new_zeros(steps * batch, data.shape[1]).index_copy(0, places, data)
        output, h_n = self._layers(x.view(steps, batch, -1), hx, row.bincount(), False)
        return PackedSequence(output.flatten(0, 1).index_select(0, places), *packed[1:]), h_n

    def _layers(
        self, x: Tensor, hx: Tensor | None, lengths: Lengths | None, batch_first: bool
    ) -> tuple[Tensor, Tensor]:
        first, second, width = x.shape
        batch, steps = (first, second) if batch_first else (second, first)
        if width != self.input_size:
            raise RuntimeError(f"input.size(-1) must be input_size {self.input_size}, not {width}")
        if hx is not None and hx.shape != (shape := (len(self._names), batch, self.hidden_size)):
            raise RuntimeError(f"Expected hidden size {shape}, got {list(hx.shape)}")
        if lengths is not None:
            lengths = checked_lengths(lengths, batch, steps)

        directions = 1 + self.bidirectional
        last = []
        for depth in range(self.num_layers):
            if depth and self.dropout and self.training:
                x = _dropout(x, self.dropout, batch_first)
            outputs = []
            for i in range(depth * directions, (depth + 1) * directions):
                W_xh, W_hh, *biases = [getattr(self, name) for name in self._names[i]]
                b_xh, b_hh = biases or (None, None)
                h_0, reverse = None if hx is None else hx[i], i % directions == 1
                layer = Layer(
                    x, W_hh, W_xh, b_xh, b_hh, h_0, lengths, self.mode, reverse, batch_first
                )
                states, h_n = routes.run(layer, self.impl)
                outputs.append(states)
                last.append(h_n)
            x = outputs[0] if directions == 1 else torch.cat(outputs, dim=2)
        return x, torch.stack(last)

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "nonlinearity": "tanh", "bias": True, "batch_first": False}
        defaults |= {"dropout": 0, "bidirectional": False, "impl": "auto"}
        changed = [
            f"{k}={getattr(self, k)!r}" for k, v in defaults.items() if getattr(self, k) != v
        ]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


def _with_batch(hx: Tensor | None) -> Tensor | None:
    if hx is not None and hx.ndim != 2:
        raise RuntimeError(f"For unbatched 2-D input, hx should also be 2-D, not {hx.ndim}-D")
    return None if hx is None else hx[:, None]


def _dropout(x: Tensor, p: float, batch_first: bool) -> Tensor:
    """Drawn in time-major order, so that a seed gives the masks that it gives nn.RNN."""
    return (
        F.dropout(x.transpose(0, 1).contiguous(), p).transpose(0, 1)
        if batch_first
        else F.dropout(x, p)
    )
