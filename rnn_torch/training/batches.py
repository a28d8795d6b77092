"""Shuffles the encoded texts into padded batches, for every model, backend and device."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.models.recipes import Settings
from rnn_torch.text.encoded import Encoded, gathered, in_batches, padded
from rnn_torch.text.scales import occurrences

POOL = 50  # batches' worth of texts that are sorted by length together
FEW_BATCHES = 10  # with fewer, sorting would put the same texts together in every epoch
ROOM = 1 << 15  # positions that a batch may fill, however many of them are padding
DRAWS = 1 << 16  # places at which a batch's stretch of the epoch's random numbers may start
SHUFFLING, HIDING, NOISE = 1, 2, 3  # each has its own stream of random numbers


class Batch(NamedTuple):
    tokens: Any  # (B, T, K)
    lengths: Any  # (B,)
    labels: Any  # (B,), or (B, T) for a tagger
    scale: Any  # (B, T, K)
    targets: int  # texts or tagged words, over all processes
    share: float  # of the targets that this process has


def dropout_rates(settings: Settings, texts: Encoded, pretrained: Array | None) -> Array | None:
    """Each feature's chance of being treated as unknown at one of its uses, or None for never."""
    if not (settings.dropout or settings.recipe.hide_rare):
        return None
    kept = np.full(len(texts.feature_scale), 1 - settings.dropout, np.float32)
    if settings.recipe.hide_rare:  # new text has unknown words, but those with vectors are known
        uses = occurrences(texts)
        has_vector = pretrained is not None and pretrained.any(axis=1)
        kept *= np.where(has_vector, 1, uses / (uses + 1))
    return 1 - kept


class Source(NamedTuple):
    """What batches are cut from."""

    texts: Encoded
    labels: Array  # of each text or, if `per_word`, beside each row of the ids
    per_word: bool
    dropout_rates: Array | None


class Batcher:
    """`place` puts an array where batches are cut: as it is on the CPU, or once onto a GPU."""

    def __init__(
        self, source: Source, settings: Settings, seed: int, place: Callable[[Array], Any]
    ) -> None:
        self.lengths, self.per_word = source.texts.lengths, source.per_word
        self.size = settings.batch_size
        self.sorts = not settings.recipe.textbook and len(self.lengths) >= FEW_BATCHES * self.size
        self.seed, self.place = seed, place
        self.source, self.noise = source, settings.recipe.noise
        self.texts, self.labels = Encoded(*map(place, source.texts)), place(source.labels)
        self.steps = place(np.arange(self.lengths.max(initial=1)))
        self.dropout_rates = None if source.dropout_rates is None else place(source.dropout_rates)
        self.usual_targets = self.size * (self.lengths.mean() if self.per_word else 1)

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
        return int(self.lengths[rows].sum()) if self.per_word else len(rows)

    def _with_noise(self, epoch: int) -> Encoded:
        """Each position gets one more feature, drawn at random from the whole table."""
        rng, texts = np.random.default_rng([self.seed, NOISE, epoch]), self.source.texts
        random_ids = rng.integers(len(texts.feature_scale), size=len(texts.ids), dtype=np.int32)
        return self.texts._replace(ids=self.place(np.column_stack([texts.ids, random_ids])))

    def batches(self, epoch: int, plan: list[Array], share: slice) -> Iterator[Batch]:
        """This process's `share` of each batch."""
        rng = np.random.default_rng([self.seed, HIDING, epoch])
        texts = self._with_noise(epoch) if self.noise else self.texts
        order, K = self.place(np.concatenate(plan)), texts.ids.shape[1]
        # Even empty texts get a step of padding, so that autograd reaches every weight.
        longest = self.lengths[[rows[-1] for rows in plan]].clip(min=1).tolist()
        if self.dropout_rates is not None:  # drawn once, so that a GPU needs one copy an epoch
            most = K * max(len(rows) * T for rows, T in zip(plan, longest, strict=True))
            draws = self.place(rng.random(most + DRAWS, np.float32))

        start = 0
        for rows, T in zip(plan, longest, strict=True):
            targets = self._targets(rows)
            weight = self._targets(rows[share]) / max(targets, 1)
            mine = share if len(rows[share]) else slice(1)  # every process must join in the sum
            placed, steps = order[start : start + len(rows)][mine], self.steps[:T]
            start += len(rows)

            tokens, lengths, scale = texts.batch(placed, steps)
            if self.noise:
                scale[..., -1] *= self.noise
            if self.dropout_rates is not None:
                stretch = draws[int(rng.integers(DRAWS)) :][: len(rows) * T * K]
                scale *= stretch.reshape(len(rows), T, K)[mine] >= gathered(
                    self.dropout_rates, tokens
                )
            if self.per_word:
                labels = padded(self.labels, self.texts.starts[placed], steps)
            else:
                labels = self.labels[placed]
            yield Batch(tokens, lengths, labels, scale, targets, weight)
