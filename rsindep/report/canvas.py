"""What all pictures share: colours, a place to draw, and users' names as harmless labels."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar

from rsindep.phrases import tidy_name
from rsindep.report.summary import shared_start

# From Okabe and Ito's palette, which is safe for colour-blind readers.
BLUE, ORANGE, VERMILION = "#0072b2", "#e69f00", "#d55e00"
GREY, INK = "#b8bec6", "#22272e"

_MOST_TICKS = 30


def axes_or_new(ax: Axes | None, width: float = 5.5, height: float = 4.4) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook shows by itself."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(name: Any, longest: int = 26) -> str:
    r"""A name on one short line, never read as mathtext. Both ends stay, as either may differ.

    >>> print(label("$x^$"), label("surface_reflectance_B11", 12))
    \$x^\$ surface…_B11
    """
    text, tail = tidy_name(str(name)), longest // 3
    if len(text) > longest:
        text = f"{text[: longest - tail - 1]}…{text[-tail:]}"
    return text.replace("$", r"\$")


def name_ticks(axis: Axis, names: Sequence[Any], most: int = _MOST_TICKS) -> None:
    """Name the places 0, 1, ... along an axis; of more than `most`, evenly spaced ones."""
    places = range(0, len(names), math.ceil(len(names) / most))
    start = shared_start(list(map(str, names)))
    labels = [label(str(names[at]).removeprefix(start), 20) for at in places]
    style: dict[str, Any] = {"fontsize": "small"} if len(labels) > 10 else {}
    if axis is axis.axes.xaxis and max(map(len, labels)) > max(30 / len(labels), 2):
        style |= {"rotation": 50, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axis.set_ticks(places, labels, **style)


def colour_bar(ax: Axes, image: ScalarMappable, title: str, **options: Any) -> Colorbar:
    """A bar as high as the axes are drawn, also when their aspect is fixed."""
    bar = ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1)), label=title, **options)
    bar.ax.spines[:].set_visible(False)
    return bar


def write_in_cell(ax: Axes, row: int, column: int, text: str, on: Any, size: float) -> None:
    """Write in a matrix, in black or white, whichever shows on the colour `on`."""
    is_light = 0.3 * on[0] + 0.59 * on[1] + 0.11 * on[2] > 0.5
    ink = INK if is_light else "white"
    ax.text(column, row, text, ha="center", va="center", color=ink, size=size, in_layout=False)
