"""Pictures of maps, from a file or a lazy array of any size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from rsindep.labels.colours import REJECT_COLOUR
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.labels.rasters import distinct_codes, legend_of
from rsindep.report.canvas import (
    INFORMATION,
    axes_or_new,
    colour_bar,
    coordinate_ticks,
    key_beside,
    label,
)
from rsindep.report.palette import GREY, PALE, TO_BLUE, VERMILION
from rsindep.report.thumbnail import MapSource, Thumbnail, thumbnail

_MOST_KEYS = 24  # a longer key would be taller than the map
# A scale reaches at least this far, or it would give a map of noise the colours of a finding.
_LEAST_LOG_RATIO = 1.0  # values that go together 2.7 times as often as by chance
_LEAST_IN_WINDOWS = 0.3  # nats: twice what unrelated smooth bands get in narrow windows


def class_map(source: MapSource, *, ax: Axes | None = None) -> Axes:
    """A class map in its legend's colours. The key has the classes that show, up to 24."""
    small = thumbnail(source)
    valid = np.isfinite(small.values)
    codes, places = distinct_codes(small.values[valid], "the map")
    names, colours = _names_and_colours(codes, legend_of(small.band))
    picture = np.zeros((*valid.shape, 4), np.uint8)
    picture[valid] = np.rint(255 * to_rgba_array(colours))[places]
    ax = axes_or_new(ax, 7.5, 5)
    _draw(ax, small, picture)
    commonest = np.argsort(-np.bincount(places))[:_MOST_KEYS]
    keyed = sorted(commonest, key=codes.__getitem__)
    key_beside(
        ax,
        [Patch(facecolor=colours[at], edgecolor=GREY, linewidth=0.5) for at in keyed],
        [label(names[at]) for at in keyed],
        title=f"{len(keyed)} of {len(codes):,} classes" if len(keyed) < len(codes) else None,
    )
    return ax


def _names_and_colours(codes: list[int], known: Legend | None) -> tuple[list[str], list[str]]:
    if not codes:
        return [], []
    legend = Legend.from_codes(codes, known)
    style = dict(zip(legend.codes, zip(legend.names, legend.colours, strict=True), strict=True))
    if known:
        style[known.reject_code] = REJECT_NAME, REJECT_COLOUR
    return [style[code][0] for code in codes], [style[code][1] for code in codes]


def dependence_map(source: MapSource, *, ax: Axes | None = None) -> Axes:
    """The log density ratio, on a scale centred at 0: blue above, and red for unusual pixels."""
    small = thumbnail(source)
    reach = max(_stretch(np.abs(small.values))[1], _LEAST_LOG_RATIO)
    return _on_scale(ax, small, "Log density ratio (nats)", cmap="RdBu", clim=(-reach, reach))


def window_map(source: MapSource, *, ax: Axes | None = None) -> Axes:
    """The strength of a dependence within windows."""
    small = thumbnail(source)
    high = max(_stretch(small.values)[1], _LEAST_IN_WINDOWS)
    return _on_scale(ax, small, INFORMATION, cmap=TO_BLUE, clim=(0, high))


def continuous_map(
    source: MapSource,
    band: int = 1,
    *,
    limits: tuple[float, float] | None = None,
    colours: str | Colormap = "viridis",
    ax: Axes | None = None,
) -> Axes:
    """A quantity between `limits`, by default its 2nd and 98th percentiles.

    `band` is the number of a file's band, and `colours` a matplotlib colour map.
    """
    small = thumbnail(source, band)
    limits = limits or _stretch(small.values)
    return _on_scale(ax, small, label(small.name, 40), cmap=colours, clim=limits)


def _on_scale(ax: Axes | None, small: Thumbnail, title: str, **scale: Any) -> Axes:
    """The colour bar has arrows if some values lie beyond its ends."""
    ax, (low, high) = axes_or_new(ax, 6.8, 5), scale["clim"]
    is_cut = ((small.values < low) | (small.values > high)).any()
    image = _draw(ax, small, small.values, **scale)
    colour_bar(ax, image, title, extend="both" if is_cut else "neither")
    return ax


def outside_map(source: MapSource, band: int = 1, *, ax: Axes | None = None) -> Axes:
    """The layer of `regress` that marks pixels outside the training data."""
    return _flag_map(thumbnail(source, band), ["inside", "outside"], ax)


def change_map(source: MapSource, band: int = 2, *, ax: Axes | None = None) -> Axes:
    """The decision of `change`, which is a file's second band, or the variable `changed`."""
    return _flag_map(thumbnail(source, band), ["unchanged", "changed"], ax)


def _flag_map(small: Thumbnail, names: list[str], ax: Axes | None) -> Axes:
    colours = [PALE, VERMILION]
    kinds = np.select([small.values == 0, small.values > 0], [0, 1], 2)
    ax = axes_or_new(ax, 6.8, 5)
    _draw(ax, small, to_rgba_array([*colours, "none"])[kinds])
    key_beside(ax, [Patch(color=colour) for colour in colours], names)
    return ax


def _stretch(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return tuple(np.quantile(finite, [0.02, 0.98])) if finite.size else (0, 1)


def _draw(ax: Axes, small: Thumbnail, picture: np.ndarray, **scale: Any) -> AxesImage:
    """North up in map coordinates where the grid allows it, and else in rows and columns."""
    grid = small.grid
    extent: tuple[float, float, float, float] = 0, grid.width, grid.height, 0
    names = ["Column", "Row"]
    if small.is_placed:
        (left, top), (right, bottom) = grid.transform * (0, 0), grid.transform * grid.shape[::-1]
        extent, names = (left, right, bottom, top), ["x", "y"]
    image = ax.imshow(picture, extent=extent, interpolation="nearest", **scale)
    if small.is_placed:
        ax.set(xlim=sorted(extent[:2]), ylim=sorted(extent[2:]))
        if grid.crs and grid.crs.is_geographic:
            names = ["Longitude (degrees)", "Latitude (degrees)"]
            ax.set_aspect(1 / max(np.cos(np.radians(np.mean(extent[2:]))), 0.1))
        elif grid.crs and grid.crs.is_projected:
            names = [f"{name} ({label(grid.crs.linear_units)})" for name in ("Easting", "Northing")]
    coordinate_ticks(ax, names)
    ax.spines[:].set_visible(False)
    # No colour could stand for no data on every scale and in every legend.
    ax.patch.set(hatch="////", edgecolor=PALE, linewidth=0)
    return image
