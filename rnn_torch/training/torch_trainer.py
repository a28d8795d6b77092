"""The default trainer: the nn.Module, autograd and an optimiser."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from manual.words import Array, Weights
from rnn_torch.errors import InputError
from rnn_torch.modules.words import Words
from rnn_torch.ops import host
from rnn_torch.options import Options
from rnn_torch.text.encoded import Encoded
from rnn_torch.training.batches import Batch, Values
from rnn_torch.training.optimizers import OPTIMIZERS
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes
from rnn_torch.training.trainer import EpochResult, Trainer


class TorchTrainer(Trainer[Tensor]):
    def __init__(
        self, data: Tokenised, rows: Array, exam: Encoded | None, saved: Weights, group: Processes
    ) -> None:
        options = data.problem.options
        self.device, self.group = pick_device(options), group
        self.threads: int | None = None  # for its kernels, if not all of torch's
        super().__init__(data, rows, exam, saved)
        self.batcher.share = group.share

        sparse = self.device in ("cpu", "cuda") and not self.rules.l2
        impl = "autograd" if options.textbook else options.impl
        self.net: Any = self.first_network.module(impl=impl, sparse=sparse).to(self.device)
        named = dict(self.net.named_parameters())
        for name, parameter in named.items():
            parameter.requires_grad_(name in self.rules.rates)
        self.learned = {name: named[name] for name in self.rules.rates}
        self.optimizer = OPTIMIZERS[self.rules.optimizer](named, self.rules, saved)

    def step(self, batch: Batch, lr: float) -> Tensor:
        """The loss stays on the device: reading it would make the host wait at every step."""
        tokens, lengths, labels, scale = map(torch.as_tensor, batch[:4])
        loss = self.net.loss(Words(tokens, lengths, scale), lengths, labels)
        if self.group.size > 1:
            loss = loss * batch.share
        grads = torch.autograd.grad(loss, list(self.learned.values()))
        loss, *totals = self.group.summed([loss.detach(), *grads])
        self.optimizer.step(dict(zip(self.learned, totals, strict=True)), lr)
        return loss

    def epoch(self, epoch: int, advance: Callable[[float], None]) -> EpochResult:
        with torch.enable_grad(), host.on_threads(self.threads):
            return super().epoch(epoch, advance)

    def place(self, array: Array) -> Values:
        return array if self.device == "cpu" else torch.from_numpy(array).to(self.device)

    def numbers(self, losses: list[Tensor]) -> list[float]:
        return torch.stack(losses).tolist()

    def weights(self) -> Weights:
        return {name: value.numpy(force=True) for name, value in self.net.named_parameters()}

    def optimizer_state(self) -> Weights:
        return {name: value.numpy(force=True) for name, value in self.optimizer.state.items()}


def pick_device(options: Options) -> str:
    """One text at a time, as --textbook takes them, is slower on a GPU."""
    name = options.device
    if name == "auto":
        is_usable = not options.textbook and torch.cuda.is_available() and not fault_of("cuda")
        name = "cuda" if is_usable else "cpu"
    if not {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}[name].is_available():
        raise InputError(f"--device {name}: torch finds no such device here; use --device cpu")
    if name != "cpu" and (fault := fault_of(name)):
        raise InputError(
            f"--device {name}: this torch cannot run on it ({fault}); use --device cpu"
        )
    return name


@functools.cache
def fault_of(device: str) -> str | None:
    """torch counts a GPU even if its build has no code for it, so this tries some."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).tanh().sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return None
