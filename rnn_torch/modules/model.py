"""What every classifier and tagger has beside its equations: the way to its kernel."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from rnn_torch.kernels.interface import ModelKernel
from rnn_torch.modules.words import Words, checked_impl
from rnn_torch.ops import dispatch
from rnn_torch.ops.models import Call, Fused


class WordModel(nn.Module):
    """`impl` is "auto" (the fastest form that is right), "autograd" or "fused".

    With "autograd", just the lines of `forward` run. With `sparse`, the word table's gradient holds
    only the touched rows, as in `nn.Embedding`.
    """

    output_matrix: ClassVar[str]  # the name of its last layer's
    switches: ClassVar[tuple[str, ...]] = ()  # the attributes that its kernel must know

    def __init__(self, impl: str, sparse: bool) -> None:
        super().__init__()
        self.impl = checked_impl(impl)
        self.sparse = sparse

    def reset_parameters(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        """On the meta device torch would take a second to draw no numbers."""
        if not getattr(self, self.output_matrix).is_meta:
            self.reset_parameters()

    def kernel_name(self) -> str:
        """Its key in kernels/table.py."""
        raise NotImplementedError

    def weight_names(self) -> Sequence[str]:
        raise NotImplementedError

    def arguments(self) -> dict[str, object]:
        """Those that build another module like this one."""
        raise NotImplementedError

    def kernel(self, scale: Tensor | None = None) -> ModelKernel[object] | None:
        """The one that would run now, on a batch with these scales."""
        last = getattr(self, self.output_matrix)
        return dispatch.model_kernel(self.kernel_name(), self.impl, last, scale)

    def by_kernel(self, kernel: ModelKernel[object], words: Words) -> Tensor:
        """What the lines of `forward` give, as one operation of autograd's."""
        names = self.weight_names()
        switches = {name: getattr(self, name) for name in self.switches}
        call = Call(kernel, names, switches, self.sparse, torch.is_grad_enabled(), self._by_lines)
        return Fused.apply(call, *words, *[getattr(self, name) for name in names])

    def _by_lines(self, tokens: Tensor, lengths: Tensor, scale: Tensor, *weights: Tensor) -> Tensor:
        """For a second derivative. It takes a module of its own, since this one may be in use."""
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("rnn_torch."))
        with torch.device("meta"):
            plain = ours(**self.arguments(), impl="autograd", sparse=self.sparse)
        named = dict(zip(self.weight_names(), weights, strict=True))
        return torch.func.functional_call(plain, named, (tokens, lengths, scale))

    def extra_repr(self) -> str:
        arguments = self.arguments().items()
        return ", ".join(f"{name}={value!r}" for name, value in arguments if value is not None)
