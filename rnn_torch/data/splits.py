"""Holds out part of the data. The split is the same for every seed."""

from collections import Counter, defaultdict

import numpy as np

from rnn_torch.data.examples import Examples
from rnn_torch.data.labels import class_key

RUN = 25  # tagged sentences held out together


def hold_out(examples: Examples, count: int) -> tuple[Examples, Examples]:
    """(the rest, about `count` rows). Copies of one text stay on one side, so none leaks."""
    texts = [tuple(text) for text in examples.texts] if examples.tagged else examples.texts
    chosen = _in_runs(len(texts), count) if examples.tagged else _by_class(examples, count)
    held = {texts[i] for i in chosen}
    return (
        examples.take(i for i, text in enumerate(texts) if text not in held),
        examples.take(i for i, text in enumerate(texts) if text in held),
    )


def _in_runs(total: int, count: int) -> list[int]:
    """Neighbouring sentences share their names, and the names in new text will be new."""
    run = max(1, min(RUN, count))
    starts = np.linspace(total - run, 0, count // run, endpoint=False).astype(int)
    return [i for start in starts.tolist() for i in range(start, start + run)]


def _by_class(examples: Examples, count: int) -> list[int]:
    """Each class gives its share. A text too common to fit that share stays for training."""
    keys = {label: class_key(label) for label in set(examples.labels)}
    copies, classes = Counter(examples.texts), defaultdict(list)
    for i in np.random.default_rng(0).permutation(len(examples)).tolist():
        classes[keys[examples.labels[i]]].append(i)
    chosen, held = [], set()
    for rows in classes.values():
        room = min(round(len(rows) * count / len(examples)), len(rows) // 2)
        for i in rows:
            if not room:
                break
            text = examples.texts[i]
            if copies[text] <= room and text not in held:
                room -= copies[text]
                held.add(text)
                chosen.append(i)
    return chosen
