"""The default trainer: the nn.Module, autograd and an optimiser."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Protocol, cast

import torch
from torch import Tensor

from manual.words import Array, Weights
from rnn_torch.errors import InputError
from rnn_torch.modules.losses import several_labels
from rnn_torch.modules.model import WordModel
from rnn_torch.modules.words import Words
from rnn_torch.ops import host
from rnn_torch.options import Options
from rnn_torch.text.chunks import MAX_THREADS
from rnn_torch.training.batches import Batch, Values
from rnn_torch.training.optimizers import OPTIMIZERS
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes
from rnn_torch.training.trainer import EpochResult, Job, Trainer


class Trainable(Protocol):
    """What training asks of a model's nn.Module."""

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]: ...

    def __call__(self, tokens: Words, lengths: Tensor) -> Tensor: ...

    def loss(self, tokens: Words, lengths: Tensor, labels: Tensor) -> Tensor: ...


class TorchTrainer(Trainer):
    def __init__(self, data: Tokenised, job: Job, processes: Processes) -> None:
        options = data.problem.options
        self.device = pick_device(options)
        super().__init__(data, job, processes)

        sparse = self.device in ("cpu", "cuda") and not self.rules.l2
        impl = "autograd" if options.textbook else options.impl
        self.net = cast(Trainable, job.network.module(impl=impl, sparse=sparse).to(self.device))
        named = dict(self.net.named_parameters())
        for name, parameter in named.items():
            parameter.requires_grad_(name in self.rules.rates)
        self.learned = {name: named[name] for name in self.rules.rates}
        self.optimizer = OPTIMIZERS[self.rules.optimizer](named, self.rules, job.saved)

        # Plain operations use every core by themselves, and several processes must step in turn.
        self.has_kernel = isinstance(self.net, WordModel) and self.net.kernel() is not None
        if self.has_kernel and processes.size == 1:
            self.at_once = min(torch.get_num_threads(), job.trainers, MAX_THREADS)
        self.threads = torch.get_num_threads() // self.at_once  # for its kernels

    def step(self, batch: Batch, lr: float) -> Tensor:
        """The loss stays on the device: reading it would make the host wait at every step."""
        tokens, lengths, labels, scale = map(torch.as_tensor, batch[:4])
        words = Words(tokens, lengths, scale)
        if self.batcher.task.several:
            loss = several_labels(self.net(words, lengths), labels, torch.as_tensor(batch.weight))
        else:
            loss = self.net.loss(words, lengths, labels)
        if self.processes.size > 1:
            loss = loss * batch.share
        grads = torch.autograd.grad(loss, list(self.learned.values()))
        loss, *totals = self.processes.summed([loss.detach(), *grads])
        self.optimizer.step(dict(zip(self.learned, totals, strict=True)), lr)
        return loss

    def epoch(self, epoch: int, advance: Callable[[float], None]) -> EpochResult:
        threads = host.on_threads(self.threads) if self.has_kernel else contextlib.nullcontext()
        with torch.enable_grad(), threads:
            return super().epoch(epoch, advance)

    def place(self, array: Array) -> Values:
        return array if self.device == "cpu" else torch.from_numpy(array).to(self.device)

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
