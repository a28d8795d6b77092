"""A loop by torch's own recurrent operation: cuDNN on a GPU, and what a trace can record."""

from collections.abc import Callable

import torch
from torch import Tensor

from rnn_torch.ops.host import is_recording
from rnn_torch.ops.layer import Layer, Outputs

MAX_CUDNN_STEPS = 65_535
SATURATING = 1e30  # added to a gate's input, it makes the gate exactly 0 or 1
HOLDING = -1, 1, 0, 0  # each of an LSTM's gates, shut (-1) or open (1) so as to keep c
OPERATIONS: dict[str, Callable[..., Outputs]] = {
    "RNN_TANH": torch.rnn_tanh,
    "RNN_RELU": torch.rnn_relu,
    "GRU": torch.gru,
    "LSTM": torch.lstm,
}


def builtin(layer: Layer) -> Outputs:
    x, lengths = layer.x, layer.lengths
    gate_rows = layer.W_hh.shape[0]
    W_xh = layer.W_xh
    if W_xh is None:  # it insists on projecting its input
        W_xh = torch.eye(gate_rows, dtype=x.dtype, device=x.device)
    if lengths is not None and layer.mode == "LSTM":
        x, W_xh = _holding_past_the_end(x, W_xh, lengths)
    biases = [x.new_zeros(gate_rows) if b is None else b for b in (layer.b_xh, layer.b_hh)]
    matrices = [W_xh, layer.W_hh] if layer.W_hr is None else [W_xh, layer.W_hh, layer.W_hr]
    if x.is_cuda:
        *matrices, biases[0], biases[1] = _in_one_buffer([*matrices, *biases])
    weights = [*matrices[:2], *biases, *matrices[2:]]

    # cuDNN keeps what backward needs only when training, and a trace serves both kinds of call.
    training = torch.is_grad_enabled() or torch.jit.is_tracing()
    pieces, last = [], [part.contiguous() for part in layer.start]
    is_whole = is_recording() or len(x) <= MAX_CUDNN_STEPS
    for piece in [x] if is_whole else x.split(MAX_CUDNN_STEPS):
        start = last if len(last) > 1 else last[0]
        states, *last = OPERATIONS[layer.mode](
            piece, start, weights, True, 1, 0.0, training, False, False
        )
        pieces.append(states)
    states = torch.cat(pieces) if len(pieces) > 1 else states
    if lengths is not None:
        at_the_end = states.gather(0, (lengths - 1).clamp(min=0)[None, :, None].expand_as(last[0]))
        last[0] = torch.where(lengths[:, None] > 0, at_the_end, layer.start[0])
    return states, *last


def _holding_past_the_end(x: Tensor, W_xh: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Only the last c is returned, so one more input, 1 on padding, makes the gates keep it.

    Packing would do the same, but a GPU would have to wait while the lengths are read.
    """
    is_padding = torch.arange(x.shape[0], device=x.device)[:, None] >= lengths
    one_gate = torch.full_like(W_xh[: W_xh.shape[0] // len(HOLDING), :1], SATURATING)
    column = torch.cat([sign * one_gate for sign in HOLDING])
    return torch.cat([x, is_padding[..., None].to(x.dtype)], 2), torch.cat([W_xh, column], 1)


def _in_one_buffer(weights: list[Tensor]) -> list[Tensor]:
    """As cuDNN wants them. It would otherwise copy them itself, and warn."""
    buffer = torch.cat([weight.flatten() for weight in weights])
    stretches = buffer.split([weight.numel() for weight in weights])
    return [stretch.view_as(weight) for stretch, weight in zip(stretches, weights, strict=True)]
