"""Divides rows for validation. A group of copies stays together, and no seed changes a split."""

from typing import NamedTuple

import numpy as np

from manual.words import Array

# A part that is held out must have this many rows, to know an accuracy to about 3 points, and this
# many a class. If that is more than this share of the data, cross-validation is used instead.
HELD_OUT_ROWS, HELD_OUT_PER_CLASS, MAX_HELD_OUT_SHARE = 1000, 50, 0.05
HELD_OUT_SENTENCES = 400  # for a tagger; each has a few entities
MIN_HELD_OUT_SHARE = 0.02
ROWS_FOR_THRESHOLDS, THRESHOLD_ROWS_PER_CLASS = 20_000, 200  # with fewer rows, folds are better
MAX_ANSWERS = 1 << 27  # rows times classes, whose logits cross-validation keeps
# More folds train on more of the rows each. They are as many as this much work allows.
FOLD_WORK, MIN_FOLDS, MAX_FOLDS = 12_000, 3, 10
MAX_GROUP_SHARE = 0.01  # of a held-out part; a text commoner than that stays for training
# A class follows templates if its usual row has this many near-copies, itself included, and the
# class has no more than so many groups for each of those.
LEAST_TEMPLATE, GROUPS_A_COPY = 3, 2
RUN = 25  # neighbouring sentences that stay together


class Split(NamedTuple):
    """Each of the `parts` is scored by a model that was trained on all the other rows."""

    kind: str  # "cross-validation", "held out", "given" or, with no parts, "training data"
    parts: list[Array]
    refit: bool = False  # the model that is kept is a further one, trained on all the rows


UNVALIDATED = Split("training data", [], refit=True)


def templated(groups: Array, originals: Array, classes: Array) -> Array:
    """Marks the rows of each class that consists of a few large groups, as log messages do.

    New texts will follow the same templates, so such near-copies belong on both sides of a split.
    `originals` has the first row with each row's very text.
    """
    distinct = np.flatnonzero(originals == np.arange(len(originals)))
    pairs = classes[distinct] * len(groups) + groups[distinct]
    pairs, sizes = np.unique(pairs, return_counts=True)
    found, firsts = np.unique(pairs // len(groups), return_index=True)
    is_templated = np.zeros(classes.max() + 1, bool)
    for number, own in zip(found, np.split(sizes, firsts[1:]), strict=True):
        usual = np.median(own.repeat(own))
        is_templated[number] = usual >= LEAST_TEMPLATE and len(own) <= GROUPS_A_COPY * usual
    return is_templated[classes]


def parted(groups: Array, originals: Array, rows: Array) -> Array:
    """The groups, with the marked rows joined only to their exact copies."""
    is_parted = np.zeros(len(groups), bool)
    is_parted[originals[rows]] = True
    keys = np.where(is_parted[originals], len(groups) + originals, groups)
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[group]


def learnable(split: Split, groups: Array, owners: Array, targets: Array) -> Split:
    """Without the groups whose class or tag no row outside their part has. Those are trained on.

    Row `owners[i]` has `targets[i]`.
    """
    counts, parts = np.bincount(targets), []
    for part in split.parts:
        is_inside = np.isin(owners, part)
        is_unseen = np.bincount(targets[is_inside], minlength=len(counts)) == counts
        unfair = groups[owners[is_inside & is_unseen[targets]]]
        parts.append(part[~np.isin(groups[part], unfair)])
    parts = [part for part in parts if len(part)]
    return split._replace(parts=parts) if parts else UNVALIDATED


def deal(groups: Array, classes: Array | None, count: int) -> list[Array]:
    """`count` parts, each with its share of every class or, with no classes, of whole runs.

    Neighbouring sentences share their names, and the names in new text will be new.
    """
    firsts = np.unique(groups)
    if classes is None:
        turns = np.arange(len(firsts)) // min(RUN, max(len(firsts) // count, 1))
    else:
        firsts = np.random.default_rng(0).permutation(firsts)
        firsts = firsts[classes[firsts].argsort(kind="stable")]
        turns = np.arange(len(firsts))
    part_of = np.empty(len(groups), int)
    part_of[firsts] = turns % count
    return [np.flatnonzero(part_of[groups] == part) for part in range(count)]


def hold_out(groups: Array, classes: Array | None, share: float) -> Array:
    """The rows of one part. It has a row of each class that can spare one."""
    rows = deal(groups, classes, round(1 / share))[0]
    if classes is not None:
        firsts = np.unique(groups)
        missing = np.bincount(classes[firsts]) > 1
        missing[classes[rows]] = False
        spares = firsts[missing[classes[firsts]]]
        spares = spares[np.unique(classes[spares], return_index=True)[1]]
        rows = np.union1d(rows, np.flatnonzero(np.isin(groups, spares)))
    sizes = np.bincount(groups)[groups[rows]]
    return rows[sizes <= max(MAX_GROUP_SHARE * share * len(groups), int(sizes.min()))]


def split(
    groups: Array,
    classes: Array | None,
    work: float,
    once: bool = False,
    thresholds: bool = False,
    most_folds: int = MAX_FOLDS,
) -> Split:
    """Cross-validation for small data, and one part held out of large data, or if `once`.

    `work` is what an epoch costs, counted in short texts. With `thresholds`, each class has one to
    be chosen, which takes more rows.
    """
    rows, firsts = len(groups), np.unique(groups)
    groups_by_class = np.array([len(firsts)]) if classes is None else np.bincount(classes[firsts])
    if groups_by_class.max() < 2:  # nothing that is held out could have been learned
        return UNVALIDATED

    enough = max(HELD_OUT_ROWS, HELD_OUT_PER_CLASS * len(groups_by_class)) / rows
    if classes is None:
        enough = HELD_OUT_SENTENCES / rows
    if thresholds and rows >= ROWS_FOR_THRESHOLDS:
        share = max(THRESHOLD_ROWS_PER_CLASS * len(groups_by_class) / rows, MIN_HELD_OUT_SHARE)
        part = hold_out(groups, classes, min(share, 1 / MAX_FOLDS))
        return Split("held out", [part], refit=share > MAX_HELD_OUT_SHARE)
    if enough <= MAX_HELD_OUT_SHARE or rows * len(groups_by_class) > MAX_ANSWERS:
        share = min(max(enough, MIN_HELD_OUT_SHARE), MAX_HELD_OUT_SHARE)
        return Split("held out", [hold_out(groups, classes, share)])
    if once:
        return Split(
            "held out", [hold_out(groups, classes, 1 / MAX_FOLDS)], refit=rows < HELD_OUT_ROWS
        )
    folds = min(max(int(FOLD_WORK / work), MIN_FOLDS), most_folds, len(firsts))
    return Split("cross-validation", deal(groups, classes, folds), refit=True)


def independent_share(groups: Array) -> float:
    """Of these rows, how many with no copies would give as exact an accuracy (Kish's measure)."""
    return len(groups) / max(int(np.square(np.bincount(groups)).sum()), 1)
