"""Trains two twins from the same weights on the same batches, and measures how far apart they are.

One is the nn.Module by plain autograd and torch.optim.SGD. The other is NumPy alone.
"""

import copy
import time
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
import torch

from manual.sgd import sgd_step
from manual.words import Array, Gradients, Weights
from rnn_torch.errors import DivergedError
from rnn_torch.models.network import as_module
from rnn_torch.modules.elman import ElmanClassifier
from rnn_torch.pages.comparison import Comparison
from rnn_torch.teaching.lesson import Batch, Lesson
from rnn_torch.teaching.measure import errors, relative_error

LossAndGrads = Callable[[Weights, Array, Array, Array], tuple[float, Gradients]]
Step = dict[str, Array]  # "loss", and "dW" and "new W" for each weight W

ROUNDING = 2.0**-52  # of float64, relative
MARGIN = 1e4  # a twin may be so many times as far from torch as torch is from itself, nudged
PARTED = 1e-6  # two free runs that end further apart than this call for an explanation
DIVERGED = 1e6  # a loss


class TorchSide:
    def __init__(self, lesson: Lesson, weights: Weights) -> None:
        net = as_module(lesson.architecture, copy.deepcopy(weights), impl="autograd")
        self.net = cast(ElmanClassifier, net.to(lesson.device))  # or another with its methods
        named = self.net.named_parameters()
        groups = [{"params": [value], "lr": lesson.rates[name]} for name, value in named]
        self.optimizer = torch.optim.SGD(groups)
        self.device = lesson.device

    def step(self, batch: Batch) -> tuple[float, Gradients]:
        tokens, lengths, labels = (torch.tensor(array, device=self.device) for array in batch)
        loss = self.net.loss(tokens, lengths, labels)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item(), {name: value.grad for name, value in self.net.named_parameters()}

    @property
    def weights(self) -> Weights:
        return {name: value.numpy(force=True) for name, value in self.net.named_parameters()}

    @torch.no_grad()
    def predictions(self, batch: Batch) -> Array:
        logits = self.net(torch.tensor(batch.tokens, device=self.device), batch.lengths.tolist())
        return logits.argmax(dim=1).numpy(force=True)


class ManualSide:
    def __init__(self, lesson: Lesson, weights: Weights, loss_and_grads: LossAndGrads) -> None:
        self.lesson, self.loss_and_grads = lesson, loss_and_grads
        self.weights = copy.deepcopy(weights)

    def step(self, batch: Batch) -> tuple[float, Gradients]:
        loss, grads = self.loss_and_grads(self.weights, *batch)
        sgd_step(self.weights, grads, self.lesson.rates)
        return loss, grads

    def predictions(self, batch: Batch) -> Array:
        logits, _ = self.lesson.architecture.twin.forward(self.weights, batch.tokens, batch.lengths)
        return logits.argmax(axis=1)


Side = TorchSide | ManualSide


class FreeRun(NamedTuple):
    losses: list[float]
    seconds: float
    weights: Weights
    predictions: Array


def run_free(side: Side, lesson: Lesson) -> FreeRun:
    """The side follows its own gradients all the way."""
    began = time.perf_counter()
    losses = [side.step(batch)[0] for batch in lesson.batches]
    seconds = time.perf_counter() - began
    return FreeRun(losses, seconds, side.weights, side.predictions(lesson.exam))


def run_in_step(
    lesson: Lesson, loss_and_grads: LossAndGrads, tolerance: float
) -> tuple[list[dict[str, float]], int | None]:
    """Each step's errors, and the first step at which rounding cannot explain them.

    The twin is given torch's weights before each step, so no error is carried over.
    """
    reference, by_step, first_wrong = TorchSide(lesson, lesson.weights), [], None
    for number, batch in enumerate(lesson.batches, start=1):
        before = copy.deepcopy(reference.weights)
        expected = _results(reference, batch)
        found = _results(ManualSide(lesson, before, loss_and_grads), batch)
        by_step.append(errors(found, expected))
        if first_wrong is None and max(by_step[-1].values()) > tolerance:
            # A chaotic recurrence amplifies rounding within one text, and where tanh is saturated a
            # gradient is little but rounding. Then torch is about as far from itself.
            again = _results(TorchSide(lesson, _nudged(before)), batch)
            if not _gap(found, expected) <= MARGIN * _gap(again, expected):
                first_wrong = number
    return by_step, first_wrong


def _results(side: Side, batch: Batch) -> Step:
    loss, grads = side.step(batch)
    results = {"loss": np.array(loss)}
    for name, weight in side.weights.items():
        results[f"d{name}"] = torch.as_tensor(grads[name]).numpy(force=True)
        results[f"new {name}"] = weight
    return results


def _gap(a: Step, b: Step) -> float:
    """The largest difference between two of their numbers."""
    return float(np.max([np.abs(a[name] - b[name]).max() for name in b]))


def _nudged(weights: Weights) -> Weights:
    """Each number changed in its last bit or so."""
    rng = np.random.default_rng(0)
    return {
        name: w * (1 + rng.choice([-ROUNDING, ROUNDING], w.shape)) for name, w in weights.items()
    }


def _distance(a: FreeRun, b: FreeRun) -> float:
    return max(errors(a.weights, b.weights).values())


@np.errstate(all="ignore")  # a twin that overflows is reported by its errors
def compare(lesson: Lesson, loss_and_grads: LossAndGrads, tolerance: float) -> Comparison:
    """The verdict rests on the steps from the same weights.

    If every such step agrees, then whatever parts the two free runs can only be rounding.
    """
    by_torch = run_free(TorchSide(lesson, lesson.weights), lesson)
    if not all(loss < DIVERGED for loss in by_torch.losses):
        raise DivergedError("training diverged. Try a smaller --lr.")
    by_hand = run_free(ManualSide(lesson, lesson.weights, loss_and_grads), lesson)
    by_step, first_wrong = run_in_step(lesson, loss_and_grads, tolerance)

    from_itself = None
    if first_wrong is None and _distance(by_hand, by_torch) > PARTED:
        again = run_free(TorchSide(lesson, _nudged(lesson.weights)), lesson)
        from_itself = _distance(again, by_torch)

    names = list(lesson.weights)
    gradient_errors = {name: [step[f"d{name}"] for step in by_step] for name in names}
    return {
        "model": lesson.architecture.name,
        "device": lesson.device,
        "agree": first_wrong is None,
        "first_wrong_step": first_wrong,
        "tolerance": tolerance,
        "loss_error": max(step["loss"] for step in by_step),
        "gradient_error": max(map(max, gradient_errors.values())),
        "gradient_errors": gradient_errors,
        "update_error": max(step[f"new {name}"] for step in by_step for name in names),
        "losses": {"torch": by_torch.losses, "manual": by_hand.losses},
        "seconds": {"torch": by_torch.seconds, "manual": by_hand.seconds},
        "curve_error": relative_error(by_hand.losses, by_torch.losses),
        "weight_error": _distance(by_hand, by_torch),
        "predictions": len(by_torch.predictions),
        "same_predictions": int((by_hand.predictions == by_torch.predictions).sum()),
        "torch_from_itself": from_itself,
    }
