"""What all pictures share: a place to draw, keys and ticks, and names as harmless labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from rsindep.phrases import tidy_name
from rsindep.report.palette import INK
from rsindep.report.summary import shared_start

INFORMATION = "Mutual information (nats)"
MOST_BARS = 20  # fit a picture with their names

_MOST_TICKS = 30  # names fit an axis in small type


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
    # About 30 letters fit side by side.
    if axis is axis.axes.xaxis and max(map(len, labels)) > max(30 / len(labels), 2):
        style |= {"rotation": 50, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axis.set_ticks(places, labels, **style)


def name_rows(ax: Axes, names: Sequence[Any] | np.ndarray) -> None:
    """Name horizontal bars, from the top down."""
    name_ticks(ax.yaxis, list(names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def name_cells(ax: Axes, names: Sequence[Any], most: int = _MOST_TICKS) -> None:
    """Name the rows and the columns of a square matrix."""
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, names, most)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(names) <= most:  # the cells are large enough for lines between them
        for lines in (ax.hlines, ax.vlines):
            lines(np.arange(0.5, len(names) - 1), -0.5, len(names) - 0.5, "white", linewidth=1)


def coordinate_ticks(ax: Axes, names: Sequence[str]) -> None:
    """A few map coordinates, written in full."""
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 4, 5, 10]))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_label_text(name, size="small")
    ax.tick_params(labelsize="small")


def key_beside(ax: Axes, marks: Sequence[Artist], names: Sequence[str], **options: Any) -> None:
    style = {"frameon": False, "fontsize": "small", "labelspacing": 0.35, "handlelength": 1.4}
    ax.legend(marks, names, loc="upper left", bbox_to_anchor=(1, 1), **style | options)


def colour_bar(ax: Axes, image: ScalarMappable, title: str, **options: Any) -> Colorbar:
    """A bar as high as the axes are drawn, also when their aspect is fixed."""
    bar = ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1)), label=title, **options)
    bar.ax.spines[:].set_visible(False)
    return bar


def write_in_cell(ax: Axes, row: int, column: int, text: str, on: Any, size: float) -> None:
    """Write in a matrix, in black or white, whichever shows on the colour `on`."""
    luma = 0.3 * on[0] + 0.59 * on[1] + 0.11 * on[2]
    ink = INK if luma > 0.5 else "white"
    ax.text(column, row, text, ha="center", va="center", color=ink, size=size, in_layout=False)
