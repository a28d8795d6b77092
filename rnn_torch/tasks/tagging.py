"""Tagging the entities in a sentence: the task, and the trained model."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from manual.losses import log_softmax
from manual.words import Array
from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.data.labels import MAX_CLASSES
from rnn_torch.data.tags import spans, types_of
from rnn_torch.errors import InputError, require
from rnn_torch.kernels.cpu.decoding import best_tags
from rnn_torch.models.joined import Joined
from rnn_torch.models.network import Network
from rnn_torch.models.recipes import Settings
from rnn_torch.options import Options
from rnn_torch.prediction import Entity
from rnn_torch.scores import Scores, class_scores, f1_interval, figures
from rnn_torch.tasks.entities import entity_counts
from rnn_torch.tasks.model import Model, as_texts
from rnn_torch.tasks.task import Judgement, Task, Truth
from rnn_torch.text import corpus, tokenizer
from rnn_torch.text.interface import Header, Texts
from rnn_torch.text.word_features import WordFeatures, stretches
from rnn_torch.text.word_pieces import WordAndPieceFeatures

Sentences = Sequence[Sequence[str]]
PENALTIES = (0.0, 1.0, 2.0, 3.0, 4.0, 5.0)
FEW_ENTITIES = 3  # an epoch that loses only so many is no worse
USUAL_PENALTY = 1.0  # another must win on validation by about one standard error of the F1


def tag_set(types: Iterable[str]) -> list[str]:
    return ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "BI")]


@dataclasses.dataclass
class Tagging(Task):
    """`labels` are the network's tags: O, then B and I of each type, or O and I for one score."""

    name, family, takes, per_word = "tag", "tag", "tagged words", True
    features = WordFeatures, WordAndPieceFeatures
    options = ("entity",)

    labels: list[str]
    entity: str | None = None  # the only type that is reported; the others help to find it
    outside_penalty: float = USUAL_PENALTY  # taken from ln p(O), to trade precision for recall

    @property
    def yes_no(self) -> bool:
        return len(self.labels) == 2

    @property
    def outputs(self) -> int:
        return 1 if self.yes_no else len(self.labels)

    @property
    def reported(self) -> list[str]:
        return self.labels if self.entity is None else tag_set([self.entity])

    @classmethod
    def of(cls, examples: Examples, options: Options) -> tuple[Self, list[str]]:
        types = types_of([*{tag for tags in examples.labels for tag in tags}])
        if not 0 < 2 * len(types) < MAX_CLASSES:
            raise InputError(f"{examples.source} has {counted(len(types), 'entity type')}")
        if options.entity and options.entity not in types:
            raise InputError(f"--entity {options.entity!r} is not among the types {shown(types)}")
        note = f"{counted(len(examples), 'sentence')}, with the types {shown(types)}"
        return cls(tag_set(types), options.entity), [note]

    def truth(self, examples: Examples) -> Truth:
        """With one score, B-X is 1 and I-X is 2 here too."""
        types = types_of(self.labels) if self.yes_no else [tag[2:] for tag in self.labels[1::2]]
        number = {tag: i for i, tag in enumerate(tag_set(types))}
        for i, tags in enumerate(examples.labels):
            unknown = set(tags) - number.keys()
            if unknown and not (self.yes_no or self.entity):
                raise InputError(
                    f"{examples.where(i)}: this sentence has the type "
                    f"{shown(types_of([*unknown]))}, which was not in the training data "
                    f"({shown(types)})"
                )
        targets = [number.get(tag, 0) for tags in examples.labels for tag in tags]
        return Truth(np.array(targets, np.int64), _lengths(examples.labels))

    def plain_texts(self, texts: Sentences) -> list[str]:
        return [" ".join(words) for words in texts]

    def words(self, texts: Sentences, options: Options) -> list[list[str]]:
        return [[tokenizer.normalize(word) for word in words] for words in texts]

    def corpus(
        self, texts: Sentences, settings: Settings, options: Options, wanted: corpus.Wanted
    ) -> corpus.Corpus:
        return corpus.of_sentences(texts, wanted)

    def log_p(self, logits: Array) -> Array:
        s = logits.astype(float)
        return log_softmax(np.hstack([0 * s, s]) if self.yes_no else s)  # σ(s) is softmax(0, s)

    def decode(self, log_p: Array, lengths: Array) -> Array:
        log_p = log_p.copy()
        log_p[:, 0] -= self.outside_penalty
        return log_p.argmax(axis=1) if self.yes_no else best_tags(log_p, lengths)

    def as_reported(self) -> Array:
        """Each tag's number among the reported ones. Other types count as O."""
        reported = self.reported
        return np.array([reported.index(tag) if tag in reported else 0 for tag in self.labels])

    def reported_p(self, log_p: Array) -> Array:
        """(words, reported tags)"""
        if self.entity is None:
            return np.exp(log_p)
        return np.exp(log_p) @ np.eye(len(self.reported))[self.as_reported()]

    def judge(self, logits: Array, truth: Truth) -> Judgement:
        """By the F1 of all the types, at the best penalty."""
        log_p, judgements = self.log_p(logits), []
        for penalty in PENALTIES:
            task = dataclasses.replace(self, outside_penalty=penalty)
            tags = task.decode(log_p, truth.lengths)
            counts = entity_counts(truth.targets, tags, truth.lengths, len(self.labels) // 2)
            total = figures(*counts.sum(axis=0).tolist())
            head_start = 0.5 / math.sqrt(total["support"] + 1) if penalty == USUAL_PENALTY else 0
            slack = FEW_ENTITIES / max(total["support"] * truth.independent, 1)
            judgement = Judgement(task, np.array([1 - total["f1"]]), slack)
            judgements.append((total["f1"] + head_start, judgement))
        return max(judgements, key=lambda pair: pair[0])[1]

    def scores(self, logits: Array, truth: Truth) -> Scores:
        log_p, types = self.log_p(logits), [tag[2:] for tag in self.reported[1::2]]
        found = self.as_reported()[self.decode(log_p, truth.lengths)]
        if self.yes_no:  # each run of yes-words is one entity, as if all were I
            counts = entity_counts(truth.targets, 2 * found, truth.lengths, 1)
            true = truth.targets.clip(max=1)
        else:
            true = self.as_reported()[truth.targets]
            counts = entity_counts(true, found, truth.lengths, len(types))
        p_true = self.reported_p(log_p)[np.arange(len(true)), true]
        losses = -np.log(p_true.clip(min=np.finfo(float).tiny))
        scores = class_scores(losses, true, found, self.reported, truth.independent)

        right, predicted, gold = counts.sum(axis=0).tolist()
        by_type = zip(types, counts.tolist(), strict=True)
        scores["per_class"] = {kind: figures(*row) for kind, row in by_type if any(row)}
        scores["f1_interval"] = f1_interval(right, predicted, gold, truth.independent)
        scores["n"], scores["words"] = len(truth.lengths), len(true)
        return scores | figures(right, predicted, gold)

    def model(self, network: Network | Joined, backend: str) -> "Tagger":
        return Tagger(self, network, backend)

    def header(self) -> Header:
        return super().header() | {"entity": self.entity, "outside_penalty": self.outside_penalty}

    @classmethod
    def from_header(cls, header: Header) -> Self:
        task = cls(header["labels"], header["entity"], float(header["outside_penalty"]))
        tags = tag_set(tag[2:] for tag in task.labels[1::2])
        require(task.labels == (tags[::2] if task.yes_no else tags), "tags")
        require(task.entity is None or f"B-{task.entity}" in task.labels, "entity")
        require(math.isfinite(task.outside_penalty), "outside_penalty")
        return task


def _lengths(sentences: Sentences) -> Array:
    return np.array([len(words) for words in sentences], np.int64)


class Tagger(Model[list[Entity]]):
    task: Tagging
    chunk = 1 << 14  # words

    @property
    def labels(self) -> list[str]:
        return self.task.reported

    @property
    def features(self) -> WordFeatures:
        assert isinstance(self.network.features, WordFeatures)
        return self.network.features

    def _decoded(self, sentences: Sentences) -> tuple[list[list[str]], Array]:
        """Each sentence's tags, and each word's probability of the tag that it was given."""
        log_p, lengths = self.task.log_p(self.logits(sentences)), _lengths(sentences)
        numbers, labels = self.task.decode(log_p, lengths), self.labels
        tags = [labels[i] for i in self.task.as_reported()[numbers].tolist()]
        ends = lengths.cumsum().tolist()
        by_sentence = [tags[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return by_sentence, np.exp(log_p[np.arange(len(numbers)), numbers])

    def tag(self, sentences: Sentences) -> list[list[str]]:
        """A tag for each word of sentences that are already split."""
        sentences = list(sentences)
        if any(isinstance(words, str) for words in sentences):
            raise InputError("tag() takes lists of words; predict() takes raw text")
        return self._decoded(sentences)[0]

    def encode(self, texts: str | Texts) -> tuple[Array, ...]:
        """A row for each list of words, and for each line of a raw text, as in `predict`."""
        sentences: list[Sequence[str]] = []
        for text in [texts] if isinstance(texts, str) else texts:
            sentences += self.features.split(_lines(text)) if isinstance(text, str) else [text]
        return super().encode(sentences)

    def predict_proba(self, texts: str | Iterable[str]) -> list[Array]:
        """For each text (words, tags), with the columns in the order of `labels`."""
        lines = list(map(_lines, as_texts(texts)))
        sentences = self.features.split(list(itertools.chain.from_iterable(lines)))
        p = self.task.reported_p(self.task.log_p(self.logits(sentences)))
        last_lines = np.cumsum(list(map(len, lines)), dtype=int) - 1
        return np.split(p, _lengths(sentences).cumsum()[last_lines])[:-1]

    def _predict(self, texts: list[str]) -> list[list[Entity]]:
        places, lines = [], []  # each line's text, and where it starts there
        for number, text in enumerate(texts):
            start = 0
            for line in _lines(text):
                places.append((number, start))
                lines.append(line)
                start += len(line)
        sentences = self.features.split(lines)
        tags, p = self._decoded(sentences)
        p_by_line = np.split(p, _lengths(sentences).cumsum())
        found: list[list[Entity]] = [[] for _ in texts]
        for i, (number, start) in enumerate(places):
            found[number] += _entities(lines[i], start, sentences[i], tags[i], p_by_line[i])
        return found


def _lines(text: str) -> list[str]:
    """Each is a sentence of its own, so that no entity runs over a line break."""
    return text.splitlines(keepends=True) or [""]


def _entities(
    line: str, offset: int, words: Sequence[str], tags: Sequence[str], p: Array
) -> list[Entity]:
    """An entity is as likely as the least likely of its words' tags."""
    found = spans(tags)
    where = stretches(line, words) if found else []
    entities = []
    for first, after, kind in found:
        start, end = where[first][0], where[after - 1][1]
        probability = float(p[first:after].min())
        entities.append(Entity(line[start:end], kind, offset + start, offset + end, probability))
    return entities
