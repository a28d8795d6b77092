"""One entry for each model. Training, model files, prediction and parity all work from these."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import manual.elman
import manual.gru
import manual.lstm
import manual.softmax
import manual.window
import rnn_torch
from manual.words import Weights
from rnn_torch import cells
from rnn_torch.errors import InputError
from rnn_torch.kernels.interface import ModelKernel
from rnn_torch.kernels.table import kernels_on
from rnn_torch.models import initial, recipes, twins
from rnn_torch.models.initial import Shapes
from rnn_torch.models.recipes import Recipe
from rnn_torch.options import ACTIVATIONS, POOLS

if TYPE_CHECKING:
    from torch import nn

    from rnn_torch.modules.recurrent import RecurrentClassifier


class Sizes(NamedTuple):
    features: int  # rows of the word table
    outputs: int
    hidden: int = 0
    embedding: int | None = None
    radius: int = 0


@dataclasses.dataclass(frozen=True)
class Architecture:
    name: str
    task: str  # "classify" or "tag"
    twin: twins.Twin
    module: Callable[..., "nn.Module"]  # of (sizes, impl=, sparse=, **switches); it has a `loss`
    shapes: Callable[[Sizes], Shapes]  # of the weights; the word table comes first
    sizes: Callable[[Weights], Sizes]  # the reverse
    recipes: tuple[Recipe, ...]  # the likeliest first
    options: tuple[str, ...] = ()  # those that it takes, beyond what every model takes
    # Keywords of both twins, with their choices. Each is an option or a field of the recipe.
    switches: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    output: tuple[str, ...] = ()  # the weights that the logits are proportional to; any bias last
    fold: Callable[[Weights], Weights] = dict  # a quicker form, if the table is frozen
    most_outputs: float = math.inf  # with more, it is not the default

    @property
    def per_word(self) -> bool:
        return self.task == "tag"

    @property
    def kernel(self) -> ModelKernel[object] | None:
        kernel = kernels_on("cpu").get(f"{self.name} {'tagger' if self.per_word else 'classifier'}")
        return kernel if isinstance(kernel, ModelKernel) else None

    def __reduce__(self) -> tuple[object, ...]:
        """It is pickled by its name."""
        return find, (self.name, self.task)

    def table(self, weights: Weights) -> str:
        return next(iter(self.shapes(self.sizes(weights))))


ARCHITECTURES: list[Architecture] = []  # each task's first is its default


def register(architecture: Architecture) -> Architecture:
    ARCHITECTURES.append(architecture)
    return architecture


def named(name: str) -> list[Architecture]:
    """The model of that name, for each task that it does."""
    if found := [entry for entry in ARCHITECTURES if entry.name == name]:
        return found
    names = ", ".join(dict.fromkeys(entry.name for entry in ARCHITECTURES))
    raise InputError(f"--model must be one of {names}, not {name!r}")


def partner(task: str, outputs: int) -> Architecture:
    """What a joined recipe's network is added to: the first model that stands alone."""
    fitting = (
        entry for entry in ARCHITECTURES if entry.task == task and outputs <= entry.most_outputs
    )
    return next(entry for entry in fitting if not entry.recipes[0].joined)


def find(name: str, task: str) -> Architecture | None:
    return next((entry for entry in named(name) if entry.task == task), None)


def _folded(weights: Weights) -> Weights:
    """A frozen table times W_xh is just another table. It is taken unless it would be wider."""
    others = dict(weights)
    table, W_xh = others.pop("embedding"), others.pop("W_xh")
    return {"W_xh": table @ W_xh} | others if W_xh.shape[1] <= table.shape[1] else weights


def _recurrent_shapes(cell: cells.Cell, sizes: Sizes) -> Shapes:
    V, C, H, D, _ = sizes
    embedding = {} if D is None else {"embedding": (V, D)}
    layer = cell.shapes(V if D is None else D, H)
    return {**embedding, **layer, "W_hy": (H, C), "b_y": (C,)}


def _recurrent_sizes(weights: Weights) -> Sizes:
    H, C = weights["W_hy"].shape
    V, D = weights["embedding"].shape if "embedding" in weights else (len(weights["W_xh"]), None)
    return Sizes(V, C, H, D)


def _window_shapes(sizes: Sizes) -> Shapes:
    V, C, H, D, radius = sizes
    assert D is not None
    return {"embedding": (V, D), "W": ((2 * radius + 1) * D, H), "b": (H,), "U": (H, C)}


def _window_sizes(weights: Weights) -> Sizes:
    (V, D), (H, C) = weights["embedding"].shape, weights["U"].shape
    return Sizes(V, C, H, D, radius=len(weights["W"]) // max(D, 1) // 2)


def _window_module(sizes: Sizes, **how: Any) -> "nn.Module":
    V, C, H, D, radius = sizes
    assert D is not None
    return rnn_torch.WindowTagger(V, D, H, C, radius, **how)


_VECTORS = "hidden_size", "embedding_dim", "vectors", "freeze_vectors"


def _recurrent(
    cell: cells.Cell,
    twin: ModuleType,
    module_class: Callable[[], type["RecurrentClassifier"]],  # called late, since it imports torch
    recipes: tuple[Recipe, ...],
) -> Architecture:
    def module(sizes: Sizes, **how: Any) -> "nn.Module":
        V, C, H, D, _ = sizes
        return module_class()(V, H, C, D, **how)

    has_textbook = any(recipe.textbook for recipe in recipes)
    return Architecture(
        cell.name,
        task="classify",
        twin=twins.Recurrent(twin),
        module=module,
        shapes=functools.partial(_recurrent_shapes, cell),
        sizes=_recurrent_sizes,
        recipes=recipes,
        options=(*_RECURRENT, "textbook") if has_textbook else _RECURRENT,
        switches={"pool": POOLS},
        output=("W_hy", "b_y"),
        fold=_folded,
        most_outputs=initial.MAX_LONG_UNITS if recipes[0].evidence else math.inf,
    )


_RECURRENT = *_VECTORS, "recipe", "freeze_recurrence"
_PLAIN = recipes.MEMORY, recipes.FIRM, recipes.ORDER, recipes.POOLED, recipes.TEXTBOOK
_GATED = recipes.GATED, recipes.GATED_POOLED, recipes.LAST

ELMAN = register(_recurrent(cells.ELMAN, manual.elman, lambda: rnn_torch.ElmanClassifier, _PLAIN))
SOFTMAX = register(
    Architecture(
        "softmax",
        task="classify",
        twin=manual.softmax,
        module=lambda sizes, **how: rnn_torch.SoftmaxClassifier(*sizes[:2], **how),
        shapes=lambda sizes: {"W": (sizes.features, sizes.outputs), "b": (sizes.outputs,)},
        sizes=lambda weights: Sizes(*weights["W"].shape),
        recipes=(recipes.BAG,),
        output=("W", "b"),
    )
)
GRU = register(_recurrent(cells.GRU, manual.gru, lambda: rnn_torch.GRUClassifier, _GATED))
LSTM = register(_recurrent(cells.LSTM, manual.lstm, lambda: rnn_torch.LSTMClassifier, _GATED))


def _two_way(cell: cells.Cell, twin: ModuleType) -> Architecture:
    def shapes(sizes: Sizes) -> Shapes:
        V, C, H, D, _ = sizes
        assert D is not None
        return {"embedding": (V, D), **cell.shapes_both_ways(D, H), "W_hy": (2 * H, C), "b_y": (C,)}

    def sizes(weights: Weights) -> Sizes:
        V, D = weights["embedding"].shape
        return Sizes(V, len(weights["b_y"]), len(weights["W_hh"]), D)

    def module(sizes: Sizes, **how: Any) -> "nn.Module":
        V, C, H, D, _ = sizes
        assert D is not None
        return rnn_torch.RecurrentTagger(V, D, H, C, cell.name, **how)

    return Architecture(
        cell.name,
        task="tag",
        twin=twins.TwoWay(twin),
        module=module,
        shapes=shapes,
        sizes=sizes,
        recipes=(recipes.TWO_WAY,),
        options=_RECURRENT,
        output=("W_hy", "b_y"),
    )


register(_two_way(cells.GRU, manual.gru))
register(_two_way(cells.LSTM, manual.lstm))
register(_two_way(cells.ELMAN, manual.elman))
WINDOW = register(
    Architecture(
        "window",
        task="tag",
        twin=manual.window,
        module=_window_module,
        shapes=_window_shapes,
        sizes=_window_sizes,
        recipes=(recipes.WINDOW,),
        options=(*_VECTORS, "radius", "activation"),
        switches={"activation": ACTIVATIONS},
        output=("U",),
    )
)
