"""Training steps by the nn.Modules and autograd."""

from typing import Any

import torch
from torch import Tensor

from manual.words import Array, Weights
from rnn_torch.errors import InputError
from rnn_torch.models.network import Network
from rnn_torch.modules.words import Words
from rnn_torch.options import Options
from rnn_torch.training.array_backend import Rules
from rnn_torch.training.batches import Batch
from rnn_torch.training.optimizers import SGD, Adaptive
from rnn_torch.training.processes import Processes


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}[name].is_available():
        raise InputError(f"--device {name}: torch finds no such device here; use --device cpu")
    return torch.device(name)


def gpu_name(name: str) -> str | None:
    """None for the CPU. It also refuses a device that is not there."""
    kind = pick_device(name).type
    if kind == "cuda":
        return torch.cuda.get_device_name()
    return None if kind == "cpu" else kind


class TorchBackend:
    def __init__(self, network: Network, rules: Rules, options: Options, group: Processes) -> None:
        self.device, self.group = pick_device(options.device), group
        sparse = self.device.type != "mps" and not rules.l2
        impl = "autograd" if options.textbook else options.impl
        self.net = network.module(impl=impl, sparse=sparse).to(self.device)

        named = dict(self.net.named_parameters())
        self.arrays = {name: value.detach() for name, value in named.items()}
        self.learned: dict[str, Tensor] = {name: named[name] for name in rules.rates}
        for name, value in named.items():
            value.requires_grad_(name in self.learned)
        self.optimizer: SGD | Adaptive
        if rules.optimizer != "sgd":
            self.optimizer = Adaptive(self.learned, rules, sparse)
        else:
            self.optimizer = SGD(self.arrays, rules.rates, rules.clip)

    def place(self, array: Array) -> Any:
        return array if self.device.type == "cpu" else torch.from_numpy(array).to(self.device)

    def step(self, batch: Batch, lr: float) -> Tensor:
        """The loss stays on the device: reading it would make the host wait at every step."""
        tokens, lengths, labels, scale = map(torch.as_tensor, batch[:4])
        with torch.enable_grad():
            loss = self.net.loss(Words(tokens, lengths, scale), lengths, labels)
            if self.group.size > 1:
                loss = loss * batch.share
        grads = torch.autograd.grad(loss, list(self.learned.values()))
        loss, *totals = self.group.summed([loss.detach(), *grads])
        self.optimizer.step(dict(zip(self.learned, totals, strict=True)), lr)
        return loss

    def divide(self, name: str, divisor: Array) -> None:
        self.arrays[name] /= torch.from_numpy(divisor).to(self.device)

    def numbers(self, losses: list[Any]) -> list[float]:
        return torch.stack(losses).tolist()

    def weights(self) -> Weights:
        return {name: value.numpy(force=True) for name, value in self.arrays.items()}

    def optimizer_state(self) -> Weights:
        return self.optimizer.state()

    def restore_optimizer(self, state: Weights) -> None:
        self.optimizer.restore(state)
