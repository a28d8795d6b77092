"""Charts as images inside a page. matplotlib is imported only when one is drawn."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from manual.words import Array
from rnn_torch.data.examples import shortened
from rnn_torch.pages.html import COLOURS, text
from rnn_torch.terminal import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NAMED_WORDS = 60  # on an axis; of more, only some are named
DOTTED = 60  # points on a line that are each marked
LEAST_SPAN = 100  # of a log scale, so that a small change looks small
WIDE, HALF = (10, 3), (4.8, 3)  # inches
PALE = "#9cc3e6"
ERROR_RANGE = 1e-17, 1e3  # a log scale has no place for 0 or infinity
# The browser sets the text, in its own fonts, which have Korean too.
_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "svg.hashsalt": ""}


@contextlib.contextmanager
def _figure(size: tuple[float, float]) -> Iterator["Figure"]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure(size, layout="constrained")


@contextlib.contextmanager
def _axes(size: tuple[float, float]) -> Iterator["Axes"]:
    with _figure(size) as figure:
        yield figure.subplots()


def _svg(figure: "Figure") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()


def image(svg: bytes, description: str) -> str:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return f'<img class="chart" alt="{text(description)}" src="{source}">'


def _image(ax: "Axes", description: str) -> str:
    return image(_svg(cast("Figure", ax.figure)), description)


def _name_the_words(ax: "Axes", words: Sequence[str]) -> None:
    places = range(0, len(words), (len(words) - 1) // NAMED_WORDS + 1)
    names = [printable(shortened(words[t], 16)) for t in places]
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(words) - 0.5)


def _line(
    ax: "Axes", y: Sequence[float] | Array, colour: str, name: str = "", first: int = 0
) -> None:
    marker = "o" if len(y) <= DOTTED else ""
    ax.plot(range(first, first + len(y)), y, marker=marker, markersize=4, color=colour, label=name)
    ax.grid(axis="y", color="#e5e5e5")


def curves(lines: Mapping[str, Sequence[float]]) -> str:
    """Over the epochs."""
    with _axes(HALF) as ax:
        for (name, values), colour in zip(lines.items(), COLOURS, strict=False):
            _line(ax, values, colour, name, first=1)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set_xlabel("epoch")
        ax.legend(frameon=False)
        return _image(ax, " and ".join(lines))


def probabilities(words: Sequence[str], p: Array) -> str:
    with _axes(WIDE) as ax:
        ax.axhline(0.5, color="#777", linestyle="--", linewidth=1)
        _line(ax, p, COLOURS[0])
        ax.set(ylim=(-0.03, 1.03), yticks=[0, 0.25, 0.5, 0.75, 1], ylabel="probability")
        _name_the_words(ax, words)
        return _image(ax, "the probability after each word")


def gradient(words: Sequence[str], norms: Array) -> str:
    norms = norms.clip(min=np.finfo(float).tiny)
    with _axes(WIDE) as ax:
        _line(ax, norms, COLOURS[0])
        lowest = min(norms.min(), norms.max() / LEAST_SPAN)
        ax.set(yscale="log", ylim=(lowest / 2, norms.max() * 2), ylabel="‖dL/dh‖")
        ax.yaxis.set_major_formatter("{x:g}")
        _name_the_words(ax, words)
        return _image(ax, "the gradient at each word")


def states(words: Sequence[str], values: Array) -> str:
    """Values (units, words) from -1 to 1."""
    from matplotlib.colors import LinearSegmentedColormap

    shades = LinearSegmentedColormap.from_list("", [COLOURS[1], "white", COLOURS[0]])
    with _axes((WIDE[0], 4)) as ax:
        ax.imshow(values, shades, vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
        ax.set_ylabel("unit")
        _name_the_words(ax, words)
        return _image(ax, "the hidden states")


def twins(
    losses: Mapping[str, Sequence[float]], errors: Mapping[str, Sequence[float]], tolerance: float
) -> bytes:
    """As SVG: the two twins' loss curves over each other, and each gradient's error by step."""
    with _figure((WIDE[0], 3.4)) as figure:
        left, right = figure.subplots(1, 2)
        steps = range(1, len(losses["torch"]) + 1)
        left.plot(steps, losses["torch"], color=PALE, linewidth=4, label="torch: autograd")
        left.plot(steps, losses["manual"], color=COLOURS[1], linewidth=1, label="manual: by hand")
        left.set(title="Each twin trains on its own gradients", xlabel="step of SGD")
        left.set(ylabel="training loss", ylim=(0, None))
        left.legend(frameon=False, loc="upper right")

        shown = {name: np.clip(values, *ERROR_RANGE) for name, values in errors.items()}
        for name, values in shown.items():
            right.semilogy(steps, values, linewidth=1, label=f"d{name}")
        right.axhline(tolerance, color="#777", linestyle="--", linewidth=1, label="allowed")
        right.set(title="Their gradients, on the same weights", xlabel="step of SGD")
        highest = max(tolerance, *map(max, shown.values()))
        right.set(ylabel="relative error", ylim=(ERROR_RANGE[0], highest * 1e5))  # legend's room
        right.yaxis.set_major_formatter("{x:.0e}")
        right.yaxis.set_minor_formatter("")
        right.legend(frameon=False, ncols=4, loc="upper center", columnspacing=1)
        return _svg(figure)
