"""The default trainer: the nn.Module, autograd and an optimiser."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Protocol, cast

import torch
from torch import Tensor

from manual.words import Array, Weights
from rnn_torch.modules.losses import several_labels
from rnn_torch.modules.model import WordModel
from rnn_torch.modules.words import Words
from rnn_torch.ops import host
from rnn_torch.text.chunks import MAX_THREADS
from rnn_torch.text.encoded import Encoded
from rnn_torch.training.batches import Batch, Place
from rnn_torch.training.devices import Device, pick_device
from rnn_torch.training.optimizers import OPTIMIZERS
from rnn_torch.training.problem import Tokenised
from rnn_torch.training.processes import Processes
from rnn_torch.training.trainer import EpochResult, Job, Trainer

EXAM_TEXTS, EXAM_ROOM = 512, 1 << 17  # texts and positions that a device validates at a time


class Trainable(Protocol):
    """What training asks of a model's nn.Module."""

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]: ...

    def __call__(self, tokens: Words, lengths: Tensor) -> Tensor: ...

    def loss(self, tokens: Words, lengths: Tensor, labels: Tensor) -> Tensor: ...


class TorchTrainer(Trainer):
    def __init__(self, data: Tokenised, job: Job, processes: Processes) -> None:
        options = data.problem.options
        self.device = pick_device(options)
        place = Place() if self.device == "cpu" else Device(self.device)
        super().__init__(data, job, processes, place)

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

    def is_finite(self) -> bool:
        if self.device == "cpu":
            return super().is_finite()
        return all(weight.isfinite().all() for weight in self.learned.values())

    def answers(self, exam: Encoded) -> Array:
        if self.device == "cpu":
            return super().answers(exam)

        def logits(*arrays: Array) -> Array:
            words = Words(*map(self.batcher.place.put, arrays))
            return self.net(words, words.lengths).numpy(force=True)

        texts = self.job.network.features.scaled(exam).packed()
        with torch.no_grad():
            return self.job.network.by_batches(logits, texts, EXAM_TEXTS, EXAM_ROOM)

    def weights(self) -> Weights:
        """What is frozen need not come back from a device."""
        learned = {name: value.numpy(force=True) for name, value in self.learned.items()}
        return self.job.network.weights | learned

    def optimizer_state(self) -> Weights:
        return {name: value.numpy(force=True) for name, value in self.optimizer.state.items()}
