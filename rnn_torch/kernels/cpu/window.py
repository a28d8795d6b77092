"""The window tagger on the CPU kernels. Its two passes are like those in classifiers.py.

`vectors` has a row a word, with a window's radius of zero rows around each sentence, so a window
is a stretch of consecutive rows. `corners` lists where each real word's window starts.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from manual.words import Gradients, Weights
from rnn_torch.kernels.cpu import dense, layout, rows
from rnn_torch.kernels.cpu.activations import BY_NAME, Activation, activate, back_through
from rnn_torch.kernels.cpu.jit import Array, inner, kernel_calling, matrix
from rnn_torch.kernels.cpu.scratch import Room, borrow, reserve
from rnn_torch.kernels.cpu.simd import add, assign
from rnn_torch.kernels.cpu.threads import Part, parts_for, ran_in_parts
from rnn_torch.kernels.cpu.tiles import clear_margin, copy, load, product
from rnn_torch.kernels.cpu.views import block_of, own, rows_of, turned
from rnn_torch.kernels.interface import ModelKernel, Team, Words

BLOCK = 96  # words at a time
MIN_WORDS = 16  # that a thread is worth waking for


class Layers(NamedTuple):
    W: Array
    b: Array  # (1, H)
    U: Array


class Windows(NamedTuple):
    vectors: Array
    corners: Array
    hidden: Array  # (N, H): the activations


class Saved(NamedTuple):
    activation: Activation
    windows: Windows
    terms: rows.Terms


class _WindowScratch(NamedTuple):
    W: Room
    U: Room
    x: Room
    z: Room
    s: Room


class _WindowGradientScratch(NamedTuple):
    W_T: Room
    U_T: Room
    dW: Room
    db: Room
    dU_T: Room
    x: Room
    a: Room
    dz: Room


def _shapes(X: int, H: int, C: int) -> _WindowScratch:
    return _WindowScratch(W=(X, H), U=(H, C), x=(BLOCK, X), z=(BLOCK, H), s=(BLOCK, C))


def _gradient_shapes(X: int, H: int, C: int) -> _WindowGradientScratch:
    weights = {"W_T": (H, X), "U_T": (C, H), "dW": (X, H), "db": (1, H), "dU_T": (C, H)}
    return _WindowGradientScratch(**weights, x=(BLOCK, X), a=(BLOCK, H), dz=(BLOCK, H))


@inner
def _side_by_side(x: Array, vectors: Array, corners: Array) -> None:
    D = vectors.shape[1]
    for i in range(len(x)):
        for j in range(x.shape[1] // D):
            assign(block_of(x, i, 1, j * D, D), rows_of(vectors, corners[i] + j, 1))


@kernel_calling(product, copy)
def _forward(
    part: Part, f: Activation, scratch: _WindowScratch, layers: Layers, windows: Windows, s: Array
) -> None:
    if ran_in_parts(part):
        return
    (X, H), C, me = layers.W.shape, s.shape[1], part.number
    W, U = own(scratch.W, me, H), own(scratch.U, me, C)
    xs, zs, ss = own(scratch.x, me, X), own(scratch.z, me, H), own(scratch.s, me, C)
    load(W, turned(layers.W, False))
    load(U, turned(layers.U, False))

    last = len(s) * (me + 1) // part.parts
    for first in range(len(s) * me // part.parts, last, BLOCK):
        n = min(BLOCK, last - first)
        x, a = block_of(xs, 0, n, 0, X), block_of(zs, 0, n, 0, H)
        _side_by_side(x, windows.vectors, windows.corners[first:])
        product(rows_of(zs, 0, n), x, W, False)
        add(a, a, layers.b[0])
        activate(f, a, a)  # a = f(x W + b)
        product(rows_of(ss, 0, n), a, U, False)  # s = a U
        assign(rows_of(s, first, n), ss)
        assign(rows_of(windows.hidden, first, n), a)


@kernel_calling(product, copy)
def _backward(
    part: Part,
    f: Activation,
    scratch: _WindowGradientScratch,
    layers: Layers,
    windows: Windows,
    dscores: Array,
    dvectors: Array,
) -> None:
    if ran_in_parts(part):
        return
    (X, H), D, me = layers.W.shape, windows.vectors.shape[1], part.number
    W_T, U_T = own(scratch.W_T, me, X), own(scratch.U_T, me, H)
    dW, db, dU_T = own(scratch.dW, me, H), own(scratch.db, me, H), own(scratch.dU_T, me, H)
    xs, hidden, dzs = own(scratch.x, me, X), own(scratch.a, me, H), own(scratch.dz, me, H)
    mine = turned(dvectors[me], False)  # the windows of two parts may overlap
    load(W_T, turned(layers.W, True))
    load(U_T, turned(layers.U, True))
    for gradient in (dW, db, dU_T, mine):
        assign(gradient, 0)
    clear_margin(hidden, H)

    last = len(dscores) * (me + 1) // part.parts
    for first in range(len(dscores) * me // part.parts, last, BLOCK):
        n = min(BLOCK, last - first)
        a, dz, ds = rows_of(hidden, 0, n), rows_of(dzs, 0, n), rows_of(dscores, first, n)
        assign(block_of(a, 0, n, 0, H), rows_of(windows.hidden, first, n))
        product(dU_T, turned(ds, True), a, True)  # dUᵀ += dsᵀ a
        product(dz, ds, U_T, False)
        back_through(f, dz, dz, a)  # dz = (ds Uᵀ) f'
        x = block_of(xs, 0, n, 0, X)
        _side_by_side(x, windows.vectors, windows.corners[first:])
        product(dW, turned(x, True), dz, True)  # dW += xᵀ dz
        product(rows_of(xs, 0, n), block_of(dz, 0, n, 0, H), W_T, False)  # dx = dz Wᵀ
        for i in range(n):
            add(db, db, rows_of(dz, i, 1))
            for j in range(X // D):
                row = rows_of(mine, windows.corners[first + i] + j, 1)
                add(row, row, block_of(xs, i, 1, j * D, D))


def _layers(weights: Weights) -> tuple[Layers, int]:
    """The checked weights, and the window's radius."""
    W, U, D = weights["W"], weights["U"], weights["embedding"].shape[1]
    radius, H = len(W) // D // 2, len(U)
    W = matrix(W, ((2 * radius + 1) * D, H), W.dtype)
    return Layers(W, matrix(weights["b"][None], (1, H), W.dtype), U), radius


class Window(ModelKernel[Saved]):
    per_word = True

    def forward(
        self,
        weights: Weights,
        words: Words,
        team: Team,
        learning: bool,
        switches: Mapping[str, str],
    ) -> tuple[Array, Saved]:
        """The scores (N, tags) of the real words."""
        layers, radius = _layers(weights)
        activation = switches["activation"]
        (X, H), C, dtype = layers.W.shape, layers.U.shape[1], layers.W.dtype
        places = layout.end_to_end(words.lengths, gap=radius)
        vectors, terms = rows.lookup(weights["embedding"], words, places, team)
        sentence = np.arange(len(places.lengths)).repeat(places.lengths)  # of each word
        corners = np.arange(places.words) + radius * sentence
        windows = Windows(vectors, corners, borrow((places.words, H), dtype))

        part = parts_for(team, places.words * X * H, places.words // MIN_WORDS)
        scratch = reserve(_shapes, (X, H, C), dtype, part.parts)
        scores = np.empty((places.words, C), dtype)
        _forward(part, BY_NAME[activation], scratch, layers, windows, scores)
        return scores, Saved(BY_NAME[activation], windows, terms)

    def backward(
        self, weights: Weights, saved: Saved, ds: Array, learned: Collection[str], team: Team
    ) -> Gradients:
        activation, windows, terms = saved
        layers, _ = _layers(weights)
        (X, H), C, N = layers.W.shape, layers.U.shape[1], len(windows.corners)
        part = parts_for(team, 2 * N * X * H, N // MIN_WORDS)
        scratch = reserve(_gradient_shapes, (X, H, C), ds.dtype, part.parts)
        shares = borrow((part.parts, *windows.vectors.shape), ds.dtype)
        _backward(part, activation, scratch, layers, windows, matrix(ds, (N, C), ds.dtype), shares)

        grads: Gradients = {name: np.empty_like(weights[name]) for name in ("W", "b", "U")}
        dense.total(scratch.dW, grads["W"], team)
        dense.total(scratch.db, grads["b"][None], team)
        dense.total(scratch.dU_T, grads["U"].T, team)
        if "embedding" in learned:
            dvectors, *others = shares
            for other in others:
                dvectors += other
            grads["embedding"] = rows.lookup_backward(dvectors, terms, team)
        return grads
