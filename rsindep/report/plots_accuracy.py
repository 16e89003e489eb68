"""Pictures of how well a model, a map or a choice of bands does."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

import rsindep
from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.report.canvas import (
    MOST_BARS,
    axes_or_new,
    colour_bar,
    label,
    name_cells,
    name_rows,
    write_in_cell,
)
from rsindep.report.palette import BLUE, FAINT, GREY, INK, SLATE, VERMILION
from rsindep.report.summary import number

if TYPE_CHECKING:
    from rsindep.learning.model import Model

_MOST_WRITTEN = 20  # classes; with more, the counts do not fit their cells
_WRONG_TO_RIGHT = LinearSegmentedColormap.from_list("wrong to right", [VERMILION, FAINT, BLUE])


def confusion_matrix(result: "xr.Dataset | Model", *, ax: Axes | None = None) -> Axes:
    """The counts of an assessment or a model, shaded by their share of each true class.

    Right counts are blue, and errors vermilion.
    """
    result = having(result, "confusion", "a model or the result of assess")
    counts, names = result["confusion"].values, result["mapped"].values.tolist()
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    shares = np.where(np.eye(len(names)), shares, -shares)
    side = float(np.clip(2.5 + 0.35 * len(names), 4.4, 8))
    ax = axes_or_new(ax, side + 1, side)
    image = ax.imshow(shares, _WRONG_TO_RIGHT, vmin=-1, vmax=1, interpolation="nearest")
    bar = colour_bar(ax, image, "Share of the true class")
    bar.set_ticks([-1, -0.5, 0, 0.5, 1], labels=["100%", "wrong", "0", "right", "100%"])
    name_cells(ax, names)
    ax.set(xlabel="True class", ylabel="Mapped as")
    if len(names) <= _MOST_WRITTEN:
        # The axes are about as wide as 50 digits of 9 points.
        size = min(9, 460 / len(names) / max(len(str(counts.max())), 3))
        for row, column in np.argwhere(counts):
            colour = image.to_rgba(shares[row, column])
            write_in_cell(ax, row, column, str(counts[row, column]), colour, size)
    return ax


def class_areas(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The largest classes' estimated areas and 95% intervals, beside their mapped areas."""
    result = having(result, "area_share", "the result of assess with probability_sample")
    result = result.isel({"class": np.argsort(-result["area_share"].values)[:MOST_BARS]})
    in_hectares = bool(result["area"].notnull().any())
    area = "area" if in_hectares else "area_share"
    ax = axes_or_new(ax)
    places = np.arange(result.sizes["class"])
    if in_hectares:
        ax.barh(places, result["mapped_area"], 0.6, color=GREY, label="mapped")
    margins = result[f"{area}_margin"]
    ax.errorbar(
        result[area], places, xerr=margins, fmt="o", color=BLUE, capsize=3, label="estimated"
    )
    name_rows(ax, result["class"].values)
    ax.set(xlabel="Area (ha)" if in_hectares else "Share of the map", xlim=(0, None))
    ax.legend(loc="lower right", frameon=False)
    return ax


def selection_curve(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Held-out accuracy against the number of bands or, where there is none, the summed gain."""
    result = having(result, "gain", "the result of select_bands")
    ax = axes_or_new(ax)
    if "accuracy" in result:
        curve, title = result["accuracy"].values, "Held-out accuracy"
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        curve, title = result["gain"].values.cumsum(), "Summed gain (nats)"
    tried = np.flatnonzero(np.isfinite(curve))
    ax.plot(tried + 1, curve[tried], "o-", color=BLUE, markersize=5 if len(tried) < 40 else 0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of bands, k", ylabel=title, xlim=(0.5, len(curve) + 0.5))
    ax.grid(axis="y", alpha=0.3)
    if len(curve) <= MOST_BARS:
        added = ax.secondary_xaxis("top")
        names = [label(name, 16) for name in result["band"].values]
        style: dict[str, Any] = {"rotation": 50, "ha": "left", "rotation_mode": "anchor"}
        added.set_xticks(range(1, len(names) + 1), names, size="small", **style)
    return ax


def relevance(result: "xr.Dataset | Model", *, ax: Axes | None = None) -> Axes:
    """The bands that a model relies on most, beside a generated band of noise."""
    result = having(result, "relevance", "a model or a selection with relevance")
    order = np.argsort(-result["relevance"].values)[:MOST_BARS]
    control, total = result["control_relevance"].item(), result.sizes["band"]
    ax = axes_or_new(ax)
    values = result["relevance"].values[order]
    ax.barh(range(len(order)), values, 0.7, color=[BLUE if x > control else GREY for x in values])
    ax.axvline(control, color=SLATE, linestyle="--", label=f"noise: {number(control)}")
    name_rows(ax, result["band"].values[order])
    ax.set_xlabel("Relevance (rise in held-out Brier score)")
    if len(order) < total:
        ax.set_ylabel(f"The first {len(order)} of {total:,} bands")
    ax.legend(loc="lower right", frameon=False)
    return ax


def observed_predicted(
    result: xr.Dataset, target: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each sample's held-out prediction against its value, for a `target` or else the first."""
    result = having(result, "predicted", "the result of regress_to_file")
    targets = result["target"].values.tolist()
    if target is not None and target not in targets:
        raise InputError(f"the targets are {list_names(targets)}, not {target!r}")
    result = result.sel(target=target or targets[0])
    observed, predicted = result["observed"].values, result["predicted"].values
    ax = axes_or_new(ax, 4.8, 4.6)
    # The more points, the fainter each, so that their crowding shows.
    opacity = float(np.clip(12 / len(observed) ** 0.5, 0.08, 0.8))
    ax.scatter(observed, predicted, 14, BLUE, alpha=opacity, linewidths=0, rasterized=True)
    both = (*ax.get_xlim(), *ax.get_ylim())
    limits, name = (min(both), max(both)), label(result["target"].item())
    ax.plot(limits, limits, color=INK, linewidth=0.8)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel=f"Observed {name}", ylabel="Predicted, held out")
    ax.set_title(f"RMSE {result['rmse'].item():.4g}, R² {number(result['r_squared'].item(), 2)}")
    return ax


def having(result: Any, variable: str, needed: str) -> xr.Dataset:
    """The result, or a model's accuracy, if it has the variable that a picture needs."""
    if not isinstance(result, xr.Dataset) and isinstance(result, rsindep.Model):
        result = result.accuracy
    if not isinstance(result, xr.Dataset) or variable not in result:
        raise InputError(f"this picture needs {needed}")
    return result
