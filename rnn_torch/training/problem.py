"""What is to be learned: the examples with their task and model, and the same as numbers."""

from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.data.vectors import Vectors
from rnn_torch.errors import InputError
from rnn_torch.models import recipes
from rnn_torch.models.recipes import Recipe, Settings, Size
from rnn_torch.models.registry import Architecture, Sizes
from rnn_torch.options import Options
from rnn_torch.tasks.task import Task, Truth
from rnn_torch.text.corpus import Corpus, Wanted, word_names

MAX_TABLE_NUMBERS = 1 << 30


class Problem(NamedTuple):
    task: Task
    architecture: Architecture
    options: Options
    train: Examples
    valid: Examples | None = None
    vocabulary: list[str] | None = None  # the only tokens to use
    vectors: Vectors | None = None

    @property
    def size(self) -> Size:
        characters = sum(map(len, self.task.plain_texts(self.train.texts)))
        return Size(len(self.train), characters, len(self.task.labels))


class Tokenised(NamedTuple):
    """A problem's training examples, in one recipe's features."""

    problem: Problem
    settings: Settings
    sizes: Sizes
    corpus: Corpus
    truth: Truth
    pretrained: Array | None  # (V, D), with zeros for the features that have no vector


def tokenise(problem: Problem, recipe: Recipe) -> Tokenised:
    task, architecture, options, train, _, vocabulary, vectors = problem
    settings = recipes.settings_for(recipe, problem.size, options)
    learned = embedding = settings.embedding_dim
    if vectors is not None:
        if learned is None:
            learned = 0 if options.freeze_vectors else settings.hidden_size
        embedding = learned + vectors.values.shape[1]
    sizes = Sizes(1, task.outputs, settings.hidden_size, embedding, options.radius)
    _, width = next(iter(architecture.shapes(sizes).values()))

    vector_names = word_names(vectors.words) if vectors else []
    known = word_names(vocabulary) if vocabulary else vector_names
    if len(known) * width > MAX_TABLE_NUMBERS:
        raise InputError(f"the word table would be over {MAX_TABLE_NUMBERS:,} numbers")
    closed = vocabulary or learned == 0
    wanted = Wanted(0 if closed else recipes.most_features(width), known)
    corpus = task.corpus(train.texts, settings, options, wanted)
    if not corpus.texts.ids.any():
        raise InputError(f"{train.source}: the texts are empty, or have no known word")

    pretrained, names = None, corpus.features.vocabulary
    if vectors is not None:
        pretrained = np.zeros((names.size, vectors.values.shape[1]), np.float32)
        pretrained[names.ids_of(vector_names)] = vectors.values
        pretrained[0] = 0
        if not pretrained.any():
            raise InputError("no token of --vocabulary has one of the --vectors")
    sizes = sizes._replace(features=names.size)
    return Tokenised(problem, settings, sizes, corpus, task.truth(train), pretrained)
