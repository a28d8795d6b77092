"""Each recipe's first weights, and how fast each of them learns. docs/recipe.md says why."""

from typing import NamedTuple

import numpy as np

from manual.words import Weights
from rnn_torch.options import Options
from rnn_torch.text.encoded import Array
from rnn_torch.training.recipes import Recipe

READOUT = 10.0  # the norm of W_hy's columns: long units can stay small, where tanh is linear
TAGGER_WIDTH = 64


class Start(NamedTuple):
    weights: Weights
    rates: dict[str, Array]  # multiples of the learning rate; a parameter with none is frozen
    sizes: dict[str, float]  # the same for Adagrad and Adam, which ignore a gradient's size


class Facts(NamedTuple):
    """What the first weights depend on."""

    features: int
    shares: Array  # of each class or tag among the targets
    mean_length: float
    pretrained: Array | None  # (features, D), with zeros for the features that have no vector


def table_name(weights: Weights) -> str:
    return next(name for name in ("embedding", "W_xh", "W") if name in weights)


def own_width(recipe: Recipe, options: Options, classes: int) -> int:
    """The word table's columns, pretrained ones aside."""
    if options.freeze_vectors and recipe.model == "elman":
        return 0
    default = {"elman": recipe.hidden_size, "softmax": classes, "window": TAGGER_WIDTH}
    return options.embedding_dim or default[recipe.model]


def start(recipe: Recipe, options: Options, facts: Facts) -> Start:
    rng = np.random.default_rng([options.seed, 0])
    width = own_width(recipe, options, len(facts.shares))
    if recipe.model == "window":
        weights, rates, sizes = _window(recipe, options, facts, width, rng)
    elif recipe.model == "softmax":
        weights, rates, sizes = _softmax(recipe, facts)
    else:
        first = _memory if recipe.weighted else _textbook if recipe.textbook else _order
        weights, rates, sizes = first(recipe, facts, width, rng)
        if options.embedding_dim or facts.pretrained is not None:
            _embed(recipe, facts, weights, rates, sizes)
    frozen = {"W_hh": options.freeze_recurrence, "embedding": not width}
    return Start(
        {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()},
        {
            name: np.asarray(rate, np.float32)
            for name, rate in rates.items()
            if not frozen.get(name)
        },
        sizes,
    )


def _noise(rng: np.random.Generator, shape: tuple[int, ...], deviation: float) -> Array:
    """Uniform, which is several times quicker to draw than normal."""
    noise = rng.random(shape, np.float32)
    noise -= 0.5
    noise *= deviation * 12**0.5
    return noise


def _orthogonal(rng: np.random.Generator, rows: int, columns: int) -> Array:
    """Columns of norm 1, at right angles as far as there is room."""
    square = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))[0]
    matrix = square if rows >= columns else square.T
    return matrix / np.linalg.norm(matrix, axis=0) if matrix.size else matrix


def _per_text(recipe: Recipe) -> int:
    """The loss is a mean, so this many times the rate gives each text a step of the full rate."""
    return min(recipe.batch_size, 256)


def _softmax(recipe: Recipe, facts: Facts) -> Start:
    W = np.zeros((facts.features, len(facts.shares)), np.float32)
    weights: Weights = {"W": W, "b": np.log(facts.shares)}
    rates: Weights = {
        "W": np.array(_per_text(recipe)),
        "b": np.array(min(recipe.batch_size / 64, 0.5)),
    }
    return Start(weights, rates, {"W": 3, "b": 0.1})


def _memory(recipe: Recipe, facts: Facts, width: int, rng: np.random.Generator) -> Start:
    """Even units are long: they add up the evidence. Odd ones are short, and feed the long ones."""
    H, n = recipe.hidden_size, max(facts.mean_length, 1)
    long, short = np.s_[0::2], np.s_[1::2]

    table = np.zeros((facts.features, width), np.float32)
    table[:, short] = _noise(rng, (facts.features, width // 2), 0.3 * n**0.5)
    table_rate = np.where(np.arange(width) % 2, n / 10, _per_text(recipe) / READOUT**2)

    W_hh, W_hh_rate = np.zeros((H, H)), np.zeros((H, H))
    W_hh[long, long] = np.diag(1 - min(0.002, 0.5 / n) * np.linspace(0, 1, H - H // 2) ** 2)
    W_hh[short, short] = 0.5 * _orthogonal(rng, H // 2, H // 2)
    W_hh_rate[short, long], W_hh_rate[short, short] = 4 / READOUT**2 / n, 0.1

    W_hy = np.zeros((H, len(facts.shares)))
    fed = W_hy[: width or H][long]
    fed[:] = READOUT * _orthogonal(rng, *fed.shape)

    output = _softmax(recipe, facts._replace(features=0))
    weights: Weights = {"W_xh": table, "W_hh": W_hh, "b_h": np.zeros(H), "W_hy": W_hy}
    rates: Weights = {"W_xh": table_rate, "W_hh": W_hh_rate, "W_hy": np.zeros((H, 1))}
    rates["W_hy"][long] = 0.05
    sizes = {"W_xh": 0.1, "W_hh": 1e-2 / n, "W_hy": 0.1, "b_y": 0.1}
    return Start(weights | {"b_y": output.weights["b"]}, rates | {"b_y": output.rates["b"]}, sizes)


def _textbook(recipe: Recipe, facts: Facts, width: int, rng: np.random.Generator) -> Start:
    H, C = recipe.hidden_size, len(facts.shares)
    shapes = {"W_xh": (facts.features, width), "W_hh": (H, H), "W_hy": (H, C)}
    weights = {name: _noise(rng, shape, min(0.1, H**-0.5)) for name, shape in shapes.items()}
    weights |= {"b_h": np.zeros(H), "b_y": np.zeros(C)}
    return Start(weights, dict.fromkeys(weights, np.array(1)), dict.fromkeys(weights, 1.0))


def _order(recipe: Recipe, facts: Facts, width: int, rng: np.random.Generator) -> Start:
    """An orthogonal W_hh neither shrinks nor grows the gradient, and every weight is free."""
    weights, rates, sizes = _textbook(recipe, facts, width, rng)
    weights["W_xh"] *= 5
    weights["W_hh"] = _orthogonal(rng, recipe.hidden_size, recipe.hidden_size)
    return Start(weights, rates | {"W_xh": np.array(8)}, sizes | {"W_hh": 0.3})


def _embed(
    recipe: Recipe, facts: Facts, weights: Weights, rates: dict[str, Array], sizes: dict[str, float]
) -> None:
    """Makes the table an embedding that W_xh passes on unchanged, after any pretrained columns."""
    own, H = weights["W_xh"], recipe.hidden_size
    given = own[:, :0] if facts.pretrained is None else facts.pretrained
    D, rate = given.shape[1], np.broadcast_to(rates["W_xh"], own.shape[1])
    weights["embedding"] = np.hstack([given, own])
    weights["W_xh"] = np.vstack([np.zeros((D, H)), np.eye(own.shape[1], H)])
    rates["embedding"] = np.r_[np.full(D, 1.0), rate]
    rates["W_xh"] = np.ones((len(weights["W_xh"]), 1))
    sizes["embedding"] = sizes["W_xh"]
    if recipe.weighted:  # only long units read the vectors; a dense input needs a far smaller step
        square = np.square(given[given.any(axis=1)][:10_000]).sum(axis=1).mean() if D else 1
        rates["W_xh"] = np.zeros_like(weights["W_xh"])
        rates["W_xh"][:D, ::2], rates["W_xh"][D:, ::2] = 0.1 / square, 1e-5
        sizes["W_xh"] = 1e-3


def _window(
    recipe: Recipe, options: Options, facts: Facts, width: int, rng: np.random.Generator
) -> Start:
    embedding = _noise(rng, (facts.features, width), 0.02)
    if facts.pretrained is not None:
        embedding = np.hstack([facts.pretrained, embedding])
    inputs, H = (2 * options.radius + 1) * embedding.shape[1], recipe.hidden_size
    weights = {
        "embedding": embedding,
        "W": _noise(rng, (inputs, H), inputs**-0.5),
        "b": np.zeros(H),
        "U": _noise(rng, (H, 1 if options.entity else len(facts.shares)), H**-0.5),
    }
    rates = dict.fromkeys(weights, np.array(1)) | {"embedding": np.full(embedding.shape[1], 5)}
    if options.freeze_vectors:
        rates["embedding"][:-width] = 0
    return Start(weights, rates, dict.fromkeys(weights, 0.3) | {"embedding": 1})
