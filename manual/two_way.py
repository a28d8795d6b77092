"""The recurrent tagger: one cell reads the sentence forwards and another backwards.

`cell` is a twin such as manual.lstm. Numbers like (43) cite docs/tagger.md. The torch twin is
rnn_torch/modules/two_way.py.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from manual.losses import cross_entropy
from manual.words import Array, Gradients, Weights, real_words


class Activations(NamedTuple):
    forwards: Any  # the cell's own
    backwards: Any
    a: Array  # (B, T, 2 * H)
    real: Array  # (B, T)
    mirror: tuple[Array, Array]  # an index that turns each sentence round, and leaves its padding


def one_way(weights: Weights, suffix: str) -> Weights:
    """One direction's weights, as a classifier's. Its logits are not used."""
    names = [name for name in ("W_xh", "W_hh", "b_h", "b_hh") if name in weights]
    own = {name: weights[name + suffix] for name in names}
    unused = {"W_hy": np.zeros((len(own["W_hh"]), 0)), "b_y": np.zeros(0)}
    return {"embedding": weights["embedding"]} | own | unused


def forward(
    cell: ModuleType,
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    scale: ArrayLike | None = None,
) -> tuple[Array, Activations]:
    """The scores (B, T, tags), 0 on padding."""
    lengths, real, _, _ = real_words(weights["embedding"], tokens, lengths, scale)
    B, T = real.shape
    steps = np.where(real, lengths[:, None] - 1 - np.arange(T), np.arange(T))
    mirror = np.arange(B)[:, None], steps
    turned = (
        np.asarray(tokens)[mirror],
        lengths,
        None if scale is None else np.asarray(scale)[mirror],
    )

    _, forwards = cell.forward(one_way(weights, ""), tokens, lengths, scale)
    _, backwards = cell.forward(one_way(weights, "_reverse"), *turned)
    left, right = forwards.h[1:].swapaxes(0, 1), backwards.h[1:].swapaxes(0, 1)[mirror]
    a = np.concatenate([left, right], axis=2)  # (43)
    s = a @ weights["W_hy"] + weights["b_y"]  # (44)
    return np.where(real[..., None], s, 0), Activations(forwards, backwards, a, real, mirror)


def backward(
    cell: ModuleType, weights: Weights, saved: Activations, ds: Array, sparse: bool = False
) -> Gradients:
    """Every parameter's gradient, given that of the real words' scores, ds (N, tags)."""
    forwards, backwards, a, real, mirror = saved
    grads: Gradients = {"W_hy": a[real].T @ ds, "b_y": ds.sum(axis=0)}  # (45)
    da = np.zeros_like(a)
    da[real] = ds @ weights["W_hy"].T  # (45): every state gets a part straight from the loss
    dleft, dright = np.split(da, 2, axis=2)

    tables = []
    for suffix, activations, dstates in (
        ("", forwards, dleft),
        ("_reverse", backwards, dright[mirror]),
    ):
        dh = np.zeros_like(activations.h)
        dh[1:] = dstates.swapaxes(0, 1)
        own = cell.from_states(one_way(weights, suffix), activations, dh, sparse)
        tables.append(own.pop("embedding"))
        grads |= {name + suffix: grad for name, grad in own.items()}

    first, second = tables  # both directions have read the same rows
    grads["embedding"] = (first[0], first[1] + second[1]) if sparse else first + second
    return grads


def loss_and_grads(
    cell: ModuleType,
    weights: Weights,
    tokens: ArrayLike,
    lengths: ArrayLike,
    labels: ArrayLike,
    scale: ArrayLike | None = None,
    sparse: bool = False,
) -> tuple[float, Gradients]:
    """The mean loss over the real words, whose tags are in labels (B, T), and its gradients."""
    s, saved = forward(cell, weights, tokens, lengths, scale)
    loss, ds = cross_entropy(s[saved.real], np.asarray(labels)[saved.real])
    return loss, backward(cell, weights, saved, ds, sparse)
