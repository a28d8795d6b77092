"""Shuffles the encoded texts into padded batches, for every model, backend and device."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.tasks.task import Truth
from rnn_torch.text.encoded import Encoded, in_batches, positions
from rnn_torch.text.interface import Features
from rnn_torch.text.scales import occurrences
from rnn_torch.training.problem import Tokenised

POOL = 50  # batches' worth of texts that are sorted by length together
FEW_BATCHES = 10  # with fewer, sorting would put the same texts together in every epoch
ROOM = 1 << 15  # positions that a batch may fill, however many of them are padding
SHUFFLING, HIDING, NOISE = 1, 2, 3  # each has its own stream of random numbers
Values = Any  # an array or, on a device, a tensor


class Batch(NamedTuple):
    tokens: Values  # (B, T, K)
    lengths: Values  # (B,)
    labels: Values  # (B,); (B, C) if weighted or several; (B, T) for a tagger
    scale: Values  # (B, T, K)
    weight: Values  # (B, 1), of texts with several labels
    targets: int  # texts or tagged words, over all processes
    share: float  # of the targets that this process has


class Place:
    """Where batches are cut. This is the CPU, and devices.py has the others."""

    at_once = 1 << 13  # positions to cut at a time: here, what fits the cache

    def put(self, array: Array) -> Values:
        return array

    def draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        """Uniform, from 0 to 1."""
        return rng.random(shape, np.float32)


class Batcher:
    """The texts are placed once. Many batches are cut at a time, so a step only takes views."""

    def __init__(
        self,
        data: Tokenised,
        rows: Array,
        features: Features,
        place: Place,
        own: slice,
    ) -> None:
        recipe, truth = data.settings.recipe, data.truth.take(rows)
        self.texts = texts = features.scaled(data.corpus.texts.take(rows))
        self.task, self.truth = data.problem.task, truth
        self.first_labels = truth.lengths.cumsum() - truth.lengths
        self.labels = data.truth.targets if self.task.per_word else truth.targets
        self.lengths, self.size = texts.lengths, min(data.settings.batch_size, len(rows))
        self.sorts = not recipe.textbook and len(rows) >= FEW_BATCHES * self.size
        self.seed, self.place, self.noise = data.problem.options.seed, place, recipe.noise
        self.usual_targets = self.size * (float(self.lengths.mean()) if self.task.per_word else 1)
        self.own = own  # this process's texts of each batch

        self.ids, self.feature_scale = place.put(texts.ids), place.put(texts.feature_scale)
        self.dropout_rates = None
        if data.settings.dropout or recipe.hide_rare:
            self.dropout_rates = place.put(_dropout_rates(data, texts))

    def plan(self, epoch: int) -> list[Array]:
        """Each batch's rows. It depends on the seed and the epoch alone, so a run can resume."""
        rng = np.random.default_rng([self.seed, SHUFFLING, epoch])
        rows, batches = rng.permutation(len(self.lengths)), []
        span = self.size * POOL if self.sorts else self.size
        for start in range(0, len(rows), span):
            pool = rows[start : start + span]
            pool = pool[self.lengths[pool].argsort(kind="stable")]
            batches += in_batches(pool, self.lengths, self.size, ROOM)
        return [batches[i] for i in rng.permutation(len(batches))]

    def _targets(self, rows: Array) -> int:
        return int(self.lengths[rows].sum()) if self.task.per_word else len(rows)

    def batches(self, epoch: int, plan: list[Array]) -> Iterator[Batch]:
        rngs = [np.random.default_rng([self.seed, stream, epoch]) for stream in (HIDING, NOISE)]
        # Even empty texts get a step of padding, so that autograd reaches every weight.
        longest = self.lengths[[rows[-1] for rows in plan]].clip(min=1)
        counts = np.array([len(rows) for rows in plan])
        cuts = np.flatnonzero(np.diff((counts * longest).cumsum() // self.place.at_once)) + 1
        for first, after in itertools.pairwise([0, *cuts, len(plan)]):
            widths = longest[first:after].repeat(counts[first:after])
            tokens, lengths, labels, scale, weight = self._cut(
                np.concatenate(plan[first:after]), widths, *rngs
            )
            texts = words = slice(0, 0)
            for rows, T in zip(plan[first:after], longest[first:after].tolist(), strict=True):
                B, targets = len(rows), self._targets(rows)
                texts, words = (
                    slice(texts.stop, texts.stop + B),
                    slice(words.stop, words.stop + B * T),
                )
                # A process with no text of its own must still join in the sum.
                mine = self.own if len(rows[self.own]) else slice(1)
                own_labels = labels[words].reshape(B, T) if self.task.per_word else labels[texts]
                yield Batch(
                    tokens=tokens[words].reshape(B, T, -1)[mine],
                    lengths=lengths[texts][mine],
                    labels=own_labels[mine],
                    scale=scale[words].reshape(B, T, -1)[mine],
                    weight=weight[texts][mine],
                    targets=targets,
                    share=self._targets(rows[self.own]) / max(targets, 1),
                )

    def _cut(
        self, rows: Array, widths: Array, hiding: np.random.Generator, noise: np.random.Generator
    ) -> tuple[Values, ...]:
        """The texts end to end, each padded to its width with the words that follow it."""
        texts, put = self.texts, self.place.put
        places = positions(texts.starts[rows], widths).clip(max=len(texts.ids) - 1)
        tokens = gathered(self.ids, put(places))
        if self.noise:  # each position gets one more feature, drawn from the whole table
            drawn = noise.integers(len(texts.feature_scale), size=(len(places), 1), dtype=np.int32)
            tokens = _with_column(tokens, put(drawn))
        scale = gathered(self.feature_scale, tokens)
        scale *= put(texts.text_scale[rows].repeat(widths))[:, None]
        if self.noise:
            scale[:, -1] *= self.noise
        if self.dropout_rates is not None:
            draws = self.place.draws(hiding, tuple(tokens.shape))
            kept = draws >= gathered(self.dropout_rates, tokens)
            scale *= kept
            tokens *= kept  # or Adam would move a hidden feature's row on some backends

        weight = np.ones((len(rows), 1), np.float32)
        if self.truth.weights is not None:
            weight[:, 0] = self.truth.weights[rows]
        labels = self._labels(rows, places, weight)
        return tokens, put(self.lengths[rows]), put(labels), scale, put(weight)

    def _labels(self, rows: Array, places: Array, weight: Array) -> Array:
        if self.task.per_word:
            return self.labels[places]
        if self.truth.soft is not None:
            wanted = self.truth.soft[rows]
        elif self.task.several or self.truth.weights is not None:
            counts = self.truth.lengths[rows]
            own = Truth(self.labels[positions(self.first_labels[rows], counts)], counts)
            wanted = self.task.wanted(own).astype(np.float32)
        else:
            return self.labels[rows]
        return wanted if self.task.several else wanted * weight  # a distribution holds its weight


def _dropout_rates(data: Tokenised, texts: Encoded) -> Array:
    """Each feature's chance of being treated as unknown at one of its uses."""
    kept = np.full(len(texts.feature_scale), 1 - data.settings.dropout, np.float32)
    if data.settings.recipe.hide_rare:  # new text has unknown words, but none that has a vector
        uses = occurrences(texts)
        has_vector = data.pretrained is not None and data.pretrained.any(axis=1)
        kept *= np.where(has_vector, 1, uses / (uses + 1))
    return 1 - kept


def gathered(values: Values, places: Values) -> Values:
    """values[places], with integers as int64. NumPy's `take` is faster, and mps lacks torch's."""
    if isinstance(values, np.ndarray):
        found = values.take(places, axis=0)
        return found.astype(np.int64) if found.dtype.kind == "i" else found
    return values[places] if values.is_floating_point() else values[places].long()


def _with_column(left: Values, right: Values) -> Values:
    if isinstance(left, np.ndarray):
        return np.hstack([left, right])
    import torch

    return torch.hstack([left, right])
