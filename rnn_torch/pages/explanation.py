"""An explanation, and its page: that of `explain --html`, which a notebook shows too."""

import dataclasses

import numpy as np

from manual.words import Array
from rnn_torch.pages import charts, html
from rnn_torch.prediction import Prediction

STRONG = 0.98  # the quantile of influence that gets the full colour, so an outlier bleaches none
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
        return f"<h2>{html.text(label)} ({probability:.1%})</h2>" + "".join(sections(self))


def explanation_page(explained: Explanation) -> str:
    label, probability = explained.prediction
    return html.page(f"{label} ({probability:.1%})", *sections(explained))


def sections(explained: Explanation) -> list[str]:
    words, label = explained.words, explained.prediction.label
    so_far = explained.running[:, explained.labels.index(label)]
    strong = np.quantile(np.abs(explained.influence), STRONG) or 1
    marked = " ".join(
        f'<span {html.tint(pull / strong)} title="word {t + 1}: influence {pull:+.3f}, '
        f'p {so_far[t]:.3f}">{html.text(word)}</span>'
        for t, (word, pull) in enumerate(zip(words, explained.influence.tolist(), strict=True))
    )
    legend = f"Blue speaks for “{label}”, and orange for “{explained.runner_up}”."
    found = [
        html.section(
            "Each word's influence",
            f"{legend} Point at a word for its numbers.",
            f'<div class="words">{marked}</div>',
        )
    ]
    if explained.phrases:
        rows = [(f"{pull:+.3f}", phrase) for phrase, pull in explained.phrases]
        note = f"What each adds to its single words. Above 0 speaks for “{label}”."
        found.append(html.section("Phrases", note, html.table(["influence", "phrase"], rows, [0])))
    note = f"The probability of “{label}”, with the text read up to that word."
    chart = charts.probabilities(words, so_far)
    found.append(html.section("The prediction after each word", note, chart))
    if explained.states is not None and explained.gradient_norms is not None:
        shades = (explained.states / np.abs(explained.states).max(axis=0).clip(min=1e-30)).T
        note = "A row is a unit, scaled by its largest value. Blue is above 0, orange below."
        found.append(html.section("Hidden states", note, charts.states(words, shades)))
        note = "‖dL/dh‖: how much of the loss's gradient reaches each state, on a log scale."
        chart = charts.gradient(words, explained.gradient_norms)
        found.append(html.section("The gradient along the text", note, chart))
    return found
