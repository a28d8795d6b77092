"""A model's weights with their features: all that it takes to get from texts to logits."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array, Weights
from rnn_torch.kernels.cpu.cache import NotCompiledError, WithoutCompiling
from rnn_torch.kernels.interface import ALONE, Team, Words
from rnn_torch.models.registry import Architecture
from rnn_torch.text.chunks import cores, over_chunks
from rnn_torch.text.encoded import Encoded, in_batches
from rnn_torch.text.interface import Features, Header, Texts

if TYPE_CHECKING:
    from torch import nn

WORDS_AT_ONCE = 1 << 14  # so that their states stay in the cache
TWIN_BATCH, TWIN_ROOM = 64, 1024  # texts and positions at a time, since the twins keep every state


@dataclasses.dataclass(eq=False)
class Network:
    architecture: Architecture
    features: Features
    weights: Weights
    switches: dict[str, str]

    twin_seconds: ClassVar[float] = 1  # that the twins may still spend in place of kernels

    @property
    def members(self) -> list["Network"]:
        return [self]

    def checked_weights(self) -> Weights:
        """The weights as float32 in C order. Their owner may have put any array in their place."""
        weights = {name: _as_float32(value) for name, value in self.weights.items()}
        sizes = self.architecture.sizes(weights)._replace(features=len(self.features.scale))
        shapes = self.architecture.shapes(sizes)
        if shapes.keys() != weights.keys():
            raise ValueError(f"the weights must be {list(shapes)}, not {list(weights)}")
        for name, shape in shapes.items():
            if weights[name].shape != shape or 0 in shape:
                raise ValueError(f"{name} has shape {weights[name].shape}; expected {shape}")
        return weights

    def answers(
        self, texts: Texts, backend: str, chunk: int, alike: Sequence["Network"] = ()
    ) -> tuple[Array, Array]:
        """The logits of each text or tagged word, and whether each text has a known word.

        `chunk` is the length that is done at once. The networks in `alike` read the same features,
        and their logits are added.
        """
        weighted = [(network, network.checked_weights()) for network in (self, *alike)]

        def of_some(some: Texts) -> tuple[Array, Array]:
            encoded, team = self.features.encode(some), _team(some, texts)
            first, *others = (net._soonest(own, encoded, backend, team) for net, own in weighted)
            return sum(others, first), self.features.knows(encoded)

        parts = list(over_chunks(of_some, texts, chunk)) or [of_some([])]
        logits, known = zip(*parts, strict=True)
        return np.concatenate(logits), np.concatenate(known)

    def logits_of_encoded(self, texts: Encoded, backend: str) -> Array:
        weights, texts = self.checked_weights(), self.features.scaled(texts)
        ends = np.flatnonzero(np.diff(texts.lengths.cumsum() // WORDS_AT_ONCE)) + 1
        pieces = np.split(np.arange(len(texts.lengths)), ends)
        return np.concatenate(
            [self._logits(weights, texts.take(piece).packed(), backend) for piece in pieces]
        )

    def _soonest(self, weights: Weights, texts: Encoded, backend: str, team: Team) -> Array:
        """The logits. Rather than wait for a kernel to compile, the twin does the first jobs."""
        if Network.twin_seconds <= 0:
            return self._logits(weights, texts, backend, team)
        try:
            with WithoutCompiling():
                return self._logits(weights, texts, backend, team)
        except NotCompiledError:
            began = time.perf_counter()
            logits = self._by_twin(weights, texts)
            Network.twin_seconds -= time.perf_counter() - began
            return logits

    def _logits(self, weights: Weights, texts: Encoded, backend: str, team: Team = ALONE) -> Array:
        kernel = self.architecture.kernel
        if backend == "manual" or kernel is None:
            return self._by_twin(weights, texts)
        words = Words(texts.ids, texts.scale(), texts.starts, texts.lengths)
        return kernel.forward(weights, words, team, False, self.switches)[0]

    def _by_twin(self, weights: Weights, texts: Encoded) -> Array:
        def logits(*batch: Array) -> Array:
            return self.architecture.twin.forward(weights, *batch, **self.switches)[0]

        return self.by_batches(logits, texts, TWIN_BATCH, TWIN_ROOM)

    def by_batches(
        self, forward: Callable[..., Array], texts: Encoded, size: int, room: int
    ) -> Array:
        """forward(tokens, lengths, scale) on padded batches, put back in the order of the texts."""
        lengths, outputs = texts.lengths, self.architecture.sizes(self.weights).outputs
        rows = len(texts.ids) if self.architecture.per_word else len(lengths)
        logits = np.empty((rows, outputs), np.float32)
        for batch in in_batches(lengths.argsort(kind="stable"), lengths, size, room):
            steps = np.arange(lengths[batch[-1]])
            y = forward(*texts.batch(batch, steps))
            if self.architecture.per_word:
                logits[texts.take(batch).positions()] = y[steps < lengths[batch, None]]
            else:
                logits[batch] = y
        return logits

    def inputs(self, texts: Texts) -> tuple[Array, ...]:
        """(tokens, lengths, scale), as the twins take them."""
        encoded = self.features.encode(texts)
        if not len(encoded.ids):  # an exported graph needs a step, if only of padding
            encoded = encoded._replace(ids=np.zeros((1, encoded.ids.shape[1]), np.int32))
        steps = np.arange(encoded.lengths.max(initial=1))
        real = (steps < encoded.lengths[:, None])[..., None]
        tokens, lengths, scale = encoded.batch(slice(None), steps)
        return tokens * real, lengths, scale * real

    def scaled(self, factor: float) -> "Network":
        """The network whose logits are so many times this one's."""
        output = {name: self.weights[name] * factor for name in self.architecture.output}
        return dataclasses.replace(self, weights=self.weights | output)

    def shifted(self, offsets: Array) -> "Network":
        """The network whose logits are this one's plus a number for each class, if any."""
        if not len(offsets):
            return self
        bias = self.architecture.output[-1]
        shifted = (self.weights[bias] + offsets).astype(np.float32)
        return dataclasses.replace(self, weights=self.weights | {bias: shifted})

    def yes_or_no(self, output: int) -> "Network":
        """The network with two logits: 0, and that one of this network's."""
        pairs = {}
        for name in self.architecture.output:
            column = self.weights[name][..., output]
            pairs[name] = np.stack([np.zeros_like(column), column], axis=-1)
        return dataclasses.replace(self, weights=self.weights | pairs)

    def stored(self) -> tuple[Header, Weights]:
        """Its part of a model file: a header, and tensors."""
        header, text = self.features.stored()
        header |= {"model": self.architecture.name, "features": self.features.kind}
        vocabulary = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
        tensors = {"vocabulary": vocabulary, "feature_scale": self.features.scale}
        return header | self.switches, self.checked_weights() | tensors

    def module(self, **how: object) -> "nn.Module":
        """The nn.Module, with its parameters on the weights' own memory."""
        return as_module(self.architecture, self.checked_weights(), **self.switches, **how)


def _team(chunk: Texts, texts: Texts) -> Team:
    """Several chunks already have a thread each."""
    return Team(cores()) if 1 < len(chunk) == len(texts) else ALONE


def as_module(architecture: Architecture, weights: Weights, **how: object) -> "nn.Module":
    import torch

    with torch.device("meta"):  # so no memory is spent, and no random number drawn
        net = architecture.module(architecture.sizes(weights), **how)
    net.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()}, assign=True)
    return net


def _as_float32(value: ArrayLike) -> Array:
    array = np.ascontiguousarray(value, np.float32)
    return array if array.flags.writeable and array.flags.aligned else array.copy()
