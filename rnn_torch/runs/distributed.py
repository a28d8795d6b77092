"""Data-parallel training under torchrun: each process takes a share of every batch."""

import contextlib
import os
from collections.abc import Iterator

import torch
import torch.distributed as dist
from torch import Tensor

from rnn_torch.errors import InputError
from rnn_torch.ops.internals import rows_and_values
from rnn_torch.options import Options
from rnn_torch.training.devices import pick_device
from rnn_torch.training.processes import Processes


class Group(Processes):
    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def from_first[T](self, value: T) -> T:
        box = [value]
        dist.broadcast_object_list(box, src=0)
        return box[0]

    def summed(self, tensors: list[Tensor]) -> list[Tensor]:
        """Two exchanges a step: the dense tensors in one buffer, then the table's touched rows."""
        dense = [tensor for tensor in tensors if not tensor.is_sparse]
        table = next((tensor.coalesce() for tensor in tensors if tensor.is_sparse), None)
        counts = dense[0].new_zeros(self.size)  # how many rows each process will send
        counts[self.rank] = 0 if table is None else len(table.values())
        buffer = torch.cat([*(tensor.reshape(-1) for tensor in dense), counts])
        dist.all_reduce(buffer)
        *sums, counts = buffer.split([*(tensor.numel() for tensor in dense), self.size])
        totals = iter(total.view(tensor.shape) for total, tensor in zip(sums, dense, strict=True))
        if table is not None:
            table = self._gathered(table, counts.long().tolist())
        return [table if table is not None and x.is_sparse else next(totals) for x in tensors]

    def _gathered(self, table: Tensor, counts: list[int]) -> Tensor:
        """Everyone's rows, in the order of the ranks, so that all add them up alike."""
        mine = table.values().new_zeros(max(counts) + 1, 1 + table.shape[1])
        touched, values = rows_and_values(table)
        mine[: len(touched), 0] = touched.int().view(torch.float32)  # the id's bits
        mine[: len(touched), 1:] = values
        parts = [torch.empty_like(mine) for _ in counts]
        dist.all_gather(parts, mine)
        rows = torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])
        ids = rows[:, 0].view(torch.int32).long()
        return torch.sparse_coo_tensor(ids[None], rows[:, 1:], table.shape, check_invariants=False)


@contextlib.contextmanager
def group(options: Options) -> Iterator[Group]:
    """Joins the processes, over NCCL with a GPU each or else over gloo."""
    cuda, ours = pick_device(options) == "cuda", not dist.is_initialized()
    if cuda:
        local = int(os.environ.get("LOCAL_RANK", 0))
        if local >= torch.cuda.device_count():
            raise InputError("there are more processes than GPUs; start fewer, or use --device cpu")
        torch.cuda.set_device(local)
    if ours:
        dist.init_process_group("nccl" if cuda else "gloo")
    try:
        yield Group()
    finally:
        if ours:
            dist.destroy_process_group()
