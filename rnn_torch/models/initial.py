"""Each recipe's first weights, and how fast each of them learns. docs/recipes.md says why."""

import math
from typing import NamedTuple

import numpy as np

from manual.words import Array, Weights
from rnn_torch.models import constant_unit

Shapes = dict[str, tuple[int, ...]]


class Facts(NamedTuple):
    """What the first weights depend on."""

    shapes: Shapes  # the word table comes first
    rng: np.random.Generator
    prior: Array  # the logits that give each label its share of the targets
    mean_length: float
    batch_size: int
    pretrained: Array | None  # the table's first columns, with zeros where a feature has no vector

    @property
    def pretrained_width(self) -> int:
        return 0 if self.pretrained is None else self.pretrained.shape[1]


class Start(NamedTuple):
    """The rates are multiples of the learning rate: a number, or an array that broadcasts."""

    weights: Weights
    rates: dict[str, Array | float]  # under SGD; a weight with no rate, or 0, is frozen
    adaptive_rates: dict[str, float]  # under Adagrad and Adam, which ignore a gradient's size


def _noise(rng: np.random.Generator, shape: tuple[int, ...], deviation: float) -> Array:
    """Uniform, which is several times quicker to draw than normal."""
    noise = rng.random(shape, np.float32)
    noise -= 0.5
    noise *= deviation * math.sqrt(12)
    return noise


def _orthogonal(rng: np.random.Generator, rows: int, columns: int) -> Array:
    """Columns of norm 1, at right angles as far as there is room."""
    tall = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))[0]
    matrix = tall if rows >= columns else tall.T
    return matrix / np.linalg.norm(matrix, axis=0) if matrix.size else matrix


# A start that suits any model.

SMALL = 0.1  # the deviation of a small weight


def small(facts: Facts) -> Start:
    """Small random matrices, biases of 0, and one rate for all."""
    weights: Weights = {}
    for name, shape in facts.shapes.items():
        deviation = min(SMALL, shape[0] ** -0.5) if weights else SMALL
        weights[name] = _noise(facts.rng, shape, deviation) if len(shape) > 1 else np.zeros(shape)
    return Start(weights, dict.fromkeys(weights, 1.0), dict.fromkeys(weights, 1.0))


# `textbook`

# Deviations, times √(inputs); a one-hot word is one input. With much smaller weights tanh acts as a
# straight line, and "not" can reverse nothing. With a larger W_hh, the loss jumps.
TOY_GAINS = {"W_xh": 1.0, "W_hh": 0.7, "W_hy": 1.0}
# Most words of real text are rare, so a row keeps the noise that it starts with: it must be small.
# A large W_hy then gives the rows large gradients, though one low rate serves all the weights.
REAL_TEXT_GAINS = {"W_xh": 0.03, "W_hh": 0.0, "W_hy": 17.0}
KEPT = 0.95  # of the state at each word, so that a sentence's first words still count at its end


def _with_gains(facts: Facts, gains: dict[str, float]) -> Start:
    start = small(facts)
    for name, gain in gains.items():
        inputs = 1 if name == "W_xh" else facts.shapes[name][0]
        start.weights[name] = _noise(facts.rng, facts.shapes[name], gain / math.sqrt(inputs))
    return start


def toy(facts: Facts) -> Start:
    return _with_gains(facts, TOY_GAINS)


def textbook(facts: Facts) -> Start:
    start = _with_gains(facts, REAL_TEXT_GAINS)
    np.fill_diagonal(start.weights["W_hh"], KEPT)
    return start


# `order`: a free recurrence.

WORD_DEVIATION = 0.5  # a word must move the state enough to be told from the others
WORD_RATE = 8.0  # a word is in few of a batch's texts, so its gradient is small
GENTLE = 0.3  # of Adam's or Adagrad's rate, for a matrix that every word goes through


def orthogonal(facts: Facts) -> Start:
    """An orthogonal W_hh neither shrinks nor grows the gradient, and every weight is free."""
    H = facts.shapes["b_h"][0]
    weights, rates, adaptive_rates = small(facts._replace(shapes=_one_hot_shapes(facts)))
    weights["W_xh"] *= WORD_DEVIATION / SMALL
    weights["W_hh"] = _orthogonal(facts.rng, H, H)
    start = Start(weights, rates | {"W_xh": WORD_RATE}, adaptive_rates | {"W_hh": GENTLE})
    return _with_embedding(start, facts)


def _one_hot_shapes(facts: Facts) -> Shapes:
    """With an embedding, W_xh stands for its learned columns until `_with_embedding`."""
    shapes = dict(facts.shapes)
    if "embedding" in shapes:
        V, D = shapes.pop("embedding")
        shapes["W_xh"] = V, D - facts.pretrained_width
    return shapes


def _with_embedding(start: Start, facts: Facts) -> Start:
    """Makes the table an embedding that W_xh passes on unchanged, after any pretrained columns."""
    if "embedding" not in facts.shapes:
        return start
    weights, rates, adaptive_rates = start
    own, D, H = weights["W_xh"], facts.pretrained_width, len(weights["W_hh"])
    weights["embedding"] = own if facts.pretrained is None else np.hstack([facts.pretrained, own])
    weights["W_xh"] = np.vstack([np.zeros((D, H)), np.eye(own.shape[1], H)])
    rates["embedding"] = np.append(np.ones(D), np.broadcast_to(rates["W_xh"], own.shape[1]))
    rates["W_xh"] = 1.0
    adaptive_rates["embedding"] = adaptive_rates["W_xh"]
    return start


# `bag` and `memory`: adding up the evidence.

MAX_SUMMED = 256  # texts in a batch whose steps may add up; more would overshoot together
BIAS_RATE = 1 / 64  # a text; every text moves the bias, so it needs far less than a feature
MAX_BIAS_RATE = 0.5
ADAPTIVE_BAG_RATE = 3.0
SLOW = 0.1  # of Adam's or Adagrad's rate, for weights that start close to right


def _per_text(facts: Facts) -> int:
    """The loss is a mean, so this many times the rate gives each text a step of the full rate."""
    return min(facts.batch_size, MAX_SUMMED)


def _bias_rate(facts: Facts) -> float:
    return min(facts.batch_size * BIAS_RATE, MAX_BIAS_RATE)


def bag(facts: Facts) -> Start:
    weights = {"W": np.zeros(facts.shapes["W"], np.float32), "b": facts.prior}
    rates: dict[str, Array | float] = {"W": _per_text(facts), "b": _bias_rate(facts)}
    return Start(weights, rates, {"W": ADAPTIVE_BAG_RATE, "b": SLOW})


SHORT_UNITS = 16  # at most; the other units are long
LANES = 16  # in a vector register: long units come in whole ones
MAX_LONG_UNITS = 496  # with the short ones, as many as the CPU kernel takes
READOUT = 10.0  # the norm of W_hy's columns: long units can stay small, where tanh is linear
FORGETTING = 0.002  # a word, for the leakiest long unit, but no more than half over a mean text
SHORT_MEMORY = 0.5  # the share of a short unit's state that outlasts a word
SHORT_INPUT = 0.3  # the deviation of a word's input to a short unit, after its text's scale
SHORT_RATE = 0.1
FEEDING_RATE = 4.0  # from short units to long ones, before the same corrections as the table's
READOUT_RATE = 0.05
VECTOR_RATE = 0.1  # for the rows of W_xh that read pretrained vectors, over their squared norm
RECURRENT_ADAPTIVE_RATE = 0.01  # over the length, since a step in W_hh acts at every word


def hidden_size_for(classes: int) -> int:
    """A long unit for each class, since classes that share units blur one another."""
    return SHORT_UNITS + min(LANES * math.ceil(classes / LANES), MAX_LONG_UNITS)


def memory(facts: Facts) -> Start:
    """Long units add up the evidence. Short ones see the last few words, and feed the long ones."""
    rng, n = facts.rng, max(facts.mean_length, 1)
    (V, width), (H, C) = _one_hot_shapes(facts)["W_xh"], facts.shapes["W_hy"]
    shorts = min(SHORT_UNITS, H // 2)
    longs = H - shorts
    long, short = slice(longs), slice(longs, None)

    table, table_rate = np.zeros((V, width), np.float32), np.empty(width)
    table[:, short] = _noise(rng, table[:, short].shape, SHORT_INPUT * math.sqrt(n))
    table_rate[long] = _per_text(facts) / READOUT**2
    table_rate[short] = SHORT_RATE * n

    W_hh, W_hh_rate = np.zeros((H, H)), np.zeros((H, H))
    leaks = min(FORGETTING, 0.5 / n) * np.linspace(0, 1, longs) ** 2
    W_hh[long, long] = np.diag(1 - leaks)
    W_hh[short, short] = SHORT_MEMORY * _orthogonal(rng, shorts, shorts)
    W_hh_rate[short, long] = FEEDING_RATE / READOUT**2 / n
    W_hh_rate[short, short] = SHORT_RATE

    W_hy, W_hy_rate = np.zeros((H, C)), np.zeros((H, 1))
    fed = min(width or H, longs)  # a narrow embedding reaches only the first long units
    W_hy[:fed] = READOUT * _orthogonal(rng, fed, C)
    W_hy_rate[long] = READOUT_RATE

    start = Start(
        {
            "W_xh": table,
            "W_hh": W_hh,
            "b_h": np.zeros(H),
            "W_hy": W_hy,
            "b_y": facts.prior,
        },
        {"W_xh": table_rate, "W_hh": W_hh_rate, "W_hy": W_hy_rate, "b_y": _bias_rate(facts)},
        {"W_xh": SLOW, "W_hh": RECURRENT_ADAPTIVE_RATE / n, "W_hy": SLOW, "b_y": SLOW},
    )
    start = _with_embedding(start, facts)
    if "embedding" in facts.shapes:  # W_xh learns only to show the vectors to the long units
        reading_rate = np.zeros(facts.shapes["W_xh"])
        if facts.pretrained is not None:
            squares = np.square(facts.pretrained).sum(axis=1)
            reading_rate[: facts.pretrained_width, long] = VECTOR_RATE / squares[squares > 0].mean()
        start.rates["W_xh"] = reading_rate
        start.adaptive_rates["W_xh"] = RECURRENT_ADAPTIVE_RATE * SLOW
    return start


# `pooled`: detectors of words and phrases, over frozen vectors.

INPUT_GAIN = 0.4  # the deviation of a unit's input
RESTING = -1.0  # b_h: a unit is off until something that it knows turns up, which a maximum shows
OUTPUT_GAIN = 0.5
OUTPUT_RATE, RECURRENT_RATE = 3.0, 2.0


def pooled(facts: Facts) -> Start:
    """W_hh starts at 0, so each unit first detects words, and learns what context adds."""
    assert facts.pretrained is not None
    weights = {name: np.zeros(shape) for name, shape in facts.shapes.items() if name != "embedding"}
    for name, gain in ("W_xh", INPUT_GAIN), ("W_hy", OUTPUT_GAIN):
        weights[name] = _noise(facts.rng, facts.shapes[name], gain * len(weights[name]) ** -0.5)
    weights["b_h"] += RESTING
    constant_unit.switch_on(weights)
    multiples = dict.fromkeys(weights, 1.0)
    multiples |= {"W_hh": RECURRENT_RATE, "W_hy": OUTPUT_RATE, "b_y": OUTPUT_RATE}
    weights["embedding"] = facts.pretrained
    return Start(weights, dict.fromkeys(multiples, 1.0), multiples)


# `gated`, and `pooled` for a GRU or an LSTM.

KEEPING = 1.0  # the bias of the second gate, which in both cells keeps the old state
EMBEDDING_DEVIATION, EMBEDDING_RATE = 0.3, 5.0
GATED_GAIN = 0.5  # the deviation of a gate's input


def gated(facts: Facts) -> Start:
    rng, shapes, H = facts.rng, facts.shapes, facts.shapes["W_hh"][0]
    weights: Weights = {
        name: np.zeros(shape) for name, shape in shapes.items() if name != "embedding"
    }
    weights["W_xh"] = _noise(rng, shapes["W_xh"], GATED_GAIN * shapes["W_xh"][0] ** -0.5)
    weights["W_hy"] = _noise(rng, shapes["W_hy"], OUTPUT_GAIN * H**-0.5)
    weights["b_h"][H : 2 * H] = KEEPING
    multiples = dict.fromkeys(weights, 1.0)
    multiples |= {"W_hh": RECURRENT_RATE, "W_hy": OUTPUT_RATE, "b_y": OUTPUT_RATE}

    if facts.pretrained is not None and facts.pretrained_width == shapes["embedding"][1]:
        weights["embedding"] = facts.pretrained
        constant_unit.switch_on(weights)
        return Start(weights, dict.fromkeys(multiples, 1.0), multiples)
    weights["embedding"] = _embedding(facts, EMBEDDING_DEVIATION)
    return Start(weights, dict.fromkeys(weights, 1.0), multiples | {"embedding": EMBEDDING_RATE})


def _embedding(facts: Facts, deviation: float) -> Array:
    """Any pretrained columns, and then random ones."""
    V, D = facts.shapes["embedding"]
    own = _noise(facts.rng, (V, D - facts.pretrained_width), deviation)
    return own if facts.pretrained is None else np.hstack([facts.pretrained, own])


# The taggers.

FEATURE_DEVIATION = 0.02  # a word adds up eleven features, most of which say nothing at first
FEATURE_RATE = 5.0
ADAPTIVE_FEATURE_RATE = 0.4  # with more, the training words are learned by heart


def _tagger(facts: Facts) -> tuple[Weights, dict[str, Array | float]]:
    """Matrices that keep their inputs' size, biases of 0, and the rates under SGD."""
    weights = {"embedding": _embedding(facts, FEATURE_DEVIATION)}
    for name, shape in facts.shapes.items():
        if name not in weights:
            is_bias = len(shape) == 1
            weights[name] = (
                np.zeros(shape) if is_bias else _noise(facts.rng, shape, shape[0] ** -0.5)
            )
    return weights, {name: FEATURE_RATE if name == "embedding" else 1.0 for name in weights}


def window(facts: Facts) -> Start:
    weights, rates = _tagger(facts)
    return Start(weights, rates, dict.fromkeys(weights, GENTLE) | {"embedding": 1.0})


def two_way(facts: Facts) -> Start:
    weights, rates = _tagger(facts)
    weights["b_y"] = facts.prior
    return Start(weights, rates, dict.fromkeys(weights, 1.0) | {"embedding": ADAPTIVE_FEATURE_RATE})
