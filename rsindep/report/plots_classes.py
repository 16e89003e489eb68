"""Pictures of a map's classes: their spectra, their areas, and a sample of them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from rsindep.report.canvas import BLUE, GREY, INK, axes_or_new, label, name_ticks
from rsindep.report.plots_accuracy import MOST_BARS, having, name_rows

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
    _add_key(ax, list(ax.lines), result)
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
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set(aspect="equal", xlabel="x", ylabel="y")
    _add_key(ax, dots, result)
    return ax


def _add_key(ax: Axes, drawn: Sequence[Artist], result: xr.Dataset) -> None:
    names = [label(name) for name in result["class"].values[:_MOST_KEYS]]
    ax.legend(
        drawn[:_MOST_KEYS],
        names,
        frameon=False,
        fontsize="small",
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
