"""Tokenises the training texts once, and numbers their commonest features.

Only the scales depend on the labels and on which rows are trained on; see scales.py.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.kernels.cpu import hashing, strings
from rnn_torch.text import tokenizer, word_features, word_pieces
from rnn_torch.text.chunks import over_chunks
from rnn_torch.text.encoded import Encoded
from rnn_torch.text.features import NgramSizes, TextFeatures
from rnn_torch.text.interface import Features
from rnn_torch.text.pieces import PieceFeatures, Pieces
from rnn_torch.text.scales import occurrences
from rnn_torch.text.vocabulary import Vocabulary, as_name
from rnn_torch.text.word_features import WordFeatures
from rnn_torch.text.word_pieces import WordAndPieceFeatures

ONE_PASS = 4_000_000  # characters; up to here, numbering every rare n-gram is cheaper than a sketch
SKETCH_SLACK = 1.5  # times as many features as wanted pass the sketch, whose counts can be too high
SKETCH_SAMPLE = 8  # one bucket in so many tells how the counts are spread
RENUMBERED_AT_ONCE = 1 << 18  # NumPy makes a 64-bit copy of the ids that it looks up


class Corpus(NamedTuple):
    features: Features  # with every scale 1
    texts: Encoded
    needed: Array  # (V,): how often a feature must occur in training to be used; 0 if always


class Wanted(NamedTuple):
    """The `most` commonest features are kept, and all the `known` names."""

    most: int
    known: Sequence[str] = ()


def word_names(words: Iterable[str]) -> list[str]:
    """The feature name of each word of a vector file or a ready vocabulary."""
    return [as_name(tokenizer.normalize(word).replace("\n", " ")) for word in words]


def _least_count(histogram: Array, most: float) -> int:
    """The lowest count that no more than `most` reach. A cut between counts favours no class."""
    return max(1, int((histogram[::-1].cumsum() > most).sum()))


def _numbered(
    features: TextFeatures, texts: Sequence[str], most: int
) -> tuple[Vocabulary, Array, Array]:
    """(vocabulary, ids, lengths), with at least the `most` commonest features.

    Most n-grams occur once, so in a large corpus a first pass finds those in a sketch of counts.
    """
    characters = sum(map(len, texts))
    if characters <= ONE_PASS:
        (keys, spans, lengths), codes = features.scan(texts)
        seen = Vocabulary()
        return seen, seen.add(keys, codes, spans), lengths

    sketch, lengths_by_chunk = np.zeros(1 << (characters // 2).bit_length(), np.uint8), []
    for found, _ in over_chunks(features.scan, texts):
        hashing.tally(sketch, found.keys.ravel())
        lengths_by_chunk.append(found.lengths)
    lengths = np.concatenate(lengths_by_chunk)
    histogram = np.bincount(sketch[: len(sketch) // SKETCH_SAMPLE]) * SKETCH_SAMPLE
    least = min(_least_count(histogram, most * SKETCH_SLACK), hashing.MAX_TALLY)

    def common(chunk: Sequence[str]) -> tuple[strings.Found, Array]:
        found, codes = features.scan(chunk)
        hashing.drop_rare(found.keys.ravel(), sketch, least)
        return found, codes

    seen, ids, end = Vocabulary(), np.empty((lengths.sum(), len(features.ngram_sizes)), np.int32), 0
    for (keys, spans, _), codes in over_chunks(common, texts):
        ids[end : end + len(keys)] = seen.add(keys, codes, spans)
        end += len(keys)
    return seen, ids, lengths


def _with_names(vocabulary: Vocabulary, names: Sequence[str]) -> Vocabulary:
    return Vocabulary.of(dict.fromkeys([*vocabulary.names()[1:], *names])) if names else vocabulary


def _unit_scales(size: int) -> Array:
    scale = np.ones(size, np.float32)
    scale[0] = 0
    return scale


def _corpus(
    features: TextFeatures | WordFeatures, texts: Encoded, needed: Array, known: Sequence[str]
) -> Corpus:
    if known:
        needed[features.vocabulary.ids_of(known)] = 0
    return Corpus(features, texts, needed)


def _closed(features: Features, texts: Sequence[str]) -> Corpus:
    """For features that do not depend on the texts."""
    parts = list(over_chunks(features.encode, texts))
    ids = np.concatenate([part.ids for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    needed = np.zeros(len(features.scale), int)
    return Corpus(features, Encoded.end_to_end(ids, lengths, features.scale), needed)


def of_pieces(texts: Sequence[str], pieces: Pieces, source: str) -> Corpus:
    features = PieceFeatures(pieces, _unit_scales(pieces.size), source)
    corpus = _closed(features, texts)
    if 2 * np.count_nonzero(corpus.texts.lengths) >= len(texts):
        return corpus
    features.skips_unknown = False  # in a script that the table lacks, letters are all there is
    return _closed(features, texts)


def of_texts(
    texts: Sequence[str], tokenizer_name: str, ngram_sizes: NgramSizes, once: bool, wanted: Wanted
) -> Corpus:
    features = TextFeatures(
        Vocabulary(), np.zeros(1, np.float32), tokenizer_name, ngram_sizes, once
    )
    if not wanted.most:
        features.vocabulary = _with_names(features.vocabulary, wanted.known)
        features.scale = _unit_scales(features.vocabulary.size)
        return _closed(features, texts)

    seen, ids, lengths = _numbered(features, texts, wanted.most)
    counts = occurrences(Encoded.end_to_end(ids, lengths, np.empty(seen.size)))
    counts[0] = 0
    least = _least_count(np.bincount(counts[1:]), wanted.most)
    chosen = np.flatnonzero(counts >= least)
    chosen = chosen[np.argsort(-counts[chosen], kind="stable")]  # common rows lie side by side

    features.vocabulary = _with_names(seen.subset(chosen), wanted.known)
    features.scale = _unit_scales(features.vocabulary.size)
    new_ids = np.append(np.int32(0), features.vocabulary.find(seen.keys()))
    for start in range(0, len(ids), RENUMBERED_AT_ONCE):
        some = ids[start : start + RENUMBERED_AT_ONCE]
        some[...] = new_ids.take(some)
    encoded = Encoded.end_to_end(ids, lengths, features.scale)
    return _corpus(features, encoded, np.full(len(features.scale), least), wanted.known)


def of_sentences(sentences: Sequence[Sequence[str]], wanted: Wanted) -> Corpus:
    lines, places, _ = word_features.scan(sentences)
    uses = np.bincount(places[places >= 0]).tolist()
    names: Counter[str] = Counter()
    for name, count in zip(lines.split("\n"), uses, strict=False):
        if count:
            names[name] += count
    commonest = Vocabulary.of(name for name, _ in names.most_common(wanted.most))
    vocabulary = _with_names(commonest, wanted.known)

    words = list({word for sentence in sentences for word in sentence})
    pieces = tokenizer.as_tokens(tokenizer.split(words, syllables=True))
    wholes = tokenizer.as_tokens(tokenizer.split(words, syllables=False))
    features = WordFeatures(vocabulary, _unit_scales(vocabulary.size), syllables=pieces == wholes)
    needed = np.ones(vocabulary.size, int)
    return _corpus(features, features.encode(sentences), needed, wanted.known)


def with_pieces(
    corpus: Corpus, sentences: Sequence[Sequence[str]], pieces: Pieces, source: str
) -> Corpus:
    """A tagger's corpus, with a pretrained model's pieces as further features of each word."""
    own = corpus.features
    assert isinstance(own, WordFeatures)
    scale = np.append(own.scale, _unit_scales(pieces.size) / word_pieces.SLOTS)
    features = WordAndPieceFeatures(own.vocabulary, scale, own.syllables, pieces, source)
    ids = np.hstack([corpus.texts.ids, features.piece_ids(sentences)])
    texts = corpus.texts._replace(ids=ids, feature_scale=scale)
    return Corpus(features, texts, np.pad(corpus.needed, (0, pieces.size)))
