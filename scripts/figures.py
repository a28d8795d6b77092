"""Draws the pictures in the docs. `gradient` and `twins` need the `demo` extra.

python scripts/figures.py boundaries|gradient|memory|twins [FILE]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from manual import elman, softmax, window
from manual.sgd import sgd_step
from manual.words import Array, Weights

BLUE, ORANGE = "#1f6fb2", "#d9730d"
KEEPING = 4.0  # the first bias of the gate that keeps the state, which is then 0.98


def _rings(rng: np.random.Generator, count: int) -> tuple[Array, Array]:
    """A disc inside a ring. They overlap, so some error is unavoidable."""
    labels, angle = np.arange(count) % 2, rng.uniform(0, 2 * np.pi, count)
    radius = 0.9 + labels + rng.normal(0, 0.5, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), labels


def _as_words(points: Array) -> dict[str, Array]:
    """A point is a one-word sentence: with the identity for an embedding, its scales are x."""
    tokens = np.tile([0, 1], (len(points), 1, 1))
    return {"tokens": tokens, "lengths": np.ones(len(points), int), "scale": points[:, None]}


def _fitted(points: Array, labels: Array, hidden: int, rng: np.random.Generator) -> Weights:
    """Softmax regression for 0 hidden units, else the tagger's network with radius 0."""
    weights: Weights = {"W": np.zeros((2, 2)), "b": np.zeros(2)}
    if hidden:
        spread = 0.1 + hidden / 10  # more units may each be sharper
        weights = {"embedding": np.eye(2), "W": rng.normal(0, spread, (2, hidden))}
        weights |= {"b": rng.normal(0, spread, hidden), "U": np.zeros((hidden, 2))}
    words: dict[str, Any] = _as_words(points)
    for _ in range(4000):
        if hidden:
            grads = window.loss_and_grads(weights, labels=labels[:, None], **words)[1]
            del grads["embedding"]
        else:
            grads = softmax.loss_and_grads(weights, points, None, labels)[1]
        sgd_step(weights, grads, {"W": 1, "b": 1, "U": 2 / max(hidden, 4)})
    return weights


def _predicted(weights: Weights, points: Array) -> Array:
    words: dict[str, Any] = _as_words(points)
    if "U" in weights:
        return window.forward(weights, **words)[0][:, 0].argmax(axis=1)
    return softmax.forward(weights, points)[0].argmax(axis=1)


def boundaries() -> None:
    rng, sizes = np.random.default_rng(0), [0, 1, 2, 3, 4, 8, 16, 32, 64]
    train, valid = _rings(rng, 150), _rings(rng, 4000)
    models = {hidden: _fitted(*train, hidden, rng) for hidden in sizes}
    _, axes = plt.subplots(1, 4, figsize=(12, 3.1), layout="constrained")
    xs, ys = np.meshgrid(*[np.linspace(-3, 3, 150)] * 2)
    for ax, hidden in zip(axes, [0, 4, 64], strict=False):
        regions = _predicted(models[hidden], np.c_[xs.ravel(), ys.ravel()]).reshape(xs.shape)
        ax.contourf(xs, ys, regions, [-1, 0.5, 2], colors=[BLUE, ORANGE], alpha=0.2)
        ax.scatter(*train[0].T, c=np.array([BLUE, ORANGE])[train[1]], s=10)
        title = f"{hidden} hidden units" if hidden else "softmax regression"
        ax.set(title=title, xticks=[], yticks=[], xlim=(-3, 3), ylim=(-3, 3))
    for name, (points, labels), colour in ("training", train, BLUE), ("validation", valid, ORANGE):
        errors = [100 * (_predicted(models[h], points) != labels).mean() for h in sizes]
        axes[3].plot(list(map(str, sizes)), errors, "o-", color=colour, label=name)
        print(name, "error, %:", *(f"H={h}: {e:.0f}" for h, e in zip(sizes, errors, strict=True)))
    axes[3].set(xlabel="hidden units", ylabel="error, %")
    axes[3].legend(frameon=False)


def gradient() -> None:
    from rnn_torch.data.datasets import demo
    from rnn_torch.models.recipes import MEMORY, TOY
    from rnn_torch.options import Options
    from rnn_torch.runs.inputs import read_problem
    from rnn_torch.tasks.explanation import states_and_gradients
    from rnn_torch.training.problem import tokenise
    from rnn_torch.training.start import start_of

    reviews = demo().train.take(range(0, 20_000, 10))
    review = next(text for text in reviews.texts if 200 < len(text.split()) < 220)
    _, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
    problem = read_problem(reviews, Options(backend="manual"))
    for name, recipe, colour in ("random", TOY, ORANGE), ("our default", MEMORY, BLUE):
        data = tokenise(problem, recipe)
        network = start_of(data, np.arange(len(reviews)), saved={})[0]
        untrained = problem.task.model(network, "manual")
        weights = {key: value.astype(float) for key, value in untrained.weights.items()}
        _, dh = states_and_gradients(elman, weights, untrained.encode(review), label=0)
        norms = np.linalg.norm(dh, axis=1)
        ax.semilogy(np.arange(1, len(dh) + 1), norms / norms[-1], color=colour, label=name)
        print(f"{name}: {norms[0] / norms[-1]:.2g} of the gradient reaches word 1 of {len(dh)}")
    ax.set(xlabel="word t of a review", ylabel="‖dL/dh[t]‖, last word = 1")
    ax.legend(title="initial weights", frameon=False, loc="lower right")


def _remembers(cell: str, distance: int, seed: int) -> float:
    """The accuracy on texts whose first word is the label, followed by so many that say nothing."""
    import torch

    import rnn_torch

    torch.manual_seed(seed)
    net = getattr(rnn_torch, f"{cell}Classifier")(vocab_size=10, hidden_size=32, embedding_dim=16)
    if net.cell.gates > 1:
        net.b_h.data[32:64] = KEEPING
    optimizer = torch.optim.Adam(net.parameters(), lr=0.003)

    def batch(size: int) -> tuple[Any, ...]:
        tokens = torch.randint(2, 10, (size, 1 + distance))
        tokens[:, 0] = torch.randint(2, (size,))
        return tokens, [1 + distance] * size, tokens[:, 0]

    for _ in range(400):
        optimizer.zero_grad()
        net.loss(*batch(32)).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimizer.step()
    tokens, lengths, labels = batch(500)
    return (net(tokens, lengths).argmax(dim=1) == labels).float().mean().item()


def memory() -> None:
    distances = [2, 5, 10, 20, 50, 100, 200, 500]
    _, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
    for cell, style, colour in (
        ("Elman", "o-", "#777"),
        ("GRU", "s-", ORANGE),
        ("LSTM", "^--", BLUE),
    ):
        scores = [
            100 * np.mean([_remembers(cell, n, seed) for seed in range(3)]) for n in distances
        ]
        ax.semilogx(distances, scores, style, color=colour, label=cell)
        print(cell, *(f"{n}: {score:.0f}%" for n, score in zip(distances, scores, strict=True)))
    ax.set(xlabel="words between the label's word and the end", ylabel="accuracy, %")
    ax.set_xticks(distances, list(map(str, distances)))
    ax.legend(frameon=False)


def twins(path: Path) -> None:
    """The chart of `rnn-torch compare --report`."""
    from rnn_torch.pages import charts

    command = [sys.executable, "-m", "rnn_torch", "compare", "--json"]
    found = json.loads(subprocess.check_output(command))
    path.write_bytes(charts.twins(found["losses"], found["gradient_errors"], found["tolerance"]))


if __name__ == "__main__":
    figures = {"boundaries": boundaries, "gradient": gradient, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=[*figures, "twins"])
    parser.add_argument("file", nargs="?", help="default: docs/images/FIGURE.svg")
    arguments = parser.parse_args()
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "axes.spines.top": False}
    plt.rcParams["axes.spines.right"] = False
    path = arguments.file or Path(__file__).parents[1] / f"docs/images/{arguments.figure}.svg"
    if arguments.figure == "twins":
        twins(Path(path))
    else:
        figures[arguments.figure]()
        plt.savefig(path, metadata={"Date": None})
