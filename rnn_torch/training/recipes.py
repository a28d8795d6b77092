"""The default settings, and how they follow the data's size. docs/recipe.md gives the reasons."""

import dataclasses
import math

from rnn_torch.options import Options
from rnn_torch.text.features import NGRAMS, NGRAMS_AND_PREFIXES, WORDS, Shapes

SMALL = 2_000_000  # characters; below this a fit is so quick that several can be tried
SHORT = 500  # characters in a mean text; a free recurrence can learn texts up to about this long
TABLE_NUMBERS = 16_000_000  # in the word table: 64 MB


@dataclasses.dataclass(frozen=True)
class Recipe:
    name: str
    model: str
    epochs: int
    lr: float
    batch_size: int = 32
    hidden_size: int = 32
    shapes: Shapes = WORDS
    weighted: bool = False  # features count once a text, scaled by how telling they are
    dropout: float = 0.0
    hide_rare: bool = False  # a feature seen n times is hidden at 1 in n + 1 of its uses
    textbook: bool = False  # one constant rate, no clipping, no sorting by length

    def most_features(self, width: int) -> int:
        return max(TABLE_NUMBERS // max(width, 16), 50_000)


@dataclasses.dataclass(frozen=True)
class Size:
    """All that the recipes know of the data. For a tagger, `characters` counts words."""

    rows: int
    characters: int
    classes: int

    @property
    def small(self) -> bool:
        return self.characters < SMALL


def candidates(model: str, size: Size, options: Options) -> list[Recipe]:
    """The recipes to try on validation data, the likeliest first."""
    if model == "window":
        recipes = [_window(size)]
    elif options.textbook:
        recipes = [Recipe("textbook", model, epochs=10, lr=0.01, batch_size=1, textbook=True)]
    else:
        bag = _bag(model, size, options)
        firm = dataclasses.replace(bag, name="firm", lr=3 * bag.lr)
        recipes = [bag, firm, _order(size)]
        if options.recipe:
            recipes = [recipe for recipe in recipes if recipe.name == options.recipe]
        else:
            ordered = model == "elman" and size.characters < SHORT * size.rows
            wanted = True, size.small and options.lr is None and options.optimizer == "sgd", ordered
            recipes = [recipe for recipe, keep in zip(recipes, wanted, strict=True) if keep]
    return [_overridden(recipe, options) for recipe in recipes]


def worth_trying(size: Size, best_accuracy: float, majority: float) -> bool:
    """On large data a further recipe is tried only if the first left most of the errors."""
    return size.small or 1 - best_accuracy > 0.75 * (1 - majority)


def _bag(model: str, size: Size, options: Options) -> Recipe:
    epochs = options.epochs or (6 if size.small else 2)
    distance = 8 if size.small and size.classes == 2 else 4  # however many epochs cover it
    return Recipe(
        "memory" if model == "elman" else "bag",
        model,
        epochs,
        lr=min(distance / epochs, 2.5),
        batch_size=32 if size.small or size.characters > SHORT * size.rows else 128,
        hidden_size=min(32 * math.ceil(size.classes / 16), 256),
        shapes=NGRAMS_AND_PREFIXES if size.small else NGRAMS,
        weighted=True,
    )


def _order(size: Size) -> Recipe:
    epochs = min(max(round(60_000 / size.rows), 3), 30)  # about 2,000 steps
    return Recipe("order", "elman", epochs, lr=0.3)


def _window(size: Size) -> Recipe:
    epochs = min(max(round(600_000 / size.characters), 6), 30)
    return Recipe(
        "window", "window", epochs, lr=0.5, batch_size=16, hidden_size=128, hide_rare=True
    )


_ADAPTIVE_LR = {"adagrad": 0.1, "adam": 0.01}


def _overridden(recipe: Recipe, options: Options) -> Recipe:
    recipe = dataclasses.replace(recipe, lr=_ADAPTIVE_LR.get(options.optimizer, recipe.lr))
    names = "epochs", "lr", "batch_size", "hidden_size", "dropout"
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    return dataclasses.replace(recipe, **given)
