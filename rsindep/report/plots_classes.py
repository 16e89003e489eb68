"""Pictures of a map's classes: their spectra, their areas, and a sample of them."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from rsindep.report.canvas import (
    MOST_BARS,
    axes_or_new,
    coordinate_ticks,
    key_beside,
    label,
    name_rows,
    name_ticks,
)
from rsindep.report.palette import BLUE, GREY, INK
from rsindep.report.plots_accuracy import having

_MOST_KEYS = 20  # a longer key would be taller than the picture
_MOST_MARKED_BANDS = 20  # markers on more would hide the lines


def spectra(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The mean spectrum of each cluster, from the result of `cluster_to_file`."""
    result = having(result, "spectrum", "the result of cluster_to_file")
    ax, bands = axes_or_new(ax, 7.5, 4), result["band"].values.tolist()
    marker = "o" if len(bands) <= _MOST_MARKED_BANDS else ""
    for values, colour in zip(result["spectrum"].values, result["colour"].values, strict=True):
        ax.plot(values, color=colour, marker=marker, markersize=4)
    name_ticks(ax.xaxis, bands, most=13)
    ax.set(xlabel="Band", ylabel="Mean value")
    key_beside(ax, ax.lines[:_MOST_KEYS], _names(result))
    return ax


def before_and_after(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The largest classes' areas before and after `tidy_to_file`."""
    result = result.isel({"class": np.argsort(-result["pixels_before"].values)[:MOST_BARS]})
    unit = "hectares" if result["hectares"].notnull().all() else "pixels"
    ax, places = axes_or_new(ax), np.arange(result.sizes["class"])
    ax.barh(places - 0.2, result[f"{unit}_before"], 0.4, color=GREY, label="before")
    ax.barh(places + 0.2, result[unit], 0.4, color=BLUE, label="after")
    name_rows(ax, result["class"].values)
    ax.set_xlabel(unit.capitalize())
    ax.legend(loc="lower right", frameon=False)
    return ax


def sample_points(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Where the points of `draw_sample_to_file` lie."""
    ax, dots = axes_or_new(ax, 7.5, 5), []
    for code, colour in zip(result["code"].values, result["colour"].values, strict=True):
        x, y = (result[axis].values[result["stratum"].values == code] for axis in "xy")
        dots.append(ax.scatter(x, y, 16, colour, edgecolors=INK, linewidths=0.3, rasterized=True))
    coordinate_ticks(ax, "xy")
    ax.set_aspect("equal")
    key_beside(ax, dots[:_MOST_KEYS], _names(result))
    return ax


def _names(result: xr.Dataset) -> list[str]:
    return [label(name) for name in result["class"].values[:_MOST_KEYS]]
