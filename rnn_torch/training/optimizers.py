"""The torch trainer's update rules. The twins are manual/sgd.py and manual/adam.py.

torch.optim has no rate for each column of a weight, which the recipes need. On the CPU a sparse
update and Adam's run as kernels. The tests hold each rule equal to torch's.
"""

import abc
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from manual.adam import BETA_1, BETA_2, corrections
from manual.words import Weights
from rnn_torch.kernels.cpu import adam, rows
from rnn_torch.ops import host, internals
from rnn_torch.training.start import Rules

MAX_RATE = torch.finfo(torch.float32).max  # torch refuses a factor that float32 cannot hold
ADAGRAD_EPSILON = 1e-10
Tensors = dict[str, Tensor]


class Optimizer(abc.ABC):
    moments: tuple[str, ...] = ()  # what it keeps for each number

    def __init__(self, parameters: Mapping[str, Tensor], rules: Rules, saved: Weights) -> None:
        self.weights = {name: value.detach() for name, value in parameters.items()}
        self.rules, self.device = rules, next(iter(parameters.values())).device
        self.rates = {
            name: torch.tensor(rate).to(self.device) for name, rate in rules.rates.items()
        }
        self.decays = {
            name: decay if isinstance(decay, float | int) else torch.tensor(decay).to(self.device)
            for name, decay in rules.decays.items()
        }
        self.state = {"t": torch.tensor(saved.get("t", [0]))}  # the steps taken
        for name in rules.rates:
            for key in (f"{name}.{moment}" for moment in self.moments):
                zeros = torch.zeros_like(self.weights[name])
                self.state[key] = zeros.copy_(torch.tensor(saved[key])) if key in saved else zeros

    def step(self, grads: Tensors, lr: float) -> None:
        rules = self.rules
        if rules.clip:
            dense = _clipped([grads[name] for name in rules.clip], list(rules.clip.values()))
            grads = grads | dict(zip(rules.clip, dense, strict=True))
        for name, strength in rules.l2.items():
            grads[name] = grads[name] + strength * self.weights[name]
        self.move(grads, min(lr, MAX_RATE))
        for name, decay in self.decays.items():
            self.weights[name] /= 1 + lr * decay

    @abc.abstractmethod
    def move(self, grads: Tensors, lr: float) -> None: ...


def _clipped(grads: list[Tensor], limits: list[float]) -> Sequence[Tensor]:
    """Each scaled down to its limit, if its norm is over that. (46)"""
    if not grads[0].is_cpu:  # reading a norm would make the host wait
        return internals.clipped_each(grads, limits)
    norms = [torch.linalg.vector_norm(grad).item() for grad in grads]
    triples = zip(grads, norms, limits, strict=True)
    return [grad * (limit / norm) if norm > limit else grad for grad, norm, limit in triples]


class SGD(Optimizer):
    def __init__(self, parameters: Mapping[str, Tensor], rules: Rules, saved: Weights) -> None:
        super().__init__(parameters, rules, saved)
        for name in rules.clip:  # a small weight's rate gets its shape, for one fused update
            self.rates[name] = self.rates[name].expand_as(self.weights[name]).contiguous()

    def move(self, grads: Tensors, lr: float) -> None:
        """θ -= lr * dθ (13)"""
        if dense := [name for name, grad in grads.items() if not grad.is_sparse]:
            a, b, c = ([each[name] for name in dense] for each in (self.weights, grads, self.rates))
            internals.add_products(a, b, c, -lr)
        for name in grads.keys() - dense:
            weight, grad = self.weights[name], grads[name]
            touched, values = internals.rows_and_values(grad)
            if grad.is_cpu and grad.is_coalesced():
                rate = lr * self.rules.rates[name]
                rows.update(weight.numpy(), touched.numpy(), values.numpy(), rate, host.team())
            else:
                weight.index_add_(0, touched, values * self.rates[name], alpha=-lr)


def _touched(grad: Tensor) -> tuple[Tensor | slice, Tensor]:
    """The rows that have a gradient, each once, and theirs."""
    return internals.rows_and_values(grad.coalesce()) if grad.is_sparse else (slice(None), grad)


class Adam(Optimizer):
    """Of a sparse gradient only those rows move, as in torch's SparseAdam."""

    moments = "m", "v"

    def move(self, grads: Tensors, lr: float) -> None:
        t = int(self.state["t"].add_(1))
        for name, grad in grads.items():
            weight, m, v = self.weights[name], self.state[f"{name}.m"], self.state[f"{name}.v"]
            touched, g = _touched(grad)
            factor, epsilon = corrections(t, sparse=grad.is_sparse)
            if weight.is_cpu:  # the lines below, in one kernel
                moments = adam.Moments(m.numpy(), v.numpy(), BETA_1, BETA_2, epsilon)
                ids = touched.numpy() if isinstance(touched, Tensor) else None
                adam.step(
                    weight.numpy(), ids, g.numpy(), moments, factor * lr * self.rules.rates[name]
                )
                continue
            m[touched] += (1 - BETA_1) * (g - m[touched])  # (28)
            v[touched] += (1 - BETA_2) * (g * g - v[touched])  # (28)
            rate = factor * lr * self.rates[name]
            weight[touched] -= rate * m[touched] / (v[touched].sqrt() + epsilon)  # (29)


class Adagrad(Optimizer):
    moments = ("sum",)

    def move(self, grads: Tensors, lr: float) -> None:
        for name, grad in grads.items():
            touched, g = _touched(grad)
            squares = self.state[f"{name}.sum"]
            squares[touched] += g * g
            step = g / (squares[touched].sqrt() + ADAGRAD_EPSILON)
            self.weights[name][touched] -= lr * self.rates[name] * step


OPTIMIZERS: dict[str, type[Optimizer]] = {"sgd": SGD, "adam": Adam, "adagrad": Adagrad}
