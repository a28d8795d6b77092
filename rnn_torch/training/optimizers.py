"""The torch backend's update rules."""

from typing import Any

import torch
from torch import Tensor

from manual.words import Weights
from rnn_torch.fused import host
from rnn_torch.kernels import rows
from rnn_torch.training.initial import Start, table_name


class SGD:
    """The twin of manual/sgd.py. torch.optim has no rate for each weight, and is slow to import."""

    def __init__(self, weights: dict[str, Tensor], rates: Weights, clip: dict[str, float]) -> None:
        self.weights, self.clip = weights, clip
        self.rates = {
            name: torch.from_numpy(r).to(weights[name].device) for name, r in rates.items()
        }

    def step(self, grads: dict[str, Tensor], lr: float) -> None:
        """θ -= lr * dθ (13)"""
        lr = min(lr, 3e38)  # torch refuses a factor that float32 cannot hold
        for name, grad in grads.items():
            weight, rate = self.weights[name], self.rates[name]
            if name in self.clip:
                grad = grad / (torch.linalg.vector_norm(grad) / self.clip[name]).clamp_(min=1)
            if not grad.is_sparse:
                weight.addcmul_(grad, rate, value=-lr)
                continue
            touched, values = grad._indices()[0], grad._values()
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

    def __init__(self, kind: str, learned: dict[str, Tensor], start: Start, sparse: bool) -> None:
        self.learned, self.sizes = learned, start.sizes
        table = table_name(start.weights) if sparse else None
        # What has no rate under SGD stays as it is here too.
        self.free = {k: torch.tensor(r > 0).to(learned[k].device) for k, r in start.rates.items()}
        self.rules: dict[str, Any] = {}
        for name, parameter in learned.items():
            adam = torch.optim.SparseAdam if name == table else torch.optim.Adam
            self.rules[name] = (adam if kind == "adam" else torch.optim.Adagrad)([parameter])

    def step(self, grads: dict[str, Tensor], lr: float) -> None:
        with torch.sparse.check_sparse_tensor_invariants(False):
            for name, rule in self.rules.items():
                grad = self.learned[name].grad = grads[name]
                (grad._values() if grad.is_sparse else grad).mul_(self.free[name])
                rule.param_groups[0]["lr"] = min(lr * self.sizes[name], 1e30)
                rule.step()

    def state(self) -> Weights:
        return {
            f"{name}.{key}": torch.as_tensor(value).numpy(force=True)
            for name, rule in self.rules.items()
            for key, value in rule.state[self.learned[name]].items()
        }

    def restore(self, state: Weights) -> None:
        for name, rule in self.rules.items():
            mine = {key.split(".")[1]: v for key, v in state.items() if key.startswith(f"{name}.")}
            values = {
                k: v.item() if v.dtype.kind == "i" else torch.tensor(v) for k, v in mine.items()
            }
            rule.load_state_dict(rule.state_dict() | {"state": {0: values}})
