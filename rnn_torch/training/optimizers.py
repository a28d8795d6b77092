"""The torch backend's update rules."""

from typing import Any

import torch
from torch import Tensor

from manual.words import Weights
from rnn_torch.kernels.cpu import rows
from rnn_torch.ops import host, internals
from rnn_torch.ops.internals import rows_and_values
from rnn_torch.training.array_backend import Rules

MAX_RATE = 1e30  # torch refuses a factor that float32 cannot hold


def _clipped(grads: dict[str, Tensor], limits: dict[str, float]) -> dict[str, Tensor]:
    """All at once, since a GPU takes longer to launch such small operations than to do them."""
    names = [name for name in grads if name in limits]
    if not names:
        return grads
    clipped = internals.clipped_each(
        [grads[name] for name in names], [limits[name] for name in names]
    )
    return grads | dict(zip(names, clipped, strict=True))


class SGD:
    """The twin of manual/sgd.py. torch.optim has no rate for each weight, and is slow to import."""

    def __init__(self, weights: dict[str, Tensor], rates: Weights, clip: dict[str, float]) -> None:
        self.weights, self.clip = weights, clip
        self.rates = {}
        for name, rate in rates.items():  # a small weight's has its shape, for one fused update
            placed = torch.from_numpy(rate).to(weights[name].device)
            self.rates[name] = (
                placed.expand_as(weights[name]).contiguous() if name in clip else placed
            )

    def step(self, grads: dict[str, Tensor], lr: float) -> None:
        """θ -= lr * dθ (13)"""
        lr = min(lr, torch.finfo(torch.float32).max)
        grads = _clipped(grads, self.clip)
        if dense := [name for name, grad in grads.items() if not grad.is_sparse]:
            a, b, c = ([each[name] for name in dense] for each in (self.weights, grads, self.rates))
            internals.add_products(a, b, c, -lr)
        for name in grads.keys() - dense:
            weight, grad, rate = self.weights[name], grads[name], self.rates[name]
            touched, values = rows_and_values(grad)
            if grad.is_cpu and grad.is_coalesced():
                arrays = weight.numpy(), touched.numpy(), values.numpy(), (lr * rate).numpy()
                rows.update(*arrays, host.team())
            else:
                weight.index_add_(0, touched, values * rate, alpha=-lr)

    def state(self) -> Weights:
        return {}

    def restore(self, state: Weights) -> None:
        """SGD has no state."""


class Adaptive:
    """torch's Adagrad or Adam, with one optimiser a parameter. The word table's Adam is sparse."""

    def __init__(self, learned: dict[str, Tensor], rules: Rules, sparse: bool) -> None:
        self.learned, self.rules = learned, rules
        self.free: dict[str, Tensor] = {}  # what has no rate under SGD stays as it is here too
        self.optimizers: dict[str, Any] = {}
        for name, parameter in learned.items():
            self.free[name] = torch.tensor(rules.rates[name] > 0).to(parameter.device)
            adam = torch.optim.SparseAdam if sparse and name == rules.table else torch.optim.Adam
            kind = adam if rules.optimizer == "adam" else torch.optim.Adagrad
            self.optimizers[name] = kind([parameter])

    def step(self, grads: dict[str, Tensor], lr: float) -> None:
        grads = _clipped(grads, self.rules.clip)
        with torch.sparse.check_sparse_tensor_invariants(False):
            for name, optimizer in self.optimizers.items():
                parameter, grad = self.learned[name], grads[name]
                if self.rules.l2 and parameter.ndim > 1:  # biases are left out
                    grad = grad + self.rules.l2 * parameter.detach()
                values = rows_and_values(grad)[1] if grad.is_sparse else grad
                values.mul_(self.free[name])
                parameter.grad = grad
                optimizer.param_groups[0]["lr"] = min(
                    lr * self.rules.adaptive_rates[name], MAX_RATE
                )
                optimizer.step()

    def state(self) -> Weights:
        return {
            f"{name}.{key}": torch.as_tensor(value).numpy(force=True)
            for name, optimizer in self.optimizers.items()
            for key, value in optimizer.state[self.learned[name]].items()
        }

    def restore(self, state: Weights) -> None:
        for name, optimizer in self.optimizers.items():
            values = {}
            for key, value in state.items():
                owner, _, field = key.rpartition(".")
                if owner == name:  # SparseAdam counts its steps in a plain integer
                    values[field] = value.item() if value.dtype.kind == "i" else torch.tensor(value)
            optimizer.load_state_dict(optimizer.state_dict() | {"state": {0: values}})
