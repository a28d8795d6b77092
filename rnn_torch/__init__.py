"""The textbook Elman RNN text classifier, written twice and proven equal."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rnn_torch.api import train
    from rnn_torch.errors import InputError
    from rnn_torch.loading import load
    from rnn_torch.modules.elman import ElmanClassifier
    from rnn_torch.modules.gru import GRUClassifier
    from rnn_torch.modules.joined import JoinedClassifier
    from rnn_torch.modules.lstm import LSTMClassifier
    from rnn_torch.modules.rnn import GRU, LSTM, ElmanRNN
    from rnn_torch.modules.softmax import SoftmaxClassifier
    from rnn_torch.modules.window import WindowTagger
    from rnn_torch.tasks.classification import Classifier, Prediction
    from rnn_torch.tasks.scores import Scores, Summary
    from rnn_torch.tasks.tagging import Entity, Tagger
    from rnn_torch.teaching.check import check_backward
    from rnn_torch.text.tokenizer import tokenize

__version__ = "0.2.0"
__all__ = [
    "GRU",
    "LSTM",
    "Classifier",
    "ElmanClassifier",
    "ElmanRNN",
    "Entity",
    "GRUClassifier",
    "InputError",
    "JoinedClassifier",
    "LSTMClassifier",
    "Prediction",
    "Scores",
    "SoftmaxClassifier",
    "Summary",
    "Tagger",
    "WindowTagger",
    "check_backward",
    "load",
    "tokenize",
    "train",
]

# Imported on first use, so that predicting never pays for torch.
_HOMES = {
    "Classifier": "tasks.classification",
    "ElmanClassifier": "modules.elman",
    "ElmanRNN": "modules.rnn",
    "Entity": "tasks.tagging",
    "GRU": "modules.rnn",
    "LSTM": "modules.rnn",
    "GRUClassifier": "modules.gru",
    "LSTMClassifier": "modules.lstm",
    "InputError": "errors",
    "JoinedClassifier": "modules.joined",
    "Prediction": "tasks.classification",
    "Scores": "tasks.scores",
    "SoftmaxClassifier": "modules.softmax",
    "Summary": "tasks.scores",
    "Tagger": "tasks.tagging",
    "WindowTagger": "modules.window",
    "check_backward": "teaching.check",
    "load": "loading",
    "tokenize": "text.tokenizer",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rnn_torch' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rnn_torch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
