"""The texts and weights on which `rnn-torch check` tries a backward pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array, Weights
from rnn_torch.models.registry import Architecture, Sizes
from rnn_torch.teaching.measure import relative_error

TOLERANCE = 1e-8
DEVIATION = 0.5  # large, since tiny weights would hide a missing transpose
SHORT_TEXTS = [1], [1, 2], [2, 2], [3, 0, 1], [1, 0, 1]
LONGER_TEXTS = {6: Sizes(5, 5, 5), 12: Sizes(7, 3, 6)}  # by their length
SHOWN_WORDS = 12

LONG = 600  # words
QUIET = 0.01  # of an Elman cell's inputs, so that its state stays where tanh's slope is near 1
KEEPING = 7.0  # a gate's bias, which makes it 0.999
STEEP = 1e5  # times W_hy, and so times every gradient that goes back in time


class Case(NamedTuple):
    weights: Weights
    tokens: Array
    label: int
    remark: str = ""

    def __str__(self) -> str:
        V, (H, C) = len(self.weights["W_xh"]), self.weights["W_hy"].shape
        is_short = len(self.tokens) <= SHOWN_WORDS
        text = f"tokens {self.tokens.tolist()}" if is_short else f"{len(self.tokens)} tokens"
        return f"{text}, label {self.label} (V={V}, H={H}, C={C}){self.remark}"


class Outcome(NamedTuple):
    case: Case
    found: Weights  # "loss", and "dW" for each weight W
    right: Weights


def is_equal(found: ArrayLike, right: ArrayLike) -> bool:
    return relative_error(found, right) <= TOLERANCE


def _weights(architecture: Architecture, sizes: Sizes, rng: np.random.Generator) -> Weights:
    shapes = architecture.shapes(sizes)
    return {name: rng.normal(0, DEVIATION, shape) for name, shape in shapes.items()}


def ordinary(architecture: Architecture) -> list[Case]:
    """Smallest first."""
    rng = np.random.default_rng(0)
    texts = [(np.array(tokens), Sizes(4, 2, 3)) for tokens in SHORT_TEXTS]
    texts += [(rng.integers(sizes.features, size=n), sizes) for n, sizes in LONGER_TEXTS.items()]
    return [
        Case(_weights(architecture, sizes, rng), tokens, number % sizes.outputs)
        for number, (tokens, sizes) in enumerate(texts, 1)
    ]


def with_large_gradients(architecture: Architecture) -> Case:
    weights = _weights(architecture, Sizes(4, 2, 3), np.random.default_rng(1))
    weights["W_hy"] *= STEEP
    tokens = np.array([3, 1])
    logits, _ = architecture.twin.forward(weights, tokens[None], np.array([len(tokens)]))
    weights["b_y"] -= logits[0]  # which keeps the softmax far from overflow
    return Case(weights, tokens, 0, ", with large gradients")


def with_a_long_memory(architecture: Architecture) -> Case:
    """With random weights the gradient would vanish within 30 words, and any cut would pass."""
    rng, H = np.random.default_rng(2), 4
    weights = _weights(architecture, Sizes(LONG, 2, H), rng)
    if architecture.name == "elman":  # an orthogonal W_hh neither shrinks nor grows the gradient
        weights["W_hh"] = np.linalg.qr(weights["W_hh"])[0]
        weights["W_xh"] *= QUIET
        weights["b_h"][:] = 0
    else:
        weights["b_h"][H : 2 * H] = KEEPING  # the second gate keeps the state, in both cells
    if architecture.name == "lstm":
        weights["b_h"][:H] = -KEEPING  # or c would grow until its tanh had no slope
    return Case(weights, rng.permutation(LONG), 1, ", with a gradient that reaches the first word")
