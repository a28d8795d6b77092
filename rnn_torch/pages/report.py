"""The page of `train --report`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.pages import charts, html
from rnn_torch.scores import Scores, Summary, main_figure, per_class_rows

CONFUSIONS = 15  # that are listed
ROOMY_MATRIX, SNUG_MATRIX, MAX_MATRIX = 12, 25, 100  # labels


class Mistakes(NamedTuple):
    unit: str  # of a row's place, such as "line"
    rows: Sequence[Sequence[str]]  # its place, its label, the answer, its probability, and the text

    def table(self) -> str:
        return html.table([self.unit, "label", "predicted", "p", "text"], self.rows, numbers=(0, 3))


class Findings(NamedTuple):
    is_ensemble: bool
    features: list[list[str]] | None  # that speak most for each class
    suspects: Mistakes | None  # in validation
    mistakes: Mistakes | None  # on the test data


def training_page(summary: Summary, findings: Findings) -> str:
    subject = f"{summary['model']} {'ensemble' if findings.is_ensemble else 'model'}"
    title, sections = f"{subject}, not validated", []
    if scores := summary["test"] or summary["valid"]:
        part = "test" if summary["test"] else "valid"
        title = f"{subject}: {part} {main_figure(scores)}"
        sections.append(_classes(scores))
        if scores["confusion"]:
            sections.append(_confusion(scores))
    if findings.features:
        rows = zip(summary["labels"], map(" · ".join, findings.features), strict=True)
        table = html.table(["class", "words and phrases"], rows)
        sections.append(html.section("What speaks for each class", "The strongest first.", table))
    if findings.suspects:
        is_all = summary["validation"] == "cross-validation"
        which = "every row" if is_all else "the validation rows"
        note = f"From {which}, each judged by a model that had not seen it. Check their labels."
        table = findings.suspects.table()
        sections.append(html.section("Rows most likely to be mislabelled", note, table))
    if findings.mistakes:
        note, table = "Look here for what the model cannot read.", findings.mistakes.table()
        sections.append(html.section("The most confident mistakes on the test data", note, table))
    return html.page(title, *sections, _curves(summary))


def _classes(scores: Scores) -> str:
    note = (
        "Precision: how many of its answers were right. Recall: how many of its cases were found."
    )
    table = html.table(
        ["class", "precision", "recall", "F1", "count"], per_class_rows(scores), range(1, 5)
    )
    return html.section("Each class", note, table)


def _confusion(scores: Scores) -> str:
    counts, labels = np.array(scores["confusion"]), scores["labels"]
    note, content = "Rows are the truth, columns the prediction.", _matrix(counts, labels)
    if len(labels) > MAX_MATRIX:
        note += f" These are the {MAX_MATRIX} commonest labels."
    if len(labels) > ROOMY_MATRIX:
        np.fill_diagonal(counts, 0)
        worst = np.unravel_index(np.argsort(-counts, axis=None)[:CONFUSIONS], counts.shape)
        rows = [
            (counts[i, j], labels[i], labels[j])
            for i, j in zip(*worst, strict=True)
            if counts[i, j]
        ]
        content += "<h3>The commonest confusions</h3>" + html.table(
            ["count", "truth", "predicted"], rows, [0]
        )
    return html.section("Confusion matrix", f"{note} Point at a cell for its names.", content)


def _matrix(counts: Array, labels: list[str]) -> str:
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_MATRIX]).tolist()
    names = {i: html.text(labels[i]) for i in shown}
    rows = ["<th></th>" + "".join(f"<th><span>{name}</span></th>" for name in names.values())]
    for i in shown:
        strength = np.sqrt(counts[i] / max(counts[i].sum(), 1))  # so that a few mistakes show
        cells = [
            f"<td {html.tint(strength[j] if i == j else -strength[j])} "
            f'title="{names[i]} → {names[j]}: {counts[i, j]:,}">{counts[i, j]}</td>'
            if counts[i, j]
            else "<td></td>"
            for j in shown
        ]
        rows.append(f"<th>{names[i]}</th>{''.join(cells)}")
    size = "snug" if len(shown) <= SNUG_MATRIX else "tight"
    if len(shown) <= ROOMY_MATRIX:
        size = "roomy"
    return f'<div class="matrix {size}"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>'


def _curves(summary: Summary) -> str:
    def chart(keys: dict[str, str]) -> str:
        history: list[Any] = summary["history"]
        present = {title: key for title, key in keys.items() if key in history[0]}
        lines = {title: [epoch[key] for epoch in history] for title, key in present.items()}
        return charts.curves(lines) if lines else ""

    losses = chart({"training loss": "loss", "validation loss": "valid_loss"})
    accuracies = chart({"validation accuracy": "valid_accuracy", "validation F1": "valid_f1"})
    return html.section(
        "Training",
        f"{summary['examples']:,} examples, recipe {summary['recipe']}. "
        f"Epoch {summary['best_epoch']} was kept.",
        f'<div class="pair">{losses}{accuracies}</div>',
    )
