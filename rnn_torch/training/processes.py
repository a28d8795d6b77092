"""One process on its own. `distributed.Group` is the same for the several that torchrun starts."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, TypeVar

from rnn_torch.errors import InputError
from rnn_torch.options import Options

T = TypeVar("T")


class Processes:
    rank, size = 0, 1

    @property
    def share(self) -> slice:
        """This process's texts of each batch."""
        return slice(self.rank, None, self.size)

    def from_first(self, value: T) -> T:
        """Rank 0's value."""
        return value

    def summed(self, tensors: list[Any]) -> list[Any]:
        """Each tensor's sum over the processes."""
        return tensors


@contextlib.contextmanager
def joined(options: Options) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield Processes()
    elif options.backend == "manual":
        raise InputError("--backend manual runs in one process; start it without torchrun")
    else:
        from rnn_torch.training.distributed import group

        with group(options.device) as processes:
            yield processes
