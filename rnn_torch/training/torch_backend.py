"""Training steps by the nn.Modules and autograd."""

import functools
import warnings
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


@functools.cache
def _fault(name: str) -> str | None:
    """torch counts a GPU even if its build has no code for it, so this tries some."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=name)
            (ones @ ones).tanh().sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return None


def pick_device(options: Options) -> torch.device:
    """One text at a time, as --textbook takes them, is slower on a GPU."""
    name = options.device
    if name == "auto":
        is_usable = not options.textbook and torch.cuda.is_available() and not _fault("cuda")
        name = "cuda" if is_usable else "cpu"
    if not {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}[name].is_available():
        raise InputError(f"--device {name}: torch finds no such device here; use --device cpu")
    if name != "cpu" and (fault := _fault(name)):
        raise InputError(
            f"--device {name}: this torch cannot run on it ({fault}); use --device cpu"
        )
    return torch.device(name)


def device_note(options: Options) -> str | None:
    """It also refuses a device that is not there."""
    kind = pick_device(options).type
    if kind != "cpu":
        return f"Training on {torch.cuda.get_device_name() if kind == 'cuda' else kind}."
    if options.device == "auto" and not options.textbook and torch.cuda.is_available():
        return f"This build of torch cannot run on the GPU ({_fault('cuda')}). Training on the CPU."
    return None


class TorchBackend:
    def __init__(self, network: Network, rules: Rules, options: Options, group: Processes) -> None:
        self.device, self.group = pick_device(options), group
        sparse = self.device.type in ("cpu", "cuda") and not rules.l2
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
