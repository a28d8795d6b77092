"""The page of `train --report`: curves, confusion matrix and the most confident mistakes."""

from typing import Any

import numpy as np

from rnn_torch.data.examples import Examples
from rnn_torch.prediction.classifier import Classifier
from rnn_torch.prediction.metrics import Scores
from rnn_torch.prediction.model import Model
from rnn_torch.prediction.tagger import Tagger
from rnn_torch.teaching import page

MISTAKES = 20
MAX_LABELS = 50
PREVIEW = 300  # characters of a text that show before it is unfolded


def training_page(summary: dict[str, Any], model: Model, examples: Examples) -> str:
    part = "test" if summary["test"] else "valid"
    scores, history = summary[part], summary["history"]

    def curves(**names: str) -> str:
        lines = {
            title.replace("_", " "): [epoch[key] for epoch in history]
            for title, key in names.items()
        }
        return page.chart(lines, "epoch", 440)

    losses = curves(training_loss="loss", validation_loss="valid_loss")
    accuracies = curves(validation_accuracy="valid_accuracy", validation_F1="valid_f1")
    return page.page(
        f"{model.kind} model: {part} accuracy {scores['accuracy']:.1%}, F1 {scores['f1']:.1%}",
        page.section(
            "Training",
            f"{summary['examples']:,} examples, recipe {summary['recipe']}. "
            f"Epoch {summary['best_epoch']} was the best on validation.",
            f'<div class="pair">{losses}{accuracies}</div>',
        ),
        page.section(
            "Confusion matrix", "Rows are the truth, columns the prediction.", _matrix(scores)
        ),
        page.section(
            "The most confident mistakes",
            "Look here for wrong labels, and for what the model cannot read.",
            _mistakes(model, examples),
        ),
    )


def _matrix(scores: Scores) -> str:
    counts = np.array(scores["confusion"])
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_LABELS]).tolist()
    heads = {i: f"<th>{page.text(scores['labels'][i])}</th>" for i in shown}
    rows = [f"<tr><th></th>{''.join(heads.values())}</tr>"]
    for i in shown:
        shares = counts[i] / max(counts[i].sum(), 1) * np.where(np.arange(len(counts)) == i, 1, -1)
        cells = [f'<td class="number" {page.tint(shares[j])}>{counts[i, j]:,}</td>' for j in shown]
        rows.append(f"<tr>{heads[i]}{''.join(cells)}</tr>")
    cut = f"<p>The {MAX_LABELS} commonest labels.</p>" if len(shown) < len(counts) else ""
    return f'{cut}<div class="scroll"><table>{"".join(rows)}</table></div>'


def _mistakes(model: Model, examples: Examples) -> str:
    true = model.targets(examples)
    if isinstance(model, Tagger):
        p = np.exp(model.log_p(examples.texts)[0])
        places = [(words, t) for words in examples.texts for t in range(len(words))]
    else:
        assert isinstance(model, Classifier)
        p, places = model.predict_proba(examples.texts), []
    wrong = np.flatnonzero(p.argmax(axis=1) != true)
    rows = ["<tr><th>truth</th><th>predicted</th><th>p</th><th>text</th></tr>"]
    for i in wrong[np.argsort(-p[wrong].max(axis=1), kind="stable")][:MISTAKES].tolist():
        if places:
            words, t = places[i]
            text = " ".join([*words[max(t - 10, 0) : t], f"[{words[t]}]", *words[t + 1 : t + 11]])
        else:
            text = examples.texts[i]
        cell = page.text(text[:PREVIEW])
        if len(text) > PREVIEW:
            cell = f"<details><summary>{cell}…</summary>{page.text(text[PREVIEW:])}</details>"
        truth, guess = (page.text(model.labels[c]) for c in (true[i], p[i].argmax()))
        rows.append(
            f'<tr><td>{truth}</td><td>{guess}</td><td class="number">{p[i].max():.3f}</td>'
            f'<td class="text">{cell}</td></tr>'
        )
    return f"<table>{''.join(rows)}</table>" if len(wrong) else "<p>There were none.</p>"
