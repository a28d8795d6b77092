"""Puts the same weights and batch through every implementation of a model.

`rnn-torch check` prints a few of these comparisons, and `compare/` runs many more.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

import manual.several_labels
from manual.words import Array, Weights
from rnn_torch.models.network import as_module
from rnn_torch.models.registry import Architecture, Sizes
from rnn_torch.modules.losses import several_labels

IMPLEMENTATIONS = ("autograd", "fused", "manual")
WORDS = 11  # few, so that they repeat
DEVIATION = 0.4  # large, since tiny weights would hide a missing transpose
CHAOTIC_LENGTH, CHAOTIC_SIZE = 20, 16  # past these, so large a W_hh would blow up rounding errors


class Case(NamedTuple):
    architecture: Architecture
    weights: Weights
    tokens: Array
    lengths: Array
    labels: Array
    scale: Array | None
    switches: dict[str, str]

    @property
    def several(self) -> bool:
        """Whether its labels are (B, C), of which any number may apply."""
        return self.labels.dtype == bool

    def module(self, impl: str, sparse: bool = False) -> Any:
        return as_module(self.architecture, self.weights, impl=impl, sparse=sparse, **self.switches)


def random_case(
    architecture: Architecture,
    seed: int,
    lengths: Sequence[int],
    hidden: int = 7,
    classes: int = 3,
    embedding: int | None = None,
    features: int | None = None,
    dtype: str = "float64",
    radius: int = 2,
    several: bool = False,
    **switches: str,
) -> Case:
    """The padding holds ids that are out of range."""
    rng = np.random.default_rng(seed)
    embedding = embedding or (4 if architecture.per_word else None)
    shapes = architecture.shapes(Sizes(WORDS, classes, hidden, embedding, radius))
    weights = {name: rng.normal(0, DEVIATION, shape) for name, shape in shapes.items()}
    if max(lengths) > CHAOTIC_LENGTH or hidden > CHAOTIC_SIZE:
        for name in weights:
            if name.startswith("W_hh"):
                weights[name] /= np.linalg.norm(weights[name], 2)

    B, T = len(lengths), max(lengths) + 1
    tokens = rng.integers(WORDS, size=(B, T, features) if features else (B, T))
    tokens[np.arange(T) >= np.array(lengths)[:, None]] = rng.choice([-1, WORDS, 10**9])
    scale = rng.normal(size=tokens.shape).astype(dtype) if features else None
    labels: Array = rng.integers(max(classes, 2), size=(B, T) if architecture.per_word else B)
    if several:
        labels = rng.random((B, classes)) < 0.4
    weights = {name: value.astype(dtype) for name, value in weights.items()}
    return Case(architecture, weights, tokens, np.array(lengths), labels, scale, switches)


def results(case: Case, impl: str, sparse: bool = False, device: str = "cpu") -> dict[str, Any]:
    """The logits, the loss, and the dense gradient "dW" of each parameter W."""
    if impl == "manual":
        logits, loss, grads = _manual(case, sparse)
    else:
        logits, loss, grads = _torch(case.module(impl, sparse).to(device), case)
    return {"logits": logits, "loss": loss} | {f"d{name}": grads[name] for name in case.weights}


def _manual(case: Case, sparse: bool) -> tuple[Array, float, Weights]:
    architecture, weights, tokens, lengths, labels, scale, switches = case
    twin = architecture.twin
    y, saved = twin.forward(weights, tokens, lengths, scale, **switches)
    if case.several:
        loss, dy = manual.several_labels.loss_and_dy(y, labels)
        grads = twin.backward(weights, saved, dy, sparse, **switches)
    else:
        batch = tokens, lengths, labels, scale
        loss, grads = twin.loss_and_grads(weights, *batch, sparse, **switches)
    for name, grad in grads.items():
        if isinstance(grad, tuple):
            touched, values = grad
            grads[name] = np.zeros_like(weights[name])
            grads[name][touched] = values
    return y, loss, grads


def tensors(case: Case, device: Any = "cpu") -> list[Any]:
    """(tokens, lengths, labels, scale), as a module's `loss` takes them."""
    arrays = case.tokens, case.lengths, case.labels, case.scale
    return [None if array is None else torch.tensor(array, device=device) for array in arrays]


def torch_loss(net: Any, case: Case) -> torch.Tensor:
    tokens, lengths, labels, scale = tensors(case, next(net.parameters()).device)
    if case.several:
        return several_labels(net(tokens, lengths, scale), labels)
    return net.loss(tokens, lengths, labels, scale)


def _torch(net: Any, case: Case) -> tuple[Array, float, Weights]:
    names, parameters = zip(*net.named_parameters(), strict=True)
    tokens, lengths, _, scale = tensors(case, parameters[0].device)
    loss = torch_loss(net, case)
    # A batch with no steps never touches the recurrence, whose gradients are then zeros.
    grads = torch.autograd.grad(loss, parameters, materialize_grads=True)
    arrays = [grad.to_dense().numpy(force=True) for grad in grads]
    logits = net(tokens, lengths, scale).numpy(force=True)
    return logits, loss.item(), dict(zip(names, arrays, strict=True))
