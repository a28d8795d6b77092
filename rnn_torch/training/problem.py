"""What is to be learned: the examples with their task and model, and the same as numbers."""

import dataclasses
from typing import NamedTuple

import numpy as np

from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.data.hub import PieceVectors
from rnn_torch.data.vectors import Vectors
from rnn_torch.errors import InputError
from rnn_torch.models import recipes
from rnn_torch.models.recipes import Recipe, Settings, Size
from rnn_torch.models.registry import Architecture, Sizes
from rnn_torch.options import Options
from rnn_torch.tasks.task import Task, Truth
from rnn_torch.text.corpus import Corpus, Wanted, of_pieces, with_pieces, word_names
from rnn_torch.text.features import TextFeatures
from rnn_torch.text.word_features import WordFeatures
from rnn_torch.training.pretrained import principal_axes

MAX_TABLE_NUMBERS = 1 << 30
_NOT_FOR_THE_PARTNER = ["epochs", "lr", "batch_size", "hidden_size", "embedding_dim", "dropout"]
_NOT_FOR_THE_PARTNER += ["optimizer", "l2", "vectors", "freeze_vectors"]


class Taught(NamedTuple):
    """What a teacher adds to a problem."""

    teacher: str  # its name
    # Probabilities (N, C) for the training rows: for each part of the split, and then for no part.
    targets: list[Array]
    validates: bool = False  # the validation rows have its labels too
    from_pieces: bool = False  # the rows are sentences and clauses, which teach what "not" does


class Problem(NamedTuple):
    task: Task
    architecture: Architecture
    options: Options
    train: Examples
    valid: Examples | None = None
    vocabulary: list[str] | None = None  # the only tokens to use
    vectors: Vectors | PieceVectors | None = None
    partner: Architecture | None = None  # the default model, for a recipe that is joined with it
    test: Examples | None = None  # which `fit` never looks at
    rows: int = 0  # labelled rows of the data, however it came split
    taught: Taught | None = None

    @property
    def size(self) -> Size:
        characters = sum(map(len, self.task.plain_texts(self.train.texts)))
        return Size(len(self.train), characters, len(self.task.labels), self.task.several)

    def of_the_partner(self) -> "Problem":
        """The options that shape or tune a network are for the model that was asked for."""
        assert self.partner is not None
        defaults = {name: getattr(Options, name) for name in _NOT_FOR_THE_PARTNER}
        vectors = self.vectors if self.partner.recipes[0].axes else None  # if it is made for them
        options = dataclasses.replace(self.options, **defaults)
        return self._replace(
            architecture=self.partner, options=options, vectors=vectors, partner=None
        )


class Tokenised(NamedTuple):
    """A problem's training examples, in one recipe's features."""

    problem: Problem
    settings: Settings
    sizes: Sizes
    corpus: Corpus
    truth: Truth
    pretrained: Array | None  # (V, D), with zeros for the features that have no vector

    def for_part(self, part: int) -> "Tokenised":
        """With the labels of that part's teacher, if there is one. -1 is for no part."""
        if self.problem.taught is None:
            return self
        truth = self.problem.task.taught(self.problem.taught.targets[part])
        return self._replace(truth=truth._replace(weights=self.truth.weights))


def tokenise(problem: Problem, recipe: Recipe) -> Tokenised:
    task, options, train, vectors = problem.task, problem.options, problem.train, problem.vectors
    settings = recipes.settings_for(recipe, problem.size, options)
    sizes = Sizes(1, task.outputs, settings.hidden_size, settings.embedding_dim, options.radius)
    learned = settings.embedding_dim  # columns of the table, beside any pretrained ones
    if vectors is not None:
        if learned is None:
            learned = 0 if options.freeze_vectors or recipe.frozen_vectors else sizes.hidden
        width = vectors.values.shape[1]
        sizes = sizes._replace(embedding=learned + min(width, recipe.axes or width))

    pretrained: Array | None
    if not isinstance(vectors, PieceVectors):
        corpus, pretrained = _in_our_tokens(problem, settings, sizes, only_vectors=learned == 0)
    elif recipe.frozen_vectors:
        corpus, pretrained = of_pieces(train.texts, vectors.pieces, vectors.source), vectors.values
    else:
        own, _ = _in_our_tokens(problem, settings, sizes, only_vectors=False)
        corpus = with_pieces(own, train.texts, vectors.pieces, vectors.source)
        pretrained = vectors.values
    if not corpus.texts.ids.any():
        raise InputError(f"{train.source}: the texts are empty, or have no known word")

    sizes = sizes._replace(features=len(corpus.features.scale))
    if pretrained is not None and recipe.axes:
        pretrained = principal_axes(pretrained, recipe.axes, recipe.vector_size)
    if pretrained is not None and len(pretrained) < sizes.features:  # the pieces come last
        pretrained = np.pad(pretrained, [(sizes.features - len(pretrained), 0), (0, 0)])
    return Tokenised(problem, settings, sizes, corpus, task.truth(train), pretrained)


def _in_our_tokens(
    problem: Problem, settings: Settings, sizes: Sizes, only_vectors: bool
) -> tuple[Corpus, Array | None]:
    task, architecture, options, train = problem[:4]
    vocabulary, vectors = problem.vocabulary, problem.vectors
    _, width = next(iter(architecture.shapes(sizes).values()))
    vector_names = word_names(vectors.words) if isinstance(vectors, Vectors) else []
    known = word_names(vocabulary) if vocabulary else vector_names
    if len(known) * width > MAX_TABLE_NUMBERS:
        raise InputError(f"the word table would be over {MAX_TABLE_NUMBERS:,} numbers")
    most = (
        0 if vocabulary or only_vectors else recipes.most_features(settings.embedding_dim or width)
    )
    corpus = task.corpus(train.texts, settings, options, Wanted(most, known))
    if not isinstance(vectors, Vectors):
        return corpus, None

    assert isinstance(corpus.features, TextFeatures | WordFeatures)
    names = corpus.features.vocabulary
    pretrained = np.zeros((names.size, vectors.values.shape[1]), np.float32)
    pretrained[names.ids_of(vector_names)] = vectors.values
    pretrained[0] = 0
    if not pretrained.any():
        raise InputError("no token of --vocabulary has one of the --vectors")
    return corpus, pretrained
