"""Pictures of an independence test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, PowerNorm, to_rgba
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from rsindep.dependence.evidence import evidence_for
from rsindep.dependence.records import TestedPair
from rsindep.errors import InputError
from rsindep.methods.density.lattice import kernel_matrix
from rsindep.methods.density.quantum import quantum
from rsindep.methods.independence.ranks import by_frequency
from rsindep.phrases import list_names
from rsindep.report.canvas import (
    INFORMATION,
    axes_or_new,
    colour_bar,
    label,
    name_cells,
    name_ticks,
    write_in_cell,
)
from rsindep.report.pair_rows import PairRows, Row, is_finding, key_of, one_part, pair_rows
from rsindep.report.palette import BLUE, FAINT, GREY, PALE, SLATE, never_pale
from rsindep.report.summary import VERDICTS, number, percent
from rsindep.results import facts_of
from rsindep.scene.band_names import find_band

Pair = Sequence[str | int] | None

# Each measure's title, colours, and lowest and highest value.
_MEASURES: dict[str, tuple[str, Colormap | str, float, float | None]] = {
    "mutual_information": (INFORMATION, never_pale("Blues"), 0, None),
    "beyond_correlation": ("Share that a correlation would miss", never_pale("RdPu"), 0, 1),
    "pearson_r": ("Pearson's r", "RdBu", -1, 1),
    "rho1": ("rho1 (share of pixels)", never_pale("Blues"), 0.5, 1),
}
_VERDICT_COLOURS = {False: FAINT, None: PALE}
_WEAK = 0.1  # nats; a scale that ended lower would make noise look like dependence
_MOST_WRITTEN = 10  # bands; with more, the figures do not fit their cells
_MOST_CLASSES = 16  # of a categorical band, whose names must fit an axis
_CELLS = 128  # on a side: finer than a page shows
_DENSITY_COLOURS = LinearSegmentedColormap.from_list(
    "density", ["white", "#c7e9b4", "#41b6c4", "#225ea8", "#081d58"]
)


def dependence_matrix(
    result: xr.Dataset,
    measure: str = "mutual_information",
    *,
    within: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each pair's `mutual_information`, `beyond_correlation`, `pearson_r` or `rho1`.

    A pair that was not found dependent is grey. One with no verdict keeps its colour below the
    diagonal if its interval stays clear of 0. `within` names a class of a test with `by`, or a
    date; they all share one scale.
    """
    if measure not in _MEASURES:
        raise InputError(f"the measure is one of {list_names([*_MEASURES])}, not {measure!r}")
    part = one_part(result, within)
    title, colours, low, high = _MEASURES[measure]
    if high is None:
        found = [row[measure] for x in pair_rows(result) for row in x.rows if is_finding(row)]
        high = float(np.nanmax([_WEAK, *found]))
    bands = _in_order(result, part)
    values, greys = _matrix_cells(part.rows, bands, measure)
    is_grey = greys[..., 3] > 0

    ax = axes_or_new(ax)
    coloured = np.where(is_grey, np.nan, values)
    image = ax.imshow(coloured, colours, vmin=low, vmax=high, interpolation="nearest")
    ax.imshow(greys, interpolation="nearest")
    is_share = measure == "beyond_correlation"
    colour_bar(ax, image, title, format=PercentFormatter(1) if is_share else None)
    name_cells(ax, bands, most=20)
    if len(bands) <= _MOST_WRITTEN:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            text = percent(value, 0) if is_share else number(value, 2)
            on = greys[row, column] if is_grey[row, column] else image.to_rgba(value)
            write_in_cell(ax, row, column, text, on, min(10, 64 / len(bands)))
    verdicts = {row["dependent"] for row in part.rows}
    if keys := [
        Patch(facecolor=colour, edgecolor=GREY, linewidth=0.5, label=VERDICTS[verdict])
        for verdict, colour in _VERDICT_COLOURS.items()
        if verdict in verdicts
    ]:
        place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        ax.legend(handles=keys, ncols=2, frameon=False, fontsize="small", **place)
    if within is not None:
        ax.set_title(label(within), loc="left", pad=20)
    return ax


def _matrix_cells(rows: list[Row], bands: list[str], measure: str) -> tuple[np.ndarray, np.ndarray]:
    """The value of each cell, and its grey as RGBA, which is clear for a finding."""
    places = {name: at for at, name in enumerate(bands)}
    values = np.full((len(bands), len(bands)), np.nan)
    greys = np.zeros((*values.shape, 4))
    for row in rows:
        a, b = sorted(places[name] for name in row["bands"])
        values[a, b] = values[b, a] = row[measure]
        if not row["dependent"]:
            greys[a, b] = to_rgba(_VERDICT_COLOURS[row["dependent"]])
        if not is_finding(row):
            greys[b, a] = greys[a, b]
    return values, greys


def joint_density(
    result: xr.Dataset,
    pair: Pair = None,
    *,
    within: str | None = None,
    ax: Sequence[Axes] | None = None,
) -> FigureBase:
    """A pair's joint density beside the product of its marginals, on one scale.

    Without dependence the two look alike. `pair` is two bands, by default the strongest pair, and
    `ax` is two axes. The densities are smoothed for the eye, from the result's sample of pixels.
    """
    part = one_part(result, within)
    row, names = _find_pair(result, part, pair)
    sample = np.array(_evidence(result, row).shown)
    if names != row["bands"]:
        sample = sample[::-1]
    if not sample.size or not np.ptp(sample, axis=1).all():
        raise InputError(f"{' or '.join(names)} is constant, so they have no joint density")
    facts = facts_of(result)
    are_residuals = bool(set(facts.get("given", ())) - set(names))
    classes = {} if are_residuals else facts.get("categorical", {})
    ticks = [
        _renumber(x, classes[name]) if name in classes else []
        for name, x in zip(names, sample, strict=True)
    ]
    joint, product, extent = smoothed_densities(sample, (len(ticks[0]), len(ticks[1])))
    suffix = " (rank of what is left)" if are_residuals else ""
    titles = [label(name, 40) + suffix for name in names]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(9, 4), layout="constrained").subplots(1, 2)
    scale = PowerNorm(0.5, 0, max(joint.max(), product.max()))
    panels = {"As observed": joint, "If the bands were independent": product}
    for panel, (title, density) in zip(ax, panels.items(), strict=True):
        layout = {"aspect": "auto", "origin": "lower", "extent": extent}
        interpolation = "nearest" if any(ticks) else None
        image = axes_or_new(panel).imshow(
            density.T, _DENSITY_COLOURS, scale, interpolation=interpolation, **layout
        )
        panel.set(title=title, xlabel=titles[0])
        for axis, of_classes in zip((panel.xaxis, panel.yaxis), ticks, strict=True):
            if of_classes:
                name_ticks(axis, of_classes)
    ax[0].set_ylabel(titles[1])
    colour_bar(ax[1], image, "Density (per unit of each band)")
    return ax[0].figure


def smoothed_densities(
    sample: np.ndarray, classes: tuple[int, int] = (0, 0)
) -> tuple[np.ndarray, np.ndarray, Any]:
    """The joint density of (2, n) values and their marginals' product, and the grid's extent.

    Each value is spread over its band's quantum, so that integers leave no comb. The kernel is
    Epanechnikov's, at half the normal-reference width since scenes are mixtures of covers. A band
    with some `classes`, numbered from 0, is not smoothed.
    """
    rng, n = np.random.default_rng(0), sample.shape[1]
    kinds = list(zip(sample, classes, strict=True))
    spread = np.array(
        [x + (0 if count else quantum(x)) * (rng.random(n) - 0.5) for x, count in kinds]
    )
    ranges = [
        (-0.5, count - 0.5) if count else _bulk(x) for x, count in zip(spread, classes, strict=True)
    ]
    inside = np.array(
        [(low <= x) & (x <= high) for x, (low, high) in zip(spread, ranges, strict=True)]
    )
    shown = spread[:, inside.all(axis=0)]
    # The normal-reference width shrinks by this factor for correlated bands.
    narrowing = 1 if any(classes) else (1 - min(np.corrcoef(shown)[0, 1] ** 2, 1)) ** (5 / 12)
    kernels, marginals = [], []
    for band, count, (low, high) in zip(spread, classes, ranges, strict=True):
        deviation = band[(low <= band) & (band <= high)].std() / (high - low)
        width = max(1.2 * deviation * narrowing * n ** (-1 / 6), 3 / _CELLS)
        smoother = kernel_matrix(np.ones(_CELLS, int), width) / (high - low)
        kernels.append(np.eye(count) if count else smoother)
        marginals.append(kernels[-1] @ np.histogram(band, len(kernels[-1]), (low, high))[0] / n)
    counts = np.histogram2d(shown[0], shown[1], [len(kernel) for kernel in kernels], ranges)[0]
    return kernels[0] @ counts @ kernels[1] / n, np.outer(*marginals), (*ranges[0], *ranges[1])


def _renumber(codes: np.ndarray, names: dict[str, str]) -> list[str]:
    """Number the classes in place from the commonest down, and give the first ones' names."""
    numbers = by_frequency(codes)
    first = np.unique(numbers, return_index=True)[1][:_MOST_CLASSES]
    shown = [f"{code:.10g}" for code in codes[first]]
    codes[:] = numbers
    return [names.get(code, code) for code in shown]


def _bulk(band: np.ndarray) -> tuple[float, float]:
    """The range of a band without its tails, nor a tenth of pixels that lie far off."""
    least, low, high, most = np.quantile(band, [0.005, 0.1, 0.9, 0.995])
    least, most = max(least, low - 2 * (high - low)), min(most, high + 2 * (high - low))
    return least - (most - least) / 20, most + (most - least) / 20


def null_distribution(
    result: xr.Dataset, pair: Pair = None, *, within: str | None = None, ax: Axes | None = None
) -> Axes:
    """A pair's score among the scores of its bands shifted against each other.

    `pair` is two bands, by default the strongest pair.
    """
    part = one_part(result, within)
    row, names = _find_pair(result, part, pair)
    verdict = _evidence(result, row).verdict
    ax = axes_or_new(ax, height=3.4)
    ax.set_title(" and ".join(label(name, 20) for name in names))
    if verdict.dependent is None:
        ax.text(0.5, 0.5, f"No verdict: {verdict.reason}", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    bins = np.histogram_bin_edges([*verdict.null, verdict.observed], 48)
    ax.hist(verdict.null, bins.tolist(), color=GREY, label=f"chance: {len(verdict.null):,} shifts")
    bound = "at most" if verdict.unbeaten else "="
    found = f"observed: {VERDICTS[verdict.dependent]}, p {bound} {verdict.p_value:.2g}"
    colour, top = BLUE if verdict.dependent else SLATE, ax.get_ylim()[1]
    ax.vlines(verdict.observed, 0, top, colour, linewidth=2, label=found)
    score = f"Score of the {'fine detail' if verdict.by_detail else 'values'} (standard deviations)"
    ax.set(xlabel=score, ylabel="Shifts", ylim=(0, 1.3 * top))
    ax.locator_params("y", integer=True)
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    return ax


def _in_order(result: xr.Dataset, part: PairRows) -> list[str]:
    """The bands that are left in a result, in the order of the scene."""
    facts, left = facts_of(result), part.bands
    known = [*facts.get("fields", ()), *facts["bands"], *left]
    return [name for name in dict.fromkeys(known) if name in left]


def _find_pair(result: xr.Dataset, part: PairRows, pair: Pair) -> tuple[Row, list[str]]:
    """A pair's row, and its names in the order asked for."""
    if pair is None:
        return (row := part.by_strength()[0]), row["bands"]
    names = [find_band(_in_order(result, part), band) for band in pair]
    if len(names) != 2 or names[0] == names[1]:
        raise InputError("a pair is two different bands, such as ('red', 'nir')")
    for row in part.rows:
        if set(row["bands"]) == set(names):
            return row, names
    raise InputError(f"this test has no pair of {names[0]} and {names[1]}")


def _evidence(result: xr.Dataset, row: Row) -> TestedPair:
    if (found := evidence_for(result, key_of(row))) is None:
        raise InputError("this picture needs the test's sample of pixels, which no file keeps")
    return found
