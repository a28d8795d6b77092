"""The window tagger's two layers on the CPU, forward and backward.

`vectors` has a row a word, with a window's radius of zero rows around each sentence, so a window
is a stretch of consecutive rows. `centres` lists the rows of the real words.
"""

import numpy as np

from rnn_torch.kernels import activations
from rnn_torch.kernels.jit import inner, kernel
from rnn_torch.kernels.layout import Layout, end_to_end
from rnn_torch.kernels.scratch import carve, clear_margin, loaded, reserve, total_parts
from rnn_torch.kernels.simd import add, assign
from rnn_torch.kernels.threads import Team, in_parts
from rnn_torch.kernels.tiles import Array, check_shapes, part, product, rows_of

BLOCK = 96  # words at a time
SIGMOID, TANH, RELU = range(3)
_CODES = {"sigmoid": SIGMOID, "tanh": TANH, "relu": RELU}


@inner
def _windows(xs: Array, vectors: Array, centres: Array, window: int) -> None:
    D = vectors.shape[1]
    for i, centre in enumerate(centres):
        for j in range(window):
            assign(part(xs, i, 1, j * D, D), vectors[centre - window // 2 + j])


@inner
def _forward_part(
    index: int, parts: int, scratch: Array, vectors: Array, centres: Array,
    W: Array, b: Array, U: Array, activation: int, hidden: Array, scores: Array,
) -> None:  # fmt: skip
    (X, H), C = W.shape, U.shape[1]
    W, memory = loaded(scratch[index], W)
    U, memory = loaded(memory, U)
    b, memory = loaded(memory, b)
    xs, memory = carve(memory, BLOCK, X)
    zs, memory = carve(memory, BLOCK, H)
    ss, memory = carve(memory, BLOCK, C)
    last = len(centres) * (index + 1) // parts
    for first in range(len(centres) * index // parts, last, BLOCK):
        n = min(BLOCK, last - first)
        z = rows_of(zs, 0, n)
        _windows(xs, vectors, centres[first : first + n], X // vectors.shape[1])
        assign(z, b[0])
        product(z, part(xs, 0, n, 0, X), W, True)
        if activation == SIGMOID:
            activations.sigmoid(z, z)
        elif activation == TANH:
            activations.tanh(z, z)
        else:
            activations.relu(z, z)
        product(rows_of(ss, 0, n), part(z, 0, n, 0, H), U, False)
        assign(rows_of(scores, first, n), ss)
        if len(hidden):
            assign(rows_of(hidden, first, n), z)


@inner
def _backward_part(
    index: int, parts: int, scratch: Array, vectors: Array, centres: Array,
    W: Array, U: Array, activation: int, hidden: Array, dscores: Array, dvectors: Array,
) -> None:  # fmt: skip
    (X, H), C, D = W.shape, U.shape[1], vectors.shape[1]
    sums, memory = carve(scratch[index], X + 1 + C, H)  # dW, db and dUᵀ
    W_T, memory = loaded(memory, W.T)
    U_T, memory = loaded(memory, U.T)
    xs, memory = carve(memory, BLOCK, X)
    kept, memory = carve(memory, BLOCK, H)
    dzs, memory = carve(memory, BLOCK, H)
    assign(sums, 0)
    clear_margin(kept, H)
    mine = dvectors[index]  # the windows of two parts may overlap
    assign(mine, 0)
    last = len(centres) * (index + 1) // parts
    for first in range(len(centres) * index // parts, last, BLOCK):
        n = min(BLOCK, last - first)
        a, dz, ds = rows_of(kept, 0, n), rows_of(dzs, 0, n), rows_of(dscores, first, n)
        assign(part(a, 0, n, 0, H), rows_of(hidden, first, n))
        product(rows_of(sums, X + 1, C), ds.T, a, True)  # dUᵀ += dsᵀ a
        product(dz, ds, U_T, False)
        if activation == SIGMOID:
            activations.through_sigmoid(dz, dz, a)
        elif activation == TANH:
            activations.through_tanh(dz, dz, a)
        else:
            activations.through_relu(dz, dz, a)
        _windows(xs, vectors, centres[first : first + n], X // D)
        product(rows_of(sums, 0, X), part(xs, 0, n, 0, X).T, dz, True)  # dW += xᵀ dz
        product(rows_of(xs, 0, n), part(dz, 0, n, 0, H), W_T, False)  # dx = dz Wᵀ
        for i in range(n):
            add(sums[X], sums[X], dz[i])
            for j in range(X // D):
                row = mine[centres[first + i] - X // D // 2 + j]
                add(row, row, part(xs, i, 1, j * D, D)[0])


_forward_parts, _backward_parts = in_parts(_forward_part), in_parts(_backward_part)


@kernel
def _forward(
    scratch: Array, launcher: int, vectors: Array, centres: Array,
    W: Array, b: Array, U: Array, activation: int, hidden: Array, scores: Array,
) -> None:  # fmt: skip
    _forward_parts(
        launcher, len(scratch), scratch, vectors, centres, W, b, U, activation, hidden, scores
    )


@kernel
def _backward(
    scratch: Array, launcher: int, vectors: Array, centres: Array,
    W: Array, U: Array, activation: int, hidden: Array, dscores: Array,
    dvectors: Array, dW: Array, db: Array, dU: Array,
) -> None:  # fmt: skip
    _backward_parts(
        launcher, len(scratch), scratch, vectors, centres, W, U, activation, hidden, dscores,
        dvectors,
    )  # fmt: skip
    total_parts(launcher, len(scratch), scratch, dW, db, dU.T)
    for index in range(1, len(scratch)):
        add(dvectors[0], dvectors[0], dvectors[index])


def forward(
    vectors: Array, centres: Array, W: Array, b: Array, U: Array, activation: str,
    hidden: Array, team: Team,
) -> Array:  # fmt: skip
    """The scores (N, tags). `hidden` (N, H) gets the activations, unless it has no rows."""
    (X, H), C = W.shape, U.shape[1]
    D = vectors.shape[1]
    check_shapes((W, ((X // D | 1) * D, H)), (b, (1, H)), (U, (H, C)))
    parts = team.parts(len(centres) * W.size, len(centres) // 16)
    scratch = reserve(W.dtype, parts, (X + 1 + BLOCK, H), (H + BLOCK, C), (BLOCK, X))
    scores, code = np.empty((len(centres), C), W.dtype), _CODES[activation]
    _forward(scratch, team.launcher, vectors, centres, W, b, U, code, hidden, scores)
    return scores


def backward(
    vectors: Array, centres: Array, W: Array, U: Array, activation: str,
    hidden: Array, dscores: Array, team: Team,
) -> tuple[Array, Array, Array, Array]:  # fmt: skip
    """The gradients of vectors, W, b and U."""
    (X, H), C = W.shape, U.shape[1]
    parts = team.parts(2 * len(centres) * W.size, len(centres) // 16)
    scratch = reserve(W.dtype, parts, (X + 1 + 2 * C + 2 * BLOCK, H), (H + BLOCK, X))
    shapes = (parts, *vectors.shape), (X, H), (1, H), (H, C)
    dvectors, dW, db, dU = grads = [np.empty(shape, W.dtype) for shape in shapes]
    code = _CODES[activation]
    _backward(scratch, team.launcher, vectors, centres, W, U, code, hidden, dscores, *grads)
    return dvectors[0], dW, db[0], dU


def word_rows(lengths: Array, radius: int) -> tuple[Layout, Array, int]:
    """Where the sentences lie in `vectors`, the `centres`, and how many rows there are."""
    gaps = radius * np.arange(1, len(lengths) + 1)
    places = end_to_end(lengths)
    centres = np.arange(places.words) + gaps.repeat(lengths)
    total = places.words + radius * (len(lengths) + 1)
    return places._replace(starts=places.starts + gaps), centres, total
