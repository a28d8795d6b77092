"""The textbook Elman RNN text classifier, written twice and proven equal."""

import importlib
from typing import TYPE_CHECKING, Any

from rnn_torch.shadowing import our_manual

if TYPE_CHECKING:
    from rnn_torch.api import train
    from rnn_torch.data.datasets import demo_reviews
    from rnn_torch.errors import InputError
    from rnn_torch.estimator import TextClassifier
    from rnn_torch.loading import load
    from rnn_torch.modules.elman import ElmanClassifier
    from rnn_torch.modules.gru import GRUClassifier
    from rnn_torch.modules.joined import JoinedClassifier
    from rnn_torch.modules.lstm import LSTMClassifier
    from rnn_torch.modules.rnn import GRU, LSTM, ElmanRNN
    from rnn_torch.modules.softmax import SoftmaxClassifier
    from rnn_torch.modules.swapping import use_our_layers, use_torch_layers
    from rnn_torch.modules.tuning import parameter_groups
    from rnn_torch.modules.two_way import RecurrentTagger
    from rnn_torch.modules.window import WindowTagger
    from rnn_torch.pages.explanation import Explanation
    from rnn_torch.prediction import Entity, Labels, Prediction
    from rnn_torch.scores import Scores, Summary
    from rnn_torch.tasks.classification import Classifier
    from rnn_torch.tasks.counting import Share
    from rnn_torch.tasks.several_labels import MultiLabelClassifier
    from rnn_torch.tasks.tagging import Tagger
    from rnn_torch.teaching.check import check_backward
    from rnn_torch.text.tokenizer import tokenize

__version__ = "0.3.0"
__all__ = [
    "GRU",
    "LSTM",
    "Classifier",
    "ElmanClassifier",
    "ElmanRNN",
    "Entity",
    "Explanation",
    "GRUClassifier",
    "InputError",
    "JoinedClassifier",
    "LSTMClassifier",
    "Labels",
    "MultiLabelClassifier",
    "Prediction",
    "RecurrentTagger",
    "Scores",
    "Share",
    "SoftmaxClassifier",
    "Summary",
    "Tagger",
    "TextClassifier",
    "WindowTagger",
    "check_backward",
    "demo_reviews",
    "load",
    "parameter_groups",
    "tokenize",
    "train",
    "use_our_layers",
    "use_torch_layers",
]

# Imported on first use, so that predicting never pays for torch.
_HOMES = {
    "Classifier": "tasks.classification",
    "ElmanClassifier": "modules.elman",
    "ElmanRNN": "modules.rnn",
    "Entity": "prediction",
    "Explanation": "pages.explanation",
    "GRU": "modules.rnn",
    "GRUClassifier": "modules.gru",
    "InputError": "errors",
    "JoinedClassifier": "modules.joined",
    "LSTM": "modules.rnn",
    "LSTMClassifier": "modules.lstm",
    "Labels": "prediction",
    "MultiLabelClassifier": "tasks.several_labels",
    "Prediction": "prediction",
    "RecurrentTagger": "modules.two_way",
    "Scores": "scores",
    "Share": "tasks.counting",
    "SoftmaxClassifier": "modules.softmax",
    "Summary": "scores",
    "Tagger": "tasks.tagging",
    "TextClassifier": "estimator",
    "WindowTagger": "modules.window",
    "check_backward": "teaching.check",
    "demo_reviews": "data.datasets",
    "load": "loading",
    "parameter_groups": "modules.tuning",
    "tokenize": "text.tokenizer",
    "train": "api",
    "use_our_layers": "modules.swapping",
    "use_torch_layers": "modules.swapping",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rnn_torch' has no attribute {name!r}")
    with our_manual():
        value = globals()[name] = getattr(
            importlib.import_module(f"rnn_torch.{_HOMES[name]}"), name
        )
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
