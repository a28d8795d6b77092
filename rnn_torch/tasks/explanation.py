"""One text's way through a classifier, word by word."""

import dataclasses
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from manual import elman
from manual.losses import cross_entropy, log_softmax
from manual.words import Array, Weights, lookup, real_words
from rnn_torch.errors import InputError
from rnn_torch.models.network import Network
from rnn_torch.pages import explanation as page
from rnn_torch.tasks.prediction import Prediction
from rnn_torch.text.features import TextFeatures

MAX_WORDS = 100_000
MAX_WORDS_FROM_OUTSIDE = 3000  # that way takes time in the square of the length
PHRASES = 10  # that are listed
Phrases = list[tuple[str, float]]


@dataclasses.dataclass(repr=False)
class Explanation:
    """Influence is a part of the log-odds of the predicted label against the runner-up."""

    prediction: Prediction
    runner_up: str
    labels: list[str]
    phrases: Phrases  # the strongest word pairs and triples, each with its own influence
    words: list[str]
    running: Array  # (n, C): the probabilities after each word
    influence: Array  # (n,): each word's own, and an even share of its phrases'
    states: Array | None = None  # (n, H)
    gradient_norms: Array | None = None  # (n,): ‖dL/dh‖, with the predicted label as the truth

    def __repr__(self) -> str:
        pairs = zip(self.words, self.influence.tolist(), strict=True)
        pulls = " ".join(f"{word}({pull:+.2f})" for word, pull in pairs)
        return f"<{self.prediction.label} {self.prediction.probability:.1%}: {pulls}>"

    def _repr_html_(self) -> str:
        label, probability = self.prediction
        return f"<h2>{page.html.text(label)} ({probability:.1%})</h2>" + "".join(
            page.sections(self)
        )


class _Reading(NamedTuple):
    """One network on one text, in float64. Each use of a feature has its own row of the table."""

    network: Network
    words: list[str]
    weights: Weights
    batch: tuple[Array, ...]

    @classmethod
    def of(cls, network: Network, text: str) -> "_Reading":
        words = _counted(network.features.tokens(text), MAX_WORDS)
        tokens, lengths, scale = network.inputs([text])
        weights, table = network.checked_weights(), network.architecture.table(network.weights)
        weights[table] = weights[table][tokens.ravel()]
        uses = np.arange(tokens.size).reshape(tokens.shape)
        precise = {name: value.astype(float) for name, value in weights.items()}
        return cls(network, words, precise, (uses, lengths, scale))

    def influence(self, contrast: Array) -> Array:
        """(n, K): gradient times input, for each feature of each word."""
        architecture, (tokens, lengths, scale) = self.network.architecture, self.batch
        # For this target, which adds up to 0, the loss is y @ contrast.
        _, grads = architecture.twin.loss_and_grads(
            self.weights, tokens, lengths, -contrast[None], scale, **self.network.switches
        )
        table = architecture.table(self.weights)
        return (grads[table] * self.weights[table]).sum(axis=1).reshape(tokens.shape[1:])


def explain(model: Any, text: str) -> Explanation:
    p = model.predict_proba(text)[0]
    first, second = (-p).argsort(kind="stable")[:2]
    contrast = np.zeros(len(p))
    contrast[[first, second]] = 1, -1

    members, phrases = model.network.members, Phrases()
    for member in members:
        if isinstance(member.features, TextFeatures):
            reading = _Reading.of(member, text)
            influence, its_phrases = _shared_out(reading, reading.influence(contrast))
            phrases += its_phrases
    is_plain = len(members) == 1 and members[0].switches.get("pool", "last") == "last"
    if is_plain and model.kind in _LOOKING_INSIDE:
        running, *inner = _LOOKING_INSIDE[model.kind](reading.weights, reading.batch, first)
        found: tuple[Any, ...] = reading.words, running, influence, *inner
    else:
        found = _from_outside(model, _counted(text.split(), MAX_WORDS_FROM_OUTSIDE), contrast)
    return Explanation(model.predict(text), model.labels[second], model.labels, phrases, *found)


def _counted(words: list[str], most: int) -> list[str]:
    if not 0 < len(words) <= most:
        raise InputError(f"the text must have from 1 to {most:,} words, not {len(words):,}")
    return words


def _shared_out(reading: _Reading, by_feature: Array) -> tuple[Array, Phrases]:
    """A phrase is a feature of its last word, but its credit goes to all its words alike."""
    by_word, by_phrase = np.zeros(len(by_feature)), defaultdict[str, float](float)
    for (n, _), pulls in zip(reading.network.features.ngram_sizes, by_feature.T, strict=True):
        for last in np.flatnonzero(pulls).tolist():
            places = slice(max(last + 1 - n, 0), last + 1)
            by_word[places] += pulls[last] / len(by_word[places])
            if n > 1:
                by_phrase[" ".join(reading.words[places])] += pulls[last].item()
    return by_word, sorted(by_phrase.items(), key=lambda pair: -abs(pair[1]))[:PHRASES]


def _from_outside(model: Any, words: list[str], contrast: Array) -> tuple[Any, ...]:
    """For any model: its answer to each beginning of the text, and to the text less each word."""
    beginnings = [" ".join(words[: t + 1]) for t in range(len(words))]
    gapped = [" ".join(words[:t] + words[t + 1 :]) for t in range(len(words))]
    influence = (model.logits(beginnings[-1:]) - model.logits(gapped)) @ contrast
    return words, model.predict_proba(beginnings), influence


def state_gradients(weights: Weights, h: Array, dy: Array) -> Array:
    """dh (n, H) of one text with the Elman states h (n + 1, 1, H), given dy (C,)."""
    dh = np.zeros_like(h)
    dh[-1] = dy @ weights["W_hy"].T
    elman.through_time(weights["W_hh"], h, dh)
    return dh[1:, 0]


def _in_softmax(weights: Weights, batch: tuple[Array, ...], label: int) -> tuple[Array, ...]:
    x = lookup(weights["W"], real_words(weights["W"], *batch))[0]
    return (np.exp(log_softmax(x.cumsum(axis=0) + weights["b"])),)


def _in_elman(weights: Weights, batch: tuple[Array, ...], label: int) -> tuple[Array, ...]:
    y, (_, _, h) = elman.forward(weights, *batch)
    running = np.exp(log_softmax(h[1:, 0] @ weights["W_hy"] + weights["b_y"]))
    dh = state_gradients(weights, h, cross_entropy(y, [label])[1][0])
    return running, h[1:, 0], np.linalg.norm(dh, axis=1)


_LOOKING_INSIDE = {"elman": _in_elman, "softmax": _in_softmax}
