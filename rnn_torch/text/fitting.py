"""Chooses the features of the training texts, and their scales."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rnn_torch.kernels import counts, strings
from rnn_torch.text import tokenizer
from rnn_torch.text.chunks import over_chunks
from rnn_torch.text.encoded import Array, Encoded
from rnn_torch.text.features import Shapes, TextFeatures
from rnn_torch.text.vocabulary import Vocabulary, as_name
from rnn_torch.text.word_features import WordFeatures, feature_lines


def word_names(words: Sequence[str]) -> list[str]:
    """The feature name of each word of a vector file or a ready vocabulary."""
    return [as_name(tokenizer.normalize(word).replace("\n", " ")) for word in words]


def _commonest(frequency: Array, most: int) -> Array:
    """Up to `most` ids, commonest first. The cut falls between counts, so it favours no class."""
    frequency[0] = 0
    reaching = np.bincount(frequency)[::-1].cumsum()[::-1]  # features with at least each count
    ids = np.flatnonzero(frequency >= max(1, int((reaching > most).sum())))
    return ids[np.argsort(-frequency[ids], kind="stable")]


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

    def scan(chunk: Sequence[str]) -> tuple[Array, ...]:
        codes = tokenizer.spaced(chunk, tokenizer_name)
        return codes, *strings.find_features(codes, np.array(shapes))

    seen, parts, sizes = Vocabulary(), [], []
    for codes, keys, spans, lengths in over_chunks(scan, texts):
        parts.append(seen.add(keys, codes, spans))
        sizes.append(lengths)
        if weighted:
            strings.drop_repeats(parts[-1], lengths)
    ids, lengths = np.concatenate(parts), np.concatenate(sizes)
    del parts

    chosen = _commonest(counts.occurrences(ids.ravel(), seen.size), most)
    vocabulary = _with_names(seen.subset(chosen), known)
    renumbered = np.zeros(seen.size, np.int32)
    renumbered[seen.find(vocabulary.keys())] = np.arange(1, vocabulary.size)
    renumbered[0] = 0
    ids = renumbered.take(ids)
    del seen

    scale = np.ones(vocabulary.size, np.float32)
    scale[0] = 0
    features = TextFeatures(vocabulary, scale, tokenizer_name, shapes, weighted, None)
    if weighted:
        features.length_offset = max(float(lengths.mean()), 1) / 10
        scale[1:] = _telling(ids, lengths, classes, vocabulary.size)[1:]
        sample = np.unique(np.linspace(0, len(texts) - 1, 1000).astype(int))
        squares = np.square(features.encode([texts[i] for i in sample]).scale, dtype=float)
        scale /= np.sqrt(squares.sum() / len(sample)) or 1  # so that a text's bag has norm about 1
    return features, features.finish(ids, lengths)


def _telling(ids: Array, lengths: Array, classes: Array, size: int) -> Array:
    """Large for a feature that leans to some class (its naive-Bayes log-ratio), small if common."""
    bounds = np.r_[0, lengths.cumsum()] * ids.shape[1]
    ends = np.r_[0, np.bincount(classes).cumsum()]
    mass = np.bincount(classes, lengths + 1)
    by_class = classes.argsort(kind="stable")
    spread = counts.class_spread(ids.ravel(), bounds, by_class, ends, mass / mass.mean(), size)
    frequency = counts.occurrences(ids.ravel(), size)
    spread[frequency == 0] = np.median(spread[frequency > 0]) if frequency.any() else 0
    return np.sqrt(2 * spread + 0.02) * (1 + frequency / 100) ** -0.25  # type: ignore[no-any-return]


def fit_word_features(
    sentences: Sequence[Sequence[str]], most: int, known: Sequence[str] = ()
) -> tuple[WordFeatures, Encoded]:
    words = Counter(word for sentence in sentences for word in sentence)
    names: Counter[str] = Counter()
    for word, count in words.items():
        for name in feature_lines(word).split("\n")[:-1]:
            names[name] += count
    vocabulary = _with_names(Vocabulary.of(name for name, _ in names.most_common(most)), known)
    scale = np.ones(vocabulary.size, np.float32)
    scale[0] = 0

    pieces = tokenizer.as_tokens(tokenizer.split(list(words), syllables=True))
    wholes = tokenizer.as_tokens(tokenizer.split(list(words), syllables=False))
    syllables = not any(a != b for a, b in zip(pieces, wholes, strict=True))
    features = WordFeatures(vocabulary, scale, syllables)
    return features, features.encode(sentences)
