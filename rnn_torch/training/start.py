"""How one network starts: its features' scales, its first weights, and the rules of its steps."""

from typing import NamedTuple

import numpy as np

from manual.words import Array, Weights
from rnn_torch.models import initial
from rnn_torch.models.network import Network
from rnn_torch.tasks.task import Truth
from rnn_torch.text import scales
from rnn_torch.training.problem import Tokenised

CLIP = 1.0  # the largest norm of a dense gradient


class Rules(NamedTuple):
    """How each weight is updated. One with no rate is frozen."""

    optimizer: str
    rates: Weights  # multiples of the learning rate, which broadcast to the weight
    clip: dict[str, float]
    l2: dict[str, float]  # times the weight is added to its gradient, which makes a table's dense
    decays: dict[str, Array | float]  # a step divides by 1 + lr * decay, which is always stable


def start_of(data: Tokenised, rows: Array, saved: Weights) -> tuple[Network, Rules]:
    task, architecture, options = data.problem[:3]
    recipe, needed = data.settings.recipe, data.corpus.needed
    texts, truth = data.corpus.texts.take(rows), data.truth.take(rows)
    if recipe.evidence:
        features = scales.weighted(
            data.corpus.features, texts, needed, *_examples_of_classes(truth, task.outputs)
        )
    else:
        features = scales.unweighted(data.corpus.features, texts, needed)

    facts = initial.Facts(
        shapes=architecture.shapes(data.sizes),
        rng=np.random.default_rng([options.seed, 0]),
        prior=task.prior(truth, extra=1),  # Laplace's rule
        mean_length=float(texts.lengths.mean()),
        batch_size=min(data.settings.batch_size, len(rows)),
        pretrained=data.pretrained,
    )
    start = recipe.start(facts)
    if task.several:  # or the first steps would all go into learning that most labels are rare
        start.weights[architecture.output[-1]] = facts.prior
    weights = {
        name: np.ascontiguousarray(saved.get(name, start.weights[name]), np.float32)
        for name in facts.shapes
    }
    chosen = vars(recipe) | vars(options)
    switches = {name: chosen[name] for name in architecture.switches}
    return Network(architecture, features, weights, switches), _rules(data, start, facts)


def _examples_of_classes(truth: Truth, outputs: int) -> tuple[Array, Array]:
    """Rows and their classes. A row counts for each of its labels, and "none" is one more class."""
    without = np.flatnonzero(truth.lengths == 0)
    return np.append(truth.owners, without), np.append(
        truth.targets, np.full(len(without), outputs)
    )


def _rules(data: Tokenised, start: initial.Start, facts: initial.Facts) -> Rules:
    options, recipe, optimizer = data.problem.options, data.settings.recipe, data.settings.optimizer
    table, (_, width) = next(iter(facts.shapes.items()))
    rates = {name: np.array(rate, np.float32) for name, rate in start.rates.items()}
    if options.freeze_recurrence:
        rates = {name: rate for name, rate in rates.items() if not name.startswith("W_hh")}
    if options.freeze_vectors and table in rates:
        rates[table] = rates[table] * (np.arange(width) >= facts.pretrained_width)
    rates = {name: rate for name, rate in rates.items() if rate.any()}
    if optimizer != "sgd":  # what has no rate under SGD stays as it is here too
        multiples = start.adaptive_rates
        rates = {name: np.array(multiples[name] * (rates[name] > 0), np.float32) for name in rates}

    clip = {} if recipe.textbook else {name: CLIP for name in rates if name != table}
    decays: dict[str, Array | float] = {"W_xh": recipe.decay} if recipe.decay else {}
    l2 = {name: options.l2 for name in rates if options.l2 and len(facts.shapes[name]) > 1}
    if optimizer == "sgd":  # which can shrink the weights, and keep the table's gradient sparse
        decays |= {name: decays.get(name, 0) + l2[name] * rates[name] for name in l2}
        l2 = {}
    return Rules(optimizer, rates, clip, l2, decays)
