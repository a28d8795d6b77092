"""One text's way through a classifier, word by word."""

from collections import defaultdict
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from manual import elman, softmax
from manual.losses import cross_entropy, log_softmax
from manual.words import Array, Weights, lookup, real_words
from rnn_torch.errors import InputError
from rnn_torch.models import twins
from rnn_torch.models.network import Network
from rnn_torch.pages.explanation import Explanation, Phrases
from rnn_torch.prediction import Guess, Prediction
from rnn_torch.tasks.model import AnyModel, as_texts
from rnn_torch.text.features import TextFeatures

MAX_WORDS = 100_000
MAX_WORDS_FROM_OUTSIDE = 3000  # that way takes time in the square of the length
PHRASES = 10  # that are listed


class _Reading(NamedTuple):
    """One network on one text, in float64. Each use of a feature has its own row of the table."""

    network: Network
    features: TextFeatures
    words: list[str]
    weights: Weights
    batch: tuple[Array, ...]

    @classmethod
    def of(cls, network: Network, features: TextFeatures, text: str) -> "_Reading":
        words = _counted(features.tokens(text), MAX_WORDS)
        tokens, lengths, scale = network.inputs([text])
        weights, table = network.checked_weights(), network.architecture.table(network.weights)
        weights[table] = weights[table][tokens.ravel()]
        uses = np.arange(tokens.size).reshape(tokens.shape)
        precise = {name: value.astype(float) for name, value in weights.items()}
        return cls(network, features, words, precise, (uses, lengths, scale))

    def influence(self, contrast: Array) -> Array:
        """(n, K): gradient times input, for each feature of each word."""
        architecture, (tokens, lengths, scale) = self.network.architecture, self.batch
        # For this target, which adds up to 0, the loss is y @ contrast.
        _, grads = architecture.twin.loss_and_grads(
            self.weights, tokens, lengths, -contrast[None], scale, **self.network.switches
        )
        table = architecture.table(self.weights)
        return (grads[table] * self.weights[table]).sum(axis=1).reshape(tokens.shape[1:])

    def inside(self, label: int) -> tuple[Array, ...]:
        """If one pass shows them: the probabilities after each word, and any states and ‖dL/dh‖."""
        twin, weights = self.network.architecture.twin, self.weights
        if twin is softmax:
            x = lookup(weights["W"], real_words(weights["W"], *self.batch))[0]
            return (_softmax(x.cumsum(axis=0) + weights["b"]),)
        if not isinstance(twin, twins.Recurrent) or self.network.switches["pool"] != "last":
            return ()
        h, dh = states_and_gradients(twin.cell, weights, self.batch, label)
        return _softmax(h @ weights["W_hy"] + weights["b_y"]), h, np.linalg.norm(dh, axis=1)


def explain(model: AnyModel, text: str, label: int | None = None) -> Explanation:
    """Of the label against the likeliest other one."""
    logits, known = model.network.answers(as_texts(text), model.backend, model.chunk)
    p = _softmax(logits)[0]
    ranked = (-p).argsort(kind="stable").tolist()
    first = ranked[0] if label is None else label
    second = next(other for other in ranked if other != first)
    prediction = (Prediction if known[0] else Guess)(model.labels[first], float(p[first]))
    contrast = np.zeros(len(p))
    contrast[[first, second]] = 1, -1

    members, phrases = model.network.members, Phrases()
    found: tuple[Any, ...] = ()
    for member in members:
        if isinstance(member.features, TextFeatures):
            reading = _Reading.of(member, member.features, text)
            influence, its_phrases = _shared_out(reading, reading.influence(contrast))
            phrases += its_phrases
            if len(members) == 1 and (inside := reading.inside(first)):
                found = reading.words, inside[0], influence, *inside[1:]
    found = found or _from_outside(model, _counted(text.split(), MAX_WORDS_FROM_OUTSIDE), contrast)
    return Explanation(prediction, model.labels[second], model.labels, phrases, *found)


def _softmax(logits: Array) -> Array:
    return np.exp(log_softmax(logits.astype(float)))


def _counted(words: list[str], most: int) -> list[str]:
    if not 0 < len(words) <= most:
        raise InputError(f"the text must have from 1 to {most:,} words, not {len(words):,}")
    return words


def _shared_out(reading: _Reading, by_feature: Array) -> tuple[Array, Phrases]:
    """A phrase is a feature of its last word, but its credit goes to all its words alike."""
    by_word, by_phrase = np.zeros(len(by_feature)), defaultdict[str, float](float)
    for (n, _), pulls in zip(reading.features.ngram_sizes, by_feature.T, strict=True):
        for last in np.flatnonzero(pulls).tolist():
            places = slice(max(last + 1 - n, 0), last + 1)
            by_word[places] += pulls[last] / len(by_word[places])
            if n > 1:
                by_phrase[" ".join(reading.words[places])] += pulls[last].item()
    return by_word, sorted(by_phrase.items(), key=lambda pair: -abs(pair[1]))[:PHRASES]


def _from_outside(
    model: AnyModel, words: list[str], contrast: Array
) -> tuple[list[str], Array, Array]:
    """For any model: its answer to each beginning of the text, and to the text less each word."""
    beginnings = [" ".join(words[: t + 1]) for t in range(len(words))]
    gapped = [" ".join(words[:t] + words[t + 1 :]) for t in range(len(words))]
    influence = (model.logits(beginnings[-1:]) - model.logits(gapped)) @ contrast
    return words, _softmax(model.logits(beginnings)), influence


def states_and_gradients(
    cell: ModuleType, weights: Weights, batch: tuple[Array, ...], label: int
) -> tuple[Array, Array]:
    """h and dL/dh, both (n, H), after each word of one text."""
    y, saved = cell.forward(weights, *batch)
    _, dh = elman.from_logits(weights, saved.words, saved.h, cross_entropy(y, [label])[1])
    cell.from_states(weights, saved, dh, sparse=True)  # which fills in the earlier dh
    return saved.h[1:, 0], dh[1:, 0]
