"""What `rnn-torch compare` trains on: a sample of the data, as batches, and the first weights.

The model is the textbook's: one-hot words, the last state, and constant learning rates. It goes
over a small sample many times, so that the loss falls within seconds on any data.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manual.words import Array, Weights
from rnn_torch.data.examples import Examples, counted
from rnn_torch.errors import InputError
from rnn_torch.models.registry import Architecture, Sizes
from rnn_torch.options import Comparing, Options
from rnn_torch.tasks.classification import Classification
from rnn_torch.text.tokenizer import tokenize

SAMPLE = 128  # texts to train on; as many again are only predicted
MAX_WORDS = 100  # of a text, from its end
SMALL = 0.03  # the deviation of a first weight
READOUT = 1.5  # times 1/√H, W_hy's deviation
MEMORY = 0.9  # on the diagonal of an Elman cell's W_hh
KEEPING = 2.0  # the bias of a gated cell's second gate, which makes it about 0.9 too
# Times the learning rate. A word is in few texts, so its row of the table gets small gradients,
# and a gate makes them smaller still.
WORD_RATES = {"elman": 150, "gru": 10_000, "lstm": 1000, "softmax": 600}


class Batch(NamedTuple):
    tokens: Array  # (B, T)
    lengths: Array  # (B,)
    labels: Array  # (B,)


@dataclasses.dataclass
class Lesson:
    architecture: Architecture
    weights: Weights
    batches: list[Batch]  # one for each step
    exam: Batch  # to predict at the end
    rates: dict[str, float]  # each weight's learning rate
    device: str  # of the torch side
    description: str


def lesson_of(
    examples: Examples, architecture: Architecture, options: Comparing, device: str
) -> Lesson:
    task, _ = Classification.of(examples, Options())
    rng = np.random.default_rng(options.seed)
    texts, labels = _sample(examples.texts, task.truth(examples).targets, rng)
    if not texts:
        raise InputError(f"{examples.source}: the texts are empty")
    words = dict.fromkeys(itertools.chain.from_iterable(texts[:SAMPLE]))
    vocabulary = {word: i for i, word in enumerate(words, start=1)}  # 0 is any other word
    exam = _padded([[vocabulary.get(word, 0) for word in text] for text in texts], labels)

    trained_on = min(len(texts), SAMPLE)
    shuffled = _shuffled_batches(exam, trained_on, options.batch_size, rng)
    batches = list(itertools.islice(shuffled, options.steps))
    sizes = Sizes(len(vocabulary) + 1, task.outputs, options.hidden_size)
    weights = _first_weights(architecture, sizes, rng)
    rates = dict.fromkeys(weights, options.lr)
    rates[architecture.table(weights)] *= WORD_RATES.get(architecture.name, 1)
    if "W_hh" not in weights:  # nothing fades in a bag, so all its words' steps add up
        rates[architecture.table(weights)] /= float(exam.lengths.mean())
    place = "the CPU" if device == "cpu" else "the GPU"
    description = (
        f"Training the {architecture.name} twins in float64, on {counted(trained_on, 'text')} "
        f"from {examples.source}, up to {MAX_WORDS} words of each: {options.steps:,} steps of SGD, "
        f"batch size {min(options.batch_size, trained_on)}. torch runs on {place}."
    )
    return Lesson(architecture, weights, batches, exam, rates, device, description)


def _sample(
    texts: list[str], labels: Array, rng: np.random.Generator
) -> tuple[list[list[str]], list[int]]:
    """The words and labels of random texts that are not empty."""
    chosen, their_labels = [], []
    for row in rng.permutation(len(texts)):
        if words := tokenize(texts[row]):
            chosen.append(words[-MAX_WORDS:])
            their_labels.append(labels[row])
        if len(chosen) == 2 * SAMPLE:
            break
    return chosen, their_labels


def _padded(texts: list[list[int]], labels: list[int]) -> Batch:
    lengths = np.array([len(text) for text in texts])
    tokens = np.zeros((len(texts), lengths.max()), np.int64)
    for row, text in zip(tokens, texts, strict=True):
        row[: len(text)] = text
    return Batch(tokens, lengths, np.array(labels))


def _shuffled_batches(
    texts: Batch, count: int, size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Of the first `count` texts, epoch after epoch."""
    while True:
        order = rng.permutation(count)
        for rows in np.split(order, range(size, count, size)):
            lengths = texts.lengths[rows]
            yield Batch(texts.tokens[rows, : lengths.max()], lengths, texts.labels[rows])


def _first_weights(architecture: Architecture, sizes: Sizes, rng: np.random.Generator) -> Weights:
    """Random, with a state that fades slowly, so that the first words of a text get a gradient."""
    shapes, H = architecture.shapes(sizes), sizes.hidden
    weights = {name: rng.normal(0, SMALL, shape) for name, shape in shapes.items()}
    if "W_hh" in weights:
        weights["W_hh"] /= H**0.5
        weights["W_hy"] = rng.normal(0, READOUT / H**0.5, shapes["W_hy"])
        if shapes["W_hh"] == (H, H):
            weights["W_hh"] += MEMORY * np.eye(H)
        else:
            weights["b_h"][H : 2 * H] += KEEPING  # the second gate keeps the state
    return weights
