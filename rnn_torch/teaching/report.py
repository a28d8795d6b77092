"""The page of `train --report`: curves, confusion matrix and the most confident mistakes."""

from typing import Any

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.tasks.scores import Scores, Summary, main_figure
from rnn_torch.tasks.task import Task
from rnn_torch.teaching import page
from rnn_torch.training.fit import Fitted
from rnn_torch.training.inputs import Inputs

MISTAKES = 20
MAX_LABELS = 50
PREVIEW = 300  # characters of a text that show before it is unfolded


def training_page(fitted: Fitted, inputs: Inputs) -> str:
    model, summary = fitted.model, fitted.model.summary
    if inputs.test:
        part, examples, logits = "test", inputs.test, model.logits(inputs.test.texts)
    elif fitted.valid:
        part, examples, logits = "valid", fitted.valid, fitted.logits
    else:
        return page.page(f"{model.kind} model, not validated", _curves(summary))
    return page.page(
        f"{model.kind} model: {part} {main_figure(summary[part])}",
        _curves(summary),
        page.section(
            "Confusion matrix",
            "Rows are the truth, columns the prediction.",
            _matrix(summary[part]),
        ),
        page.section(
            "The most confident mistakes",
            "Look here for wrong labels, and for what the model cannot read.",
            _mistakes(model.task, examples, logits),
        ),
    )


def _curves(summary: Summary) -> str:
    def chart(keys: dict[str, str]) -> str:
        history = [dict(epoch) for epoch in summary["history"]]
        lines: dict[str, Any] = {
            title: [epoch[key] for epoch in history]
            for title, key in keys.items()
            if key in history[0]
        }
        return page.chart(lines, "epoch", 440) if lines else ""

    losses = chart({"training loss": "loss", "validation loss": "valid_loss"})
    accuracies = chart({"validation accuracy": "valid_accuracy", "validation F1": "valid_f1"})
    return page.section(
        "Training",
        f"{summary['examples']:,} examples, recipe {summary['recipe']}. "
        f"Epoch {summary['best_epoch']} was kept.",
        f'<div class="pair">{losses}{accuracies}</div>',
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


def _mistakes(task: Task, examples: Examples, logits: Array) -> str:
    true, p = task.truth(examples).targets, np.exp(log_softmax(logits))
    places = []
    if task.per_word:
        places = [(words, t) for words in examples.texts for t in range(len(words))]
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
        truth, guess = (page.text(task.labels[c]) for c in (true[i], p[i].argmax()))
        rows.append(
            f'<tr><td>{truth}</td><td>{guess}</td><td class="number">{p[i].max():.3f}</td>'
            f'<td class="text">{cell}</td></tr>'
        )
    return f"<table>{''.join(rows)}</table>" if len(wrong) else "<p>There were none.</p>"
