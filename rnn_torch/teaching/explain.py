"""One text's way through a classifier, word by word."""

from typing import Any, NamedTuple

import numpy as np

from manual import elman
from manual.losses import cross_entropy, log_softmax
from manual.words import Array, Weights, lookup, real_words
from rnn_torch.errors import InputError
from rnn_torch.tasks.classification import Classifier, Prediction
from rnn_torch.tasks.model import Model
from rnn_torch.teaching import page
from rnn_torch.text.tokenizer import tokenize

MAX_WORDS = 100_000
MAX_WORDS_FROM_OUTSIDE = 3000  # that way takes time in the square of the length
STRIP = 1000  # words in one image of the heat map; browsers refuse very wide ones


class Explanation(NamedTuple):
    words: list[str]
    labels: list[str]
    prediction: Prediction
    running: Array  # (n, C): the probabilities after each word
    influence: Array  # (n,): each word's part in the log-odds of the label against its runner-up
    states: Array | None = None  # (n, H)
    gradient_norms: Array | None = None  # (n,): ‖dL/dh[t]‖, with the predicted label as the truth


def state_gradients(weights: Weights, h: Array, dy: Array) -> tuple[Array, Array]:
    """dh (n, H) and dz (n, H) of one text with the states h (n + 1, 1, H), given dy (C,)."""
    dh = np.zeros_like(h)
    dh[-1] = dy @ weights["W_hy"].T
    dz = elman.through_time(weights["W_hh"], h, dh)
    return dh[1:, 0], dz[:, 0]


def explain(model: Model[Any], text: str) -> Explanation:
    if not isinstance(model, Classifier):
        raise InputError("explain takes a classifier; `predict` shows a tagger's entities")
    p = model.predict_proba(text)[0]
    first, second = (-p).argsort(kind="stable")[:2]
    contrast = np.zeros(len(p))  # y @ contrast is the log-odds of the label against its runner-up
    contrast[[first, second]] = 1, -1

    network, *others = model.network.members
    is_plain = not others and network.switches.get("pool", "last") == "last"
    if is_plain and model.kind in _LOOKING_INSIDE:
        words = _counted(tokenize(text, model.features.tokenizer), MAX_WORDS)
        weights, batch = _in_float64(model, text)
        found = _LOOKING_INSIDE[model.kind](weights, batch, contrast)
    else:
        words = _counted(text.split(), MAX_WORDS_FROM_OUTSIDE)
        found = _from_outside(model, words, contrast)
    return Explanation(words, model.labels, model.predict(text), *found)


def _counted(words: list[str], most: int) -> list[str]:
    if not 0 < len(words) <= most:
        raise InputError(f"the text must have from 1 to {most:,} words, not {len(words):,}")
    return words


def _from_outside(model: Classifier, words: list[str], contrast: Array) -> tuple[Array, ...]:
    """For any model: its answer to each beginning of the text, and to the text less each word."""
    beginnings = [" ".join(words[: t + 1]) for t in range(len(words))]
    gapped = [" ".join(words[:t] + words[t + 1 :]) for t in range(len(words))]
    influence = (model.logits(beginnings[-1:]) - model.logits(gapped)) @ contrast
    return model.predict_proba(beginnings), influence


def _in_float64(model: Classifier, text: str) -> tuple[Weights, tuple[Array, ...]]:
    """The weights, with only this text's rows of the table, and the text as a batch for them."""
    tokens, lengths, scale = model.encode(text)
    rows, tokens = np.unique(tokens, return_inverse=True)
    table = model.network.architecture.table(model.weights)
    weights = {k: (w[rows] if k == table else w).astype(float) for k, w in model.weights.items()}
    return weights, (tokens, lengths, scale)


def _in_softmax(weights: Weights, batch: tuple[Array, ...], contrast: Array) -> tuple[Array, ...]:
    x = lookup(weights["W"], real_words(weights["W"], *batch))[0]
    return np.exp(log_softmax(x.cumsum(axis=0) + weights["b"])), x @ contrast


def _in_elman(weights: Weights, batch: tuple[Array, ...], contrast: Array) -> tuple[Array, ...]:
    y, (_, x, h) = elman.forward(weights, *batch)
    running = np.exp(log_softmax(h[1:, 0] @ weights["W_hy"] + weights["b_y"]))
    z = x[:, 0] @ weights["W_xh"] if "embedding" in weights else x[:, 0]
    influence = (state_gradients(weights, h, contrast)[1] * z).sum(axis=1)  # gradient times input
    dy = cross_entropy(y, [contrast.argmax()])[1][0]
    norms = np.linalg.norm(state_gradients(weights, h, dy)[0], axis=1)
    return running, influence, h[1:, 0], norms


_LOOKING_INSIDE = {"elman": _in_elman, "softmax": _in_softmax}


def explanation_page(explained: Explanation) -> str:
    words, labels, (label, probability), running, influence, states, norms = explained
    so_far = running[:, labels.index(label)]
    strong = np.quantile(np.abs(influence), 0.98) or 1  # one outlier must not bleach the rest
    marked = " ".join(
        f'<span {page.tint(pull / strong)} title="word {t + 1}: influence {pull:+.3f}, '
        f'p {so_far[t]:.3f}">{page.text(word)}</span>'
        for t, (word, pull) in enumerate(zip(words, influence.tolist(), strict=True))
    )
    sections = [
        page.section(
            "Each word's influence",
            f"Blue speaks for “{label}”, orange against it. Point at a word for its numbers.",
            f'<div class="words">{marked}</div>',
        ),
        page.section(
            "The prediction after each word",
            f"The probability of “{label}”, read from the state at that word.",
            page.chart({"probability": so_far.tolist()}, "word", 900),
        ),
    ]
    if states is not None and norms is not None:
        shades = (states / np.abs(states).max(axis=0).clip(min=1e-30)).T
        cell = 18, max(1, min(12, 256 // len(shades)))
        strips = [
            f"<div>{page.heat_map(shades[:, t : t + STRIP], cell)}"
            + "".join(f"<span>{page.text(word)}</span>" for word in words[t : t + STRIP])
            + "</div>"
            for t in range(0, len(words), STRIP)
        ]
        sections += [
            page.section(
                "Hidden states",
                "A row is a unit, scaled by its largest value. Blue is above 0, orange below.",
                f'<div class="states">{"".join(strips)}</div>',
            ),
            page.section(
                "The gradient along the text",
                "How much of the loss's gradient reaches each state, on a log scale.",
                page.chart({"‖dL/dh[t]‖": norms.tolist()}, "word", 900, log=True),
            ),
        ]
    return page.page(f"{label} ({probability:.1%})", *sections)
