"""What a classifier and a tagger answer."""

from typing import NamedTuple

NO_KNOWN_WORD = "no known word"


class Prediction(NamedTuple):
    label: str
    probability: float

    @property
    def known(self) -> bool:
        """Whether the text has a word that the model knows."""
        return True


class Guess(Prediction):
    """For a text with no known word. It tells little more than how common the label is."""

    __slots__ = ()

    @property
    def known(self) -> bool:
        return False


class Labels(NamedTuple):
    """Those that apply to a text, the likeliest first."""

    labels: list[str]
    probabilities: list[float]
    known: bool = True  # whether the text has a word that the model knows


class Entity(NamedTuple):
    """`text` is the input's [start:end]."""

    text: str
    type: str
    start: int
    end: int
    probability: float
