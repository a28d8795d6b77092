"""Each feature's scale, from the rows that are trained on.

Take ln(1 + count / size) for each class, where the size is the class's over the mean. Its deviation
r over the classes says how telling the feature is; with two classes, 2r is the log-count ratio of
naive Bayes. In a text of n words, the feature's scale is then

    √(2r + FLOOR) / (1 + count / COMMON)^¼ / √(n + SHORT_TEXT * the mean length)

times a constant that gives a text's bag a norm of about 1.
"""

import dataclasses

import numpy as np

from manual.words import Array
from rnn_torch.kernels.cpu import counts
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.features import TextFeatures
from rnn_torch.text.interface import Features

FLOOR = 0.02  # under the square root, so that a feature that leans to no class still learns
COMMON = 100  # uses; past this a feature's steps shrink, as they would under Adagrad
SHORT_TEXT = 0.1  # of the mean length is added to each, or a one-word text would take huge steps
SAMPLE = 500  # texts whose bags are measured


def _by_class(texts: Encoded, classes: Array) -> tuple[Array, Array]:
    """Each feature's count, and how unevenly it is spread over the classes that occur."""
    classes = np.unique(classes, return_inverse=True)[1]
    order, K = classes.argsort(kind="stable"), texts.ids.shape[1]
    words = np.bincount(classes, texts.lengths + 1)
    sorted_texts = counts.Classes(
        starts=texts.starts[order] * K,
        ends=(texts.starts + texts.lengths)[order] * K,
        bounds=np.append(0, np.bincount(classes).cumsum()),
        sizes=words / words.mean(),
    )
    return counts.class_spread(texts.ids, sorted_texts, len(texts.feature_scale))


def occurrences(texts: Encoded) -> Array:
    return _by_class(texts, np.zeros(len(texts.lengths), int))[0].astype(np.int64)


def unweighted(features: Features, texts: Encoded, needed: Array) -> Features:
    """The features, less those that these texts have too seldom."""
    return features.with_scale(features.scale * (occurrences(texts) >= needed))


def weighted(
    features: Features, texts: Encoded, needed: Array, rows: Array, classes: Array
) -> Features:
    """The same, with a large scale for a feature that leans to some class, and small if common.

    Text `rows[i]` is an example of `classes[i]`.
    """
    assert isinstance(features, TextFeatures)
    count, spread = _by_class(texts.take(rows), classes)
    if len(rows) > len(texts.lengths):  # a text of several classes is still one sighting
        count = occurrences(texts)
    used, count, C = count >= needed, count.clip(min=1), len(np.unique(classes))
    # One sighting says nothing, though in a rare class it would look like strong evidence.
    spread_of_one = np.log(2) * np.sqrt(C - 1) / C
    spread = (spread * (count - 1) + spread_of_one) / count
    scale = np.sqrt((2 * spread + FLOOR) / np.sqrt(1 + count / COMMON))
    scale = features.scale * used * scale.astype(np.float32)

    offset = SHORT_TEXT * max(float(texts.lengths.mean()), 1)
    features = dataclasses.replace(features, scale=scale, length_offset=offset)
    sample = np.unique(np.linspace(0, len(texts.lengths) - 1, SAMPLE).astype(int))
    squares = np.square(features.scaled(texts.take(sample).packed()).scale(), dtype=float)
    scale /= np.sqrt(squares.sum() / len(sample)) or 1  # so that a text's bag has norm about 1
    return features
