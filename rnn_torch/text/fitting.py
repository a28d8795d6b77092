"""Chooses the features of the training texts, and their scales."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rnn_torch.kernels import counts, hashing
from rnn_torch.text import tokenizer
from rnn_torch.text.chunks import over_chunks
from rnn_torch.text.encoded import Array, Encoded
from rnn_torch.text.features import Shapes, TextFeatures
from rnn_torch.text.vocabulary import Vocabulary, as_name
from rnn_torch.text.word_features import WordFeatures, scan


def word_names(words: Sequence[str]) -> list[str]:
    """The feature name of each word of a vector file or a ready vocabulary."""
    return [as_name(tokenizer.normalize(word).replace("\n", " ")) for word in words]


def _least_count(histogram: Array, most: int) -> int:
    """The lowest count that no more than `most` reach. A cut between counts favours no class."""
    return max(1, int((histogram[::-1].cumsum() > most).sum()))


def _numbered(
    features: TextFeatures, texts: Sequence[str], most: int
) -> tuple[Vocabulary, Array, Array]:
    """(vocabulary, ids, lengths), with at least the `most` commonest features.

    Most n-grams occur once, so a first pass finds the rare ones in a small sketch of counts.
    """
    characters = sum(map(len, texts))
    sketch, parts = np.zeros(1 << (characters // 2 + 1024).bit_length(), np.uint8), []
    for keys, lengths, _, _ in over_chunks(features.scan, texts):
        hashing.tally(sketch, keys.ravel())
        parts.append(lengths)
    lengths = np.concatenate(parts)
    least = min(_least_count(np.bincount(sketch), most * 3 // 2), 255)

    def common(chunk: Sequence[str]) -> tuple[Array, ...]:
        keys, _, codes, spans = features.scan(chunk)
        hashing.drop_rare(keys.ravel(), sketch, least)
        return keys, codes, spans

    seen, ids, end = Vocabulary(), np.empty((lengths.sum(), len(features.shapes)), np.int32), 0
    for keys, codes, spans in over_chunks(common, texts):
        ids[end : end + len(keys)] = seen.add(keys, codes, spans)
        end += len(keys)
    return seen, ids, lengths


def _with_names(vocabulary: Vocabulary, names: Sequence[str]) -> Vocabulary:
    return Vocabulary.of(dict.fromkeys([*vocabulary.names()[1:], *names])) if names else vocabulary


def fit_text_features(
    texts: Sequence[str],
    classes: Array,
    tokenizer_name: str,
    shapes: Shapes,
    weighted: bool,
    most: int,
    known: Sequence[str] = (),
) -> tuple[TextFeatures, Encoded]:
    """The features and the encoded texts. The `most` commonest are kept, and all `known` names."""
    features = TextFeatures(Vocabulary(), np.zeros(1), tokenizer_name, shapes, weighted, None)
    if most:
        seen, ids, lengths = _numbered(features, texts, most)
        frequency = np.bincount(ids.ravel(), minlength=seen.size)
        chosen = 1 + np.flatnonzero(frequency[1:] >= _least_count(np.bincount(frequency[1:]), most))
        chosen = chosen[np.argsort(-frequency[chosen], kind="stable")]  # common rows side by side
        features.vocabulary = _with_names(seen.subset(chosen), known)
        new_ids = np.r_[0, features.vocabulary.find(seen.keys())].astype(np.int32)
        ids = new_ids[ids]
    else:
        features.vocabulary = _with_names(features.vocabulary, known)
        parts = [part[:2] for part in over_chunks(features.encode, texts)]
        ids, lengths = map(np.concatenate, zip(*parts, strict=True))

    features.scale = scale = np.ones(features.vocabulary.size, np.float32)
    scale[0] = 0
    if weighted:
        features.length_offset = max(float(lengths.mean()), 1) / 10
        scale[1:] = _telling(ids, lengths, classes, len(scale))[1:]
        sample = np.unique(np.linspace(0, len(texts) - 1, 500).astype(int))
        squares = np.square(features.encode([texts[i] for i in sample]).scale(), dtype=float)
        scale /= np.sqrt(squares.sum() / len(sample)) or 1  # so that a text's bag has norm about 1
    return features, features.scaled(ids, lengths)


def _telling(ids: Array, lengths: Array, classes: Array, size: int) -> Array:
    """Large for a feature that leans to some class (its naive-Bayes log-ratio), small if common."""
    bounds = np.r_[0, lengths.cumsum()] * ids.shape[1]
    ends = np.r_[0, np.bincount(classes).cumsum()]
    mass = np.bincount(classes, lengths + 1)
    by_class = classes.argsort(kind="stable")
    texts = counts.Classes(bounds[by_class], bounds[by_class + 1], ends, mass / mass.mean())
    count, spread = counts.class_spread(ids, texts, size)
    count, C = count.clip(min=1), len(mass)
    # One sighting says nothing, though in a rare class it would look like strong evidence.
    seen_once = np.log(2) * np.sqrt(C - 1) / C
    spread = (spread * (count - 1) + seen_once) / count
    return np.sqrt(2 * spread + 0.02) * (1 + count / 100) ** -0.25


def fit_word_features(
    sentences: Sequence[Sequence[str]], most: int, known: Sequence[str] = ()
) -> tuple[WordFeatures, Encoded]:
    lines, places, _ = scan(sentences)
    names: Counter[str] = Counter()
    for name, count in zip(
        lines.split("\n"), np.bincount(places[places >= 0]).tolist(), strict=False
    ):
        if count:
            names[name] += count
    vocabulary = _with_names(Vocabulary.of(name for name, _ in names.most_common(most)), known)
    scale = np.ones(vocabulary.size, np.float32)
    scale[0] = 0

    words = list({word for sentence in sentences for word in sentence})
    pieces = tokenizer.as_tokens(tokenizer.split(words, syllables=True))
    wholes = tokenizer.as_tokens(tokenizer.split(words, syllables=False))
    syllables = not any(a != b for a, b in zip(pieces, wholes, strict=True))
    features = WordFeatures(vocabulary, scale, syllables)
    return features, features.encode(sentences)
