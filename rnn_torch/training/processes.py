"""One process on its own. runs/distributed.py is the same for the several that torchrun starts."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


class Processes:
    rank, size = 0, 1

    @property
    def texts(self) -> slice:
        """Those of each batch that this process takes."""
        return slice(self.rank, None, self.size)

    def from_first[T](self, value: T) -> T:
        """Rank 0's value."""
        return value

    def summed(self, tensors: list["Tensor"]) -> list["Tensor"]:
        """Each tensor's sum over the processes."""
        return tensors


ONE_PROCESS = Processes()
