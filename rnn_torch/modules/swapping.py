"""Turns a whole model's recurrent layers into ours, and back into torch's.

Each layer stays the same object and only changes its class. So its parameters and hooks, an
optimiser that holds them, and every reference to it stay as they are.
"""

from collections.abc import Mapping
from typing import Any

from torch import nn

from rnn_torch.modules.rnn import GRU, LSTM, ElmanRNN

_OURS: dict[type, type] = {nn.RNN: ElmanRNN, nn.GRU: GRU, nn.LSTM: LSTM}
_SETTINGS = "input_size hidden_size num_layers bias batch_first dropout bidirectional"


def use_our_layers[Model: nn.Module](model: Model) -> Model:
    """Every nn.RNN, nn.GRU and nn.LSTM becomes ours, in place. Subclasses are left alone."""
    return _swapped(model, _OURS)


def use_torch_layers[Model: nn.Module](model: Model) -> Model:
    """Every ElmanRNN, GRU and LSTM becomes torch's, in place. Those take no `lengths=`."""
    return _swapped(model, {ours: theirs for theirs, ours in _OURS.items()})


def _swapped[Model: nn.Module](model: Model, classes: Mapping[type, type]) -> Model:
    for layer in model.modules():
        if type(layer) in classes:
            _become(layer, classes[type(layer)])
    return model


def _become(layer: Any, kind: type) -> None:
    settings = {name: getattr(layer, name) for name in _SETTINGS.split()}
    if layer.mode == "LSTM":
        settings["proj_size"] = layer.proj_size
    elif layer.mode != "GRU":
        settings["nonlinearity"] = layer.nonlinearity

    # Two blank layers show which attributes belong to only one of the classes.
    old, new = (vars(each(**settings, device="meta")) for each in (type(layer), kind))
    for name in old.keys() - new.keys():
        delattr(layer, name)
    for name in new.keys() - old.keys():
        setattr(layer, name, new[name])
    layer.__class__ = kind
    layer.to()  # which moves nothing, but has torch's layer list its weights afresh
