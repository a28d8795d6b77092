"""Several networks whose logits are added. It has the methods of one `Network`."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import rnn_torch
from manual.words import Array, Weights
from rnn_torch.models.network import Network
from rnn_torch.text.chunks import on_all_cores
from rnn_torch.text.interface import Features, Texts

if TYPE_CHECKING:
    from torch import nn

FEW_TEXTS = 100  # do not repay starting threads


class Joined:
    """The first member gives the model its name and its vocabulary."""

    def __init__(self, members: Sequence[Network]) -> None:
        self.architecture, self.features = members[0].architecture, members[0].features
        self._members = members
        self._read_alike = all(_same(self.features, member.features) for member in members[1:])
        self.weights: Weights = {
            f"members.{i}.{name}": value
            for i, member in enumerate(members)
            for name, value in member.weights.items()
        }

    @property
    def members(self) -> list[Network]:
        """With the weights as they now stand in `weights`."""
        found = [dataclasses.replace(member, weights={}) for member in self._members]
        for key, value in self.weights.items():
            _, i, name = key.split(".")
            found[int(i)].weights[name] = value
        return found

    def answers(self, texts: Texts, backend: str, chunk: int) -> tuple[Array, Array]:
        if self._read_alike:
            leader, *alike = self.members
            return leader.answers(texts, backend, chunk, alike)

        def of_member(member: Network) -> tuple[Array, Array]:
            return member.answers(texts, backend, chunk)

        if len(texts) > FEW_TEXTS:  # while one waits for its tokeniser, the other can work
            each = on_all_cores(of_member, self.members)
        else:
            each = list(map(of_member, self.members))
        logits, known = zip(*each, strict=True)
        return sum(logits[1:], logits[0]), np.any(known, axis=0)

    def shifted(self, offsets: Array) -> "Joined":
        first, *others = self.members
        return Joined([first.shifted(offsets), *others])

    def inputs(self, texts: Texts) -> tuple[Array, ...]:
        return tuple(array for member in self.members for array in member.inputs(texts))

    def module(self, **how: object) -> "nn.Module":
        return rnn_torch.JoinedClassifier([member.module(**how) for member in self.members])


def _same(a: Features, b: Features) -> bool:
    return a.kind == b.kind and np.array_equal(a.scale, b.scale) and a.stored() == b.stored()
