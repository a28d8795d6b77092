"""Puts the same weights and batch through every implementation of a model.

`rnn-torch check` prints a few of these comparisons, and `compare/` runs many more.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

import manual.elman
import manual.softmax
import manual.window
from manual.words import Array, Weights
from rnn_torch.training.torch_backend import module

IMPLEMENTATIONS = ("autograd", "fused", "manual")


class Case(NamedTuple):
    model: str
    weights: Weights
    tokens: Array
    lengths: Array
    labels: Array
    scale: Array | None
    activation: str = "tanh"


def random_case(
    model: str,
    seed: int,
    lengths: Sequence[int],
    hidden: int = 7,
    classes: int = 3,
    embedding: int | None = None,
    features: int | None = None,
    dtype: str = "float64",
    radius: int = 2,
    activation: str = "tanh",
) -> Case:
    """Few words, so that they repeat, and ids out of range on the padding. Weights are large."""
    rng, V, H, C = np.random.default_rng(seed), 11, hidden, classes
    shapes: dict[str, tuple[int, ...]]
    if model == "elman":
        shapes = {
            "W_xh": (embedding or V, H),
            "W_hh": (H, H),
            "b_h": (H,),
            "W_hy": (H, C),
            "b_y": (C,),
        }
        shapes |= {"embedding": (V, embedding)} if embedding else {}
    elif model == "softmax":
        shapes = {"W": (V, C), "b": (C,)}
    else:
        D = embedding or 4
        shapes = {"embedding": (V, D), "W": ((2 * radius + 1) * D, H), "b": (H,), "U": (H, C)}
    weights = {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}
    if model == "elman" and (max(lengths) > 20 or H > 16):  # a large W_hh would be chaotic
        weights["W_hh"] /= np.linalg.norm(weights["W_hh"], 2)

    B, T = len(lengths), max(lengths) + 1
    tokens = rng.integers(V, size=(B, T, features) if features else (B, T))
    tokens[np.arange(T) >= np.array(lengths)[:, None]] = rng.choice([-1, V, 10**9])
    scale = rng.normal(size=tokens.shape).astype(dtype) if features else None
    labels = rng.integers(max(C, 2), size=(B, T) if model == "window" else B)
    weights = {name: value.astype(dtype) for name, value in weights.items()}
    return Case(model, weights, tokens, np.array(lengths), labels, scale, activation)


def results(case: Case, impl: str, sparse: bool = False, device: str = "cpu") -> dict[str, Any]:
    """The logits, the loss, and the dense gradient "dW" of each parameter W."""
    logits, loss, grads = (
        _manual(case, sparse) if impl == "manual" else _torch(case, impl, sparse, device)
    )
    return {"logits": logits, "loss": loss} | {f"d{name}": grads[name] for name in case.weights}


def _manual(case: Case, sparse: bool) -> tuple[Array, float, Weights]:
    twin, weights = getattr(manual, case.model), case.weights
    how = {"scale": case.scale} | (
        {"activation": case.activation} if case.model == "window" else {}
    )
    loss, grads = twin.loss_and_grads(weights, *case[2:5], sparse=sparse, **how)
    for name, grad in grads.items():
        if isinstance(grad, tuple):
            grads[name] = np.zeros_like(weights[name])
            grads[name][grad[0]] = grad[1]
    return twin.forward(weights, case.tokens, case.lengths, **how)[0], loss, grads


def torch_loss(net: Any, case: Case) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits and the mean loss."""
    device = next(net.parameters()).device
    tokens, lengths, labels = (torch.tensor(array, device=device) for array in case[2:5])
    scale = None if case.scale is None else torch.tensor(case.scale).to(device)
    return net(tokens, lengths, scale), net.loss(tokens, lengths, labels, scale)


def _torch(case: Case, impl: str, sparse: bool, device: str) -> tuple[Array, float, Weights]:
    net = module(case.model, case.weights, case.activation, impl=impl, sparse=sparse).to(device)
    logits, loss = torch_loss(net, case)
    names, parameters = zip(*net.named_parameters(), strict=True)
    # A batch with no steps never touches the recurrence, whose gradients are then zeros.
    tensors = torch.autograd.grad(loss, parameters, materialize_grads=True)
    grads = [grad.to_dense().numpy(force=True) for grad in tensors]
    return logits.numpy(force=True), loss.item(), dict(zip(names, grads, strict=True))
