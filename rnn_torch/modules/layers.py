"""What ElmanRNN, GRU and LSTM share: parameters, stacking, direction, packing and lengths."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn
from torch.nn.utils.rnn import PackedSequence

from rnn_torch.cells import Cell
from rnn_torch.modules.words import Lengths, check_sizes, checked_impl, checked_lengths
from rnn_torch.ops import dispatch, internals
from rnn_torch.ops.layer import Layer

Hidden = Sequence[Tensor]  # (h,), or an LSTM's (h, c); none stands for zeros
_DEFAULTS = {"proj_size": 0, "num_layers": 1, "nonlinearity": "tanh", "bias": True}
_DEFAULTS |= {"batch_first": False, "dropout": 0, "bidirectional": False, "impl": "auto"}


class RecurrentLayers(nn.Module):
    def __init__(
        self,
        cell: Cell,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        bias: bool,
        batch_first: bool,
        dropout: float,
        bidirectional: bool,
        proj_size: int,
        impl: str,
        **placement: Any,
    ) -> None:
        super().__init__()
        check_sizes(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout must be a probability from 0 to 1, not {dropout!r}")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"proj_size must be from 0 to below hidden_size, not {proj_size}")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.proj_size = bias, batch_first, proj_size
        self.dropout, self.bidirectional = float(dropout), bidirectional
        self.mode, self.impl = cell.mode, checked_impl(impl)

        gate_rows, output_size = cell.gates * hidden_size, proj_size or hidden_size
        suffixes = ["", "_reverse"] if bidirectional else [""]
        self._widths = (output_size, hidden_size)[: cell.carried]  # of h and c
        self._names: list[list[str]] = []  # for each layer and direction
        for depth in range(num_layers):
            width = output_size * len(suffixes) if depth else input_size
            shapes = {"weight_ih": [gate_rows, width], "weight_hh": [gate_rows, output_size]}
            if bias:
                shapes |= {"bias_ih": [gate_rows], "bias_hh": [gate_rows]}
            if proj_size:
                shapes["weight_hr"] = [proj_size, hidden_size]
            for suffix in suffixes:
                self._names.append([f"{kind}_l{depth}{suffix}" for kind in shapes])
                for name, shape in zip(self._names[-1], shapes.values(), strict=True):
                    setattr(self, name, nn.Parameter(torch.empty(shape, **placement)))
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

    def as_one_node(self, input: fx.Proxy, hx: Any, lengths: Any) -> Any:
        """For torch.fx, which keeps torch's own layers whole and would trace into ours."""
        tracer: Any = input.tracer
        keywords = {} if lengths is None else {"lengths": lengths}
        return tracer.create_proxy(
            "call_module", tracer.path_of_module(self), (input, hx), keywords
        )

    def run(
        self, input: Tensor | PackedSequence, start: Hidden, lengths: Lengths | None
    ) -> tuple[Any, Hidden]:
        """The output, and the last state."""
        if isinstance(input, PackedSequence):
            if lengths is not None:
                raise ValueError("a PackedSequence has its own lengths")
            return self._packed(input, start)
        if input.ndim == 3 and self.batch_first:  # as in torch, the memory stays time-major
            output, last = self._padded(input.transpose(0, 1), start, lengths)
            return output.transpose(0, 1), last
        if input.ndim == 3:
            return self._padded(input, start, lengths)
        if input.ndim != 2:
            name = type(self).__name__
            raise ValueError(f"{name} expected a 2-D or 3-D input, but got {input.ndim}-D")
        return self._unbatched(input, start, lengths)

    def _unbatched(self, x: Tensor, start: Hidden, length: Any) -> tuple[Tensor, Hidden]:
        for part in start:
            if part.ndim != 2:
                raise RuntimeError(f"For unbatched 2-D input, hx must be 2-D, not {part.ndim}-D")
        lengths = None if length is None else torch.as_tensor(length).reshape(-1)
        output, last = self._padded(x[:, None], [part[:, None] for part in start], lengths)
        return output[:, 0], [part[:, 0] for part in last]

    def _packed(self, packed: PackedSequence, start: Hidden) -> tuple[PackedSequence, Hidden]:
        """Its rows stand longest first, and the caller's states in the caller's order."""
        data, batch_sizes, sorting, unsorting = packed
        self._check(data.shape[-1], start, int(batch_sizes[0]))
        if sorting is not None:
            start = [part.index_select(1, sorting) for part in start]
        output, last = self._stacked(data[:, None], start, None, batch_sizes)
        if unsorting is not None:
            last = [part.index_select(1, unsorting) for part in last]
        return PackedSequence(output.squeeze(1), batch_sizes, sorting, unsorting), last

    def _padded(self, x: Tensor, start: Hidden, lengths: Lengths | None) -> tuple[Tensor, Hidden]:
        if lengths is None and len(self._names) == 1 and dispatch.may_take_one_step(x, self.impl):
            weights = internals.attributes(self, self._names[0])
            if results := dispatch.one_step(self.mode, self.hidden_size, [x, *weights, *start]):
                return results.pop(), results
        steps, batch, width = x.shape
        self._check(width, start, batch)
        if lengths is not None:
            lengths = checked_lengths(lengths, batch, steps)
        return self._stacked(x, start, lengths, None)

    def _check(self, width: int, start: Hidden, batch: int) -> None:
        if width != self.input_size:
            raise RuntimeError(f"input.size(-1) must be input_size {self.input_size}, not {width}")
        for i, part in enumerate(start):
            expected = len(self._names), batch, self._widths[i]
            if part.shape != expected:
                raise RuntimeError(f"Expected hidden size {expected}, got {list(part.shape)}")

    def _stacked(
        self, x: Tensor, start: Hidden, lengths: Any, batch_sizes: Any
    ) -> tuple[Tensor, Hidden]:
        def one(i: int, x: Tensor, h_0: Any = None, c_0: Any = None) -> tuple[Tensor, ...]:
            """One layer in one direction."""
            W_xh, W_hh, *others = [getattr(self, name) for name in self._names[i]]
            W_hr = others.pop() if self.proj_size else None
            b_xh, b_hh = others or (None, None)
            tensors = x, W_hh, W_xh, b_xh, b_hh, W_hr, h_0, c_0, lengths, batch_sizes
            reverse = self.bidirectional and i % 2 == 1
            return dispatch.run_layer(Layer(*tensors, self.mode, reverse), self.impl)

        if len(self._names) == 1:  # nothing to cut or join, which costs as much as a short batch
            outputs = one(0, x, *start)
            return outputs[0], outputs[1:]

        directions, lasts = 1 + self.bidirectional, []
        for depth in range(self.num_layers):
            if depth and self.dropout and self.training:
                x = F.dropout(x, self.dropout)
            both = []
            for i in range(depth * directions, (depth + 1) * directions):
                states, *last = one(i, x, *(part[i : i + 1] for part in start))
                both.append(states)
                lasts.append(last)
            x = both[0] if directions == 1 else torch.cat(both, dim=2)
        return x, [torch.cat(parts) for parts in zip(*lasts, strict=True)]

    def extra_repr(self) -> str:
        values = {name: getattr(self, name, default) for name, default in _DEFAULTS.items()}
        changed = [
            f"{name}={value!r}" for name, value in values.items() if value != _DEFAULTS[name]
        ]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])
