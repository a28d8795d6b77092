"""Training steps as CUDA graphs.

A step is some fifty small operations, and a GPU does them faster than Python can ask for them. So
a step's operations, autograd's included, are recorded once for each size of batch and replayed.
Batches are padded to a few lengths, so that there are few sizes.
"""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor

from rnn_torch.training.batches import Batch

SHORTEST = 16  # words that a batch is padded to
TENSORS = "tokens", "lengths", "labels", "scale", "weight"  # of a Batch


def padded_length(T: int) -> int:
    """The next of 16, 24, 32, 48, 64, 96, …"""
    power = max(1 << (T - 1).bit_length(), SHORTEST)
    between = power * 3 // 4
    return between if between >= max(T, SHORTEST) else power


@dataclasses.dataclass
class _Recording:
    """A graph reads and writes the same memory every time."""

    batch: Batch
    lr: Tensor
    loss: Tensor | None = None
    graph: torch.cuda.CUDAGraph | None = None


class Graphs:
    def __init__(self, labels_by_word: bool) -> None:
        self.by_word = {"tokens", "scale", "labels"} if labels_by_word else {"tokens", "scale"}
        self.recordings: dict[tuple[int, int], _Recording] = {}
        self.memory = torch.cuda.graph_pool_handle()  # they share it, since one runs at a time

    def run(self, step: Callable[[Batch, Tensor], Tensor], batch: Batch, lr: float) -> Tensor:
        """The step's loss. It must ignore what is past a length, and never read from the GPU."""
        B, T, _ = batch.tokens.shape
        size = B, padded_length(T)
        is_new = size not in self.recordings
        if is_new:
            rate = torch.zeros((), device=batch.tokens.device)
            self.recordings[size] = _Recording(self._room_for(batch, size), rate)
        recording = self.recordings[size]
        for name in TENSORS:
            room = getattr(recording.batch, name)
            (room[:, :T] if name in self.by_word else room).copy_(getattr(batch, name))
        recording.lr.fill_(lr)

        if is_new:  # a first call may compile a kernel, and this size may never come again
            return step(recording.batch, recording.lr)
        if recording.graph is None or recording.loss is None:
            recording.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(recording.graph, self.memory, capture_error_mode="thread_local"):
                recording.loss = step(recording.batch, recording.lr)
        recording.graph.replay()
        return recording.loss.clone()

    def _room_for(self, batch: Batch, size: tuple[int, int]) -> Batch:
        rooms = {}
        for name in TENSORS:
            tensor = getattr(batch, name)
            shape = (*size, *tensor.shape[2:]) if name in self.by_word else tensor.shape
            rooms[name] = tensor.new_zeros(shape)
        return batch._replace(**rooms)
