"""The one table from a model or a cell, and a device, to its kernel.

A device's kernels are imported when they are first asked for. Without Numba or Triton it has none.
"""

import functools
import importlib.util
from collections.abc import Mapping

from rnn_torch.kernels.interface import Kernel


@functools.cache
def kernels_on(device: str) -> Mapping[str, Kernel]:
    if device == "cpu" and importlib.util.find_spec("numba"):
        from rnn_torch.kernels.cpu.cells import GRU, LSTM, ElmanReLU, ElmanTanh
        from rnn_torch.kernels.cpu.classifiers import Bag, Recurrent
        from rnn_torch.kernels.cpu.layer import LayerKernel
        from rnn_torch.kernels.cpu.two_way import TwoWay
        from rnn_torch.kernels.cpu.window import Window

        return {
            "RNN_TANH": LayerKernel(ElmanTanh()),
            "RNN_RELU": LayerKernel(ElmanReLU()),
            "GRU": LayerKernel(GRU()),
            "LSTM": LayerKernel(LSTM()),
            "elman classifier": Recurrent(ElmanTanh()),
            "gru classifier": Recurrent(GRU()),
            "lstm classifier": Recurrent(LSTM()),
            "softmax classifier": Bag(),
            "elman tagger": TwoWay(ElmanTanh()),
            "gru tagger": TwoWay(GRU()),
            "lstm tagger": TwoWay(LSTM()),
            "window tagger": Window(),
        }
    if device == "cuda" and importlib.util.find_spec("triton"):
        from rnn_torch.kernels.gpu.recurrence import ElmanKernel

        return {"RNN_TANH": ElmanKernel(relu=False), "RNN_RELU": ElmanKernel(relu=True)}
    return {}
