"""Shuffles the encoded texts into padded batches, for every model, backend and device."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rnn_torch.text.encoded import Array, Encoded, in_batches, padded
from rnn_torch.training.recipes import Recipe

POOL = 50  # batches' worth of texts that are sorted by length together
ROOM = 1 << 15  # positions that a batch may fill, however many of them are padding


class Batch(NamedTuple):
    tokens: Any  # (B, T, K)
    lengths: Any  # (B,)
    labels: Any  # (B,), or (B, T) for a tagger
    scale: Any  # (B, T, K)
    targets: int  # texts or tagged words, over all processes


def hiding(recipe: Recipe, texts: Encoded, pretrained: Array | None) -> Array | None:
    """Each feature's chance of being treated as unknown at one of its uses, or None for never."""
    if not (recipe.dropout or recipe.hide_rare):
        return None
    kept = np.full(len(texts.feature_scale), 1 - recipe.dropout, np.float32)
    if recipe.hide_rare:  # new text has unknown words, but those with vectors will be known
        uses = np.bincount(texts.ids.ravel(), minlength=len(kept))
        kept *= np.where(pretrained is not None and pretrained.any(axis=1), 1, uses / (uses + 1))
    return 1 - kept


class Batcher:
    """`place` puts an array where batches are cut: as it is on the CPU, or once onto a GPU."""

    def __init__(
        self,
        texts: Encoded,
        labels: Array,
        recipe: Recipe,
        seed: int,
        hidden: Array | None,
        place: Callable[[Array], Any],
    ) -> None:
        self.recipe, self.seed, self.place = recipe, seed, place
        self.lengths, self.starts = texts.lengths, texts.starts
        self.texts, self.labels = Encoded(*map(place, texts)), place(labels)
        self.steps = place(np.arange(texts.lengths.max()))
        self.per_word = recipe.model == "window"
        self.usual_targets = recipe.batch_size * len(labels) / len(texts.lengths)
        self.hidden = None if hidden is None else place(hidden)

    def plan(self, epoch: int) -> list[Array]:
        """Each batch's rows. It depends on the seed and the epoch alone, so a run can resume."""
        rng, size = np.random.default_rng([self.seed, 1, epoch]), self.recipe.batch_size
        rows, batches = rng.permutation(len(self.lengths)), []
        span = size if self.recipe.textbook or len(rows) < 10 * size else size * POOL
        for start in range(0, len(rows), span):
            pool = rows[start : start + span]
            pool = pool[self.lengths[pool].argsort(kind="stable")]
            batches += in_batches(pool, self.lengths, size, ROOM)
        return [batches[i] for i in rng.permutation(len(batches))]

    def batches(self, epoch: int, plan: list[Array], share: slice) -> Iterator[Batch]:
        """This process's `share` of each batch."""
        rows, rng = np.concatenate(plan), np.random.default_rng([self.seed, 2, epoch])
        starts, order = self.place(self.starts[rows]), self.place(rows)
        longest = self.lengths[[batch[-1] for batch in plan]].tolist()
        K, slack = self.texts.ids.shape[1], 1 << 16
        if self.hidden is not None:  # each batch takes a random stretch of one long draw
            most = K * max(len(batch) * T for batch, T in zip(plan, longest, strict=True))
            draws = self.place(rng.random(most + slack, np.float32))

        end = 0
        for batch, T in zip(plan, longest, strict=True):
            whole, end = slice(end, end + len(batch)), end + len(batch)
            mine, firsts, steps = order[whole][share], starts[whole][share], self.steps[:T]
            tokens, lengths, scale = self.texts.batch(mine, firsts, steps)
            if self.hidden is not None:
                stretch = draws[int(rng.integers(slack)) :][: len(batch) * T * K]
                scale *= stretch.reshape(len(batch), T, K)[share] >= self.hidden.take(tokens)
            if self.per_word:
                labels, targets = padded(self.labels, firsts, steps), int(self.lengths[batch].sum())
            else:
                labels, targets = self.labels[mine], len(batch)
            yield Batch(tokens, lengths, labels, scale, targets)
