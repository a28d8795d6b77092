"""Opens a model file. It runs no code from it, and checks every shape before a kernel sees it."""

from typing import Any

import numpy as np

from manual.words import Weights
from rnn_torch import files, model_file
from rnn_torch.data.examples import Columns
from rnn_torch.errors import InputError, LibraryError, require
from rnn_torch.models import registry
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.options import BACKENDS
from rnn_torch.tasks.classification import Classification, Classifier
from rnn_torch.tasks.counting import Record
from rnn_torch.tasks.several_labels import SeveralLabels
from rnn_torch.tasks.tagging import Tagging
from rnn_torch.tasks.task import Task
from rnn_torch.text.interface import Header

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Classification, SeveralLabels, Tagging)
}
# The data decides what kind of model it is. With Any for the rarer kinds, as in typeshed, a type
# checker knows the usual one, and `isinstance(model, Tagger)` gives it another.
TrainedModel = Classifier | Any


def load(path: files.PathLike, backend: str = "torch") -> TrainedModel:
    """The saved classifier or tagger. With backend="manual" the NumPy twin does the predicting."""
    if backend not in BACKENDS:
        raise InputError(f"--backend must be one of {', '.join(BACKENDS)}, not {backend!r}")
    tensors, header = model_file.read(path, model_file.KEY, "model file")
    version: Any = header.get("format_version") if isinstance(header, dict) else None
    if isinstance(version, int) and version > model_file.FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {version}, and this release reads up to "
            f"{model_file.FORMAT_VERSION}; upgrade rnn-torch"
        )
    try:
        require(version in range(1, model_file.FORMAT_VERSION + 1), "format version")
        for migrate in (_from_version_1, _from_version_2)[version - 1 :]:
            header = migrate(header)
        return _model(tensors, header, backend)
    except LibraryError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is an inconsistent model file: it lacks {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError, AttributeError) as error:
        raise InputError(f"{path} is an inconsistent model file: {error}") from None


def _from_version_1(header: Header) -> Header:
    task = Tagging if header["model"] == "window" else Classification
    header = header | {
        "task": task.name,
        "features": task.features[0].kind,
        "joined": [],
        "summary": None,
    }
    return header | {"columns": None, "exact_labels": False, "entity": None, "pool": "last"}


def _from_version_2(header: Header) -> Header:
    """Its networks go on reading text as they did when they were trained."""
    as_then = {"folded": False, "space_before": True, "skips_unknown": False}
    joined = [member | as_then for member in header["joined"]]
    return header | as_then | {"joined": joined, "counting": None}


def _model(tensors: Weights, header: Header, backend: str) -> TrainedModel:
    labels = header["labels"]
    require(isinstance(labels, list) and all(isinstance(x, str) for x in labels), "labels")
    require(len(set(labels)) == len(labels) >= 2, "labels")
    task = TASKS[header["task"]].from_header(header)
    members = [_network(*part, task) for part in model_file.networks(header, tensors)]
    model = task.model(Joined(members) if len(members) > 1 else members[0], backend)
    if header["columns"] is not None:
        model.columns = _columns(Columns(*header["columns"]))
    require(header["summary"] is None or isinstance(header["summary"], dict), "summary")
    model.summary = header["summary"]
    if header["counting"] is not None:
        table = np.array(header["counting"], float)
        require(len(table) == len(labels) and np.isfinite(table).all(), "counting")
        require((table >= 0).all(), "counting")
        model.counting = [Record(*row) for row in header["counting"]]
    return model


def _columns(stored: Columns) -> Columns:
    texts, labels = ([x] if isinstance(x, str) else list(x) for x in (stored.text, stored.label))
    named = [*texts, *labels]
    require(texts and labels and all(isinstance(name, str) for name in named), "columns")
    require(stored.unnamed == 0 or all(0 < int(i) <= stored.unnamed for i in named), "columns")
    require(isinstance(stored.separator, str | None), "columns")
    return stored if isinstance(stored.label, str) else stored._replace(label=tuple(labels))


def _network(header: Header, tensors: Weights, task: Task) -> Network:
    architecture = registry.find(str(header["model"]), task.family)
    require(architecture, "model for the task")
    assert architecture is not None
    switches = {name: header[name] for name in architecture.switches}
    for name, choices in architecture.switches.items():
        require(switches[name] in choices, name)

    text = tensors.pop("vocabulary").tobytes().decode("utf-8", "surrogatepass")
    for name, tensor in tensors.items():
        require(tensor.dtype == np.float32, f"{name}: {tensor.dtype} for float32")
        require(np.isfinite(tensor).all(), f"{name}: NaN or infinity")
    scale = tensors.pop("feature_scale")
    require(scale.ndim == 1 and scale[0] == 0, "feature_scale")

    kinds = {features.kind: features for features in task.features}
    features = kinds[header["features"]].from_stored(header, text, scale)
    network = Network(architecture, features, tensors, switches)
    require(architecture.sizes(network.checked_weights()).outputs == task.outputs, "labels")
    return network
