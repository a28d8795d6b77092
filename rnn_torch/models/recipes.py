"""The table of recipes, and how their settings follow the data. docs/recipes.md says why."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from rnn_torch.models import initial
from rnn_torch.options import Options
from rnn_torch.text.features import NGRAMS, PREFIXES, WORDS, NgramSizes

TABLE_NUMBERS = 16_000_000  # in the word table: 64 MB
MIN_WIDTH, MIN_FEATURES = 16, 50_000  # a narrow or a wide table keeps features as if it were not
PREFIXES_UP_TO = 1_000_000  # characters a class; by then whole words have been seen often enough
BATCH_CHARACTERS = (
    20_000  # a batch grows only until Python's cost a step is lost among the kernels'
)
# Fitted to validation accuracy, which is flat within a factor of two of the best rate.
USUAL_ROWS, ROWS_POWER, CLASSES_POWER, MOST_GROWTH = 7000, 0.25, 0.25, 6
# Characters, over all epochs, that a network over vectors reads. On so much text the n-gram model
# has caught up with it, and more work gained nothing on validation.
MOST_READING = 40_000_000
USUAL_RATES = {"sgd": 0.1, "adagrad": 0.1, "adam": 0.01}  # for a recipe that was made for another


class Size(NamedTuple):
    """All that the recipes know of the data. For a tagger, `characters` counts words."""

    rows: int
    characters: int
    classes: int
    several: bool = False  # labels on a text


class Span(NamedTuple):
    least: int
    most: int

    def clip(self, value: float) -> int:
        return min(max(round(value), self.least), self.most)


@dataclasses.dataclass(frozen=True)
class Recipe:
    name: str
    start: Callable[[initial.Facts], initial.Start] = initial.small  # first weights, and rates
    rate: float = 0.3  # at the first step; it falls in a line to 0
    epochs: Span = Span(3, 30)
    one_epoch_rows: int = 60_000  # so many would need one epoch, and fewer need more,
    epochs_power: float = 1  # by this power of the ratio
    classes_power: float = 0  # more classes need more epochs too, by this power
    batch_size: Span = Span(32, 32)
    least_steps: int = 20  # an epoch; a batch grows only as far as leaves this many
    hidden_size: int = 32
    embedding_dim: int | None = None
    ngram_sizes: NgramSizes = WORDS
    optimizer: str = "sgd"
    pool: str = "last"
    evidence: bool = False  # adds up weighted n-grams; see `_for_evidence`
    calibrated: bool = False  # its logits are scaled to suit the validation data
    joined: bool = False  # with the task's plainer model, by adding their logits
    frozen_vectors: bool = False  # its input is the vectors alone
    axes: int = 0  # if not 0, pretrained vectors are turned to at most so many principal axes
    vector_size: float = 1  # and scaled to this deviation
    noise: float = 0  # times the vector of a random token is added to each token's in training
    decay: float = 0  # times the rate, W_xh shrinks at each step: it would learn the rows by heart
    dropout: float = 0
    hide_rare: bool = False  # a feature seen n times is hidden at 1 in n + 1 of its uses
    longest: float = 0  # as a later recipe, it is for texts of fewer characters on average,
    least_rows: int = 0  # and for at least so many
    textbook: bool = False  # one constant rate, no clipping or sorting, one split, the last epoch

    def suits(self, size: Size) -> bool:
        """As a later recipe."""
        return size.characters < self.longest * size.rows and size.rows >= self.least_rows


MEMORY = Recipe(
    "memory",
    initial.memory,
    rate=8,
    epochs=Span(2, 8),
    one_epoch_rows=500_000,
    epochs_power=0.3,
    batch_size=Span(32, 128),
    ngram_sizes=NGRAMS,
    evidence=True,
    calibrated=True,
)
FIRM = dataclasses.replace(MEMORY, name="firm", rate=3 * MEMORY.rate)
BAG = dataclasses.replace(MEMORY, name="bag", start=initial.bag)
ORDER = Recipe("order", initial.orthogonal, longest=500)
TEXTBOOK = Recipe(
    "textbook",
    initial.textbook,
    rate=0.0003,
    epochs=Span(10, 300),
    one_epoch_rows=4000,
    batch_size=Span(1, 1),
    textbook=True,
)
TOY = dataclasses.replace(TEXTBOOK, start=initial.toy, rate=0.01)
TOY_WORDS = 200  # different ones, at most
POOLED = Recipe(
    "pooled",
    initial.pooled,
    rate=0.0016,
    epochs=Span(2, 30),
    one_epoch_rows=600_000,
    classes_power=0.15,
    epochs_power=0.4,
    batch_size=Span(32, 128),
    least_steps=600,
    hidden_size=128,
    optimizer="adam",
    pool="max",
    calibrated=True,
    joined=True,
    frozen_vectors=True,
    axes=384,  # more would cost time in proportion, and gained nothing on validation
    noise=0.6,
    decay=3,
)
GATED = Recipe(
    "gated",
    initial.gated,
    rate=0.003,
    epochs=Span(2, 30),
    one_epoch_rows=300_000,
    epochs_power=0.4,
    batch_size=POOLED.batch_size,
    least_steps=POOLED.least_steps,
    hidden_size=64,
    embedding_dim=32,
    optimizer="adam",
    pool="max",
    calibrated=True,
    joined=True,
    hide_rare=True,
)
GATED_POOLED = dataclasses.replace(
    POOLED, start=initial.gated, rate=0.002, hidden_size=64, decay=1.5
)
# Many short texts teach the gates to carry a verdict to the end, and to overturn it.
LAST = dataclasses.replace(
    GATED_POOLED,
    name="last",
    epochs=Span(5, 30),
    rate=0.003,
    hidden_size=128,
    pool="last",
    decay=0.5,
    least_rows=30_000,
    longest=200,
)
WINDOW = Recipe(
    "window",
    initial.window,
    rate=0.5,
    epochs=Span(6, 30),
    one_epoch_rows=27_000,
    batch_size=Span(16, 16),
    hidden_size=128,
    embedding_dim=64,
    hide_rare=True,
    axes=128,
    vector_size=0.5,
)
TWO_WAY = Recipe(
    "two-way",
    initial.two_way,
    rate=0.004,
    epochs=Span(4, 30),
    one_epoch_rows=3_000_000,
    epochs_power=0.3,
    batch_size=Span(4, 16),
    hidden_size=96,
    embedding_dim=64,
    optimizer="adam",
    calibrated=True,
    joined=True,
    dropout=0.25,
    hide_rare=True,
    axes=192,
)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A recipe at one size of data, with the user's options laid over it."""

    recipe: Recipe
    epochs: int
    lr: float
    batch_size: int
    hidden_size: int
    embedding_dim: int | None
    ngram_sizes: NgramSizes
    optimizer: str
    dropout: float


def most_features(width: int) -> int:
    return max(TABLE_NUMBERS // max(width, MIN_WIDTH), MIN_FEATURES)


def settings_for(recipe: Recipe, size: Size, options: Options) -> Settings:
    texts_a_batch = min(
        size.rows / recipe.least_steps, BATCH_CHARACTERS * size.rows / (size.characters + 1)
    )
    epochs = (recipe.one_epoch_rows / size.rows) ** recipe.epochs_power
    epochs *= (size.classes / 2) ** recipe.classes_power
    settings = Settings(
        recipe,
        epochs=options.epochs or recipe.epochs.clip(epochs),
        lr=recipe.rate,
        batch_size=recipe.batch_size.clip(texts_a_batch),
        hidden_size=recipe.hidden_size,
        embedding_dim=recipe.embedding_dim,
        ngram_sizes=recipe.ngram_sizes,
        optimizer=options.optimizer or recipe.optimizer,
        dropout=recipe.dropout,
    )
    if recipe.evidence:
        settings = _for_evidence(settings, size)
    if recipe.frozen_vectors and size.several:
        settings = _for_rare_labels(settings, options)
    if recipe.frozen_vectors:
        settings = _for_much_text(settings, size, options)
    given = (
        {} if settings.optimizer == recipe.optimizer else {"lr": USUAL_RATES[settings.optimizer]}
    )
    for name in "lr", "batch_size", "hidden_size", "embedding_dim", "dropout":
        if getattr(options, name) is not None:
            given[name] = getattr(options, name)
    return dataclasses.replace(settings, **given)  # type: ignore[arg-type]


def _for_evidence(settings: Settings, size: Size) -> Settings:
    """The rate is shared among the epochs. More classes and fewer rows each call for more of it."""
    rivals = 2 if size.several else size.classes  # a sigmoid answers only yes or no
    more = (rivals / 2) ** CLASSES_POWER * (USUAL_ROWS / size.rows) ** ROWS_POWER
    prefixes = PREFIXES if size.characters < PREFIXES_UP_TO * size.classes else ()
    return dataclasses.replace(
        settings,
        lr=settings.lr
        * min(more, MOST_GROWTH)
        / max(settings.epochs, settings.recipe.epochs.least),
        hidden_size=initial.hidden_size_for(size.classes),
        ngram_sizes=(*settings.ngram_sizes, *prefixes),
    )


def _for_rare_labels(settings: Settings, options: Options) -> Settings:
    """A rare label needs units of its own, more and smaller steps to find them, and less decay."""
    epochs = settings.recipe.epochs.clip(2 * settings.epochs)
    return dataclasses.replace(
        settings,
        recipe=dataclasses.replace(settings.recipe, decay=settings.recipe.decay / 3),
        epochs=options.epochs or epochs,
        lr=settings.lr * settings.epochs / max(epochs, settings.epochs),
        hidden_size=2 * settings.hidden_size,
    )


def _for_much_text(settings: Settings, size: Size, options: Options) -> Settings:
    """Fewer epochs and, once they are under the recipe's least, half of the vectors' axes."""
    recipe, affordable = settings.recipe, MOST_READING / max(size.characters, 1)
    if affordable < recipe.epochs.least:
        recipe = dataclasses.replace(recipe, axes=recipe.axes // 2)
    # A maximum is learned in one pass. Carrying a verdict to the end takes all of its epochs.
    allowed = recipe.epochs._replace(least=1) if recipe.pool == "max" else recipe.epochs
    epochs = options.epochs or min(settings.epochs, allowed.clip(affordable))
    return dataclasses.replace(settings, recipe=recipe, epochs=epochs)
