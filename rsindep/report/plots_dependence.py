"""Pictures of an independence test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgba
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from rsindep.errors import InputError
from rsindep.methods.density.lattice import kernel_matrix
from rsindep.methods.density.quantum import quantum
from rsindep.phrases import list_names
from rsindep.report.canvas import (
    GREY,
    ORANGE,
    VERMILION,
    axes_or_new,
    colour_bar,
    label,
    name_ticks,
    write_in_cell,
)
from rsindep.report.rows import within_class
from rsindep.report.summary import VERDICTS, number, percent
from rsindep.scene.band_names import find_band

Pair = Sequence[str | int] | None

_MEASURES: dict[str, tuple[str, str, float, float | None]] = {
    "mutual_information": ("Mutual information (nats)", "Blues", 0, None),
    "beyond_correlation": ("Share that a correlation would miss", "Purples", 0, 1),
    "pearson_r": ("Pearson's r", "RdBu", -1, 1),
    "rho1": ("rho1 (share of pixels)", "Blues", 0.5, 1),
}
_VERDICT_COLOURS = {False: ORANGE, None: GREY}
_WEAK = 0.1  # nats; a scale that ended lower would make noise look like dependence
_MOST_WRITTEN = 10
_CELLS = 128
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

    Above the diagonal, pairs not found dependent show their verdict instead. `within` names a
    class of a test with `by`; all its classes share one scale.
    """
    if measure not in _MEASURES:
        raise InputError(f"the measure is one of {list_names([*_MEASURES])}, not {measure!r}")
    part = _one_test(result, within)
    title, colours, low, high = _MEASURES[measure]
    high = high or float(np.nanmax(result[measure].values, initial=_WEAK))
    bands, (a, b) = part.attrs["bands"], _band_numbers(part)
    values = np.full((len(bands), len(bands)), np.nan)
    values[a, b] = values[b, a] = part[measure].values
    verdicts, keys = np.zeros((*values.shape, 4)), []
    for verdict, colour in _VERDICT_COLOURS.items():
        if (which := part["dependent"].values == verdict).any():
            values[a[which], b[which]] = np.nan
            verdicts[a[which], b[which]] = to_rgba(colour)
            keys.append(Patch(color=colour, label=VERDICTS[verdict]))

    ax = axes_or_new(ax)
    image = ax.imshow(values, colours, vmin=low, vmax=high, interpolation="nearest")
    ax.imshow(verdicts, interpolation="nearest")
    is_share = measure == "beyond_correlation"
    colour_bar(ax, image, title, format=PercentFormatter(1) if is_share else None)
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, bands, most=20)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(bands) <= _MOST_WRITTEN:
        borders = np.arange(len(bands) - 1) + 0.5
        for lines in (ax.hlines, ax.vlines):
            lines(borders, -0.5, len(bands) - 0.5, "white", linewidth=1.5)
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            text = percent(value, 0) if is_share else number(value, 2)
            write_in_cell(ax, row, column, text, image.to_rgba(value), min(10, 64 / len(bands)))
    if keys:
        place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        ax.legend(handles=keys, ncols=2, frameon=False, fontsize="small", **place)
    if within is not None:
        ax.set_title(label(within), loc="left", pad=20)
    return ax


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
    part = _one_test(result, within)
    _, bands = _find_pair(part, pair)
    sample = _evidence(part).sample[list(bands)]
    names = [part.attrs["bands"][band] for band in bands]
    if not np.ptp(sample, axis=1).all():
        raise InputError(f"{' or '.join(names)} is constant, so they have no joint density")
    joint, product, extent = smoothed_densities(sample)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(9, 4), layout="constrained").subplots(1, 2)
    scale = PowerNorm(0.5, 0, max(joint.max(), product.max()))
    for own, density, title in zip(
        ax, (joint, product), ("Joint density", "Product of the marginals"), strict=True
    ):
        image = axes_or_new(own).imshow(
            density.T, _DENSITY_COLOURS, scale, aspect="auto", origin="lower", extent=extent
        )
        own.set(title=title, xlabel=label(names[0], 40))
    ax[0].set_ylabel(label(names[1], 40))
    colour_bar(ax[1], image, "Density (per unit of each band)")
    return ax[0].figure


def smoothed_densities(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
    """The joint density of (2, n) values and their marginals' product, and the grid's extent.

    Each value is spread over its band's quantum, so that integers leave no comb. The kernel is
    Epanechnikov's, at half the normal-reference width since scenes are mixtures of covers.
    """
    rng, n = np.random.default_rng(0), sample.shape[1]
    spread = np.array([band + quantum(band) * (rng.random(n) - 0.5) for band in sample])
    ranges = [_bulk(band) for band in spread]
    inside = np.array(
        [(low <= x) & (x <= high) for x, (low, high) in zip(spread, ranges, strict=True)]
    )
    shown = spread[:, inside.all(axis=0)]
    narrowing = (1 - min(np.corrcoef(shown)[0, 1] ** 2, 1)) ** (5 / 12)
    kernels, marginals = [], []
    for band, (low, high) in zip(spread, ranges, strict=True):
        deviation = band[(low <= band) & (band <= high)].std() / (high - low)
        width = max(1.2 * deviation * narrowing * n ** (-1 / 6), 3 / _CELLS)
        kernels.append(kernel_matrix(np.linspace(0, 1, _CELLS + 1), width) / (high - low))
        marginals.append(kernels[-1] @ np.histogram(band, _CELLS, (low, high))[0] / n)
    counts = np.histogram2d(shown[0], shown[1], _CELLS, ranges)[0]
    return kernels[0] @ counts @ kernels[1] / n, np.outer(*marginals), (*ranges[0], *ranges[1])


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
    part = _one_test(result, within)
    at, bands = _find_pair(part, pair)
    verdict = _evidence(part).verdicts[at]
    ax = axes_or_new(ax, height=3.4)
    ax.set_title(" and ".join(label(part.attrs["bands"][band], 20) for band in bands))
    if verdict.dependent is None:
        ax.text(0.5, 0.5, f"No verdict: {verdict.reason}", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    bins = np.histogram_bin_edges([*verdict.null, verdict.observed], 48)
    ax.hist(verdict.null, bins.tolist(), color=GREY, label=f"{len(verdict.null):,} shifts")
    found = f"observed: {VERDICTS[verdict.dependent]}, p = {verdict.p_value:.2g}"
    ax.vlines(verdict.observed, 0, top := ax.get_ylim()[1], VERMILION, linewidth=2, label=found)
    ax.set(xlabel="Score (standard deviations)", ylabel="Shifts", ylim=(0, 1.3 * top))
    ax.locator_params("y", integer=True)
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    return ax


def _one_test(result: xr.Dataset, within: str | None) -> xr.Dataset:
    if getattr(result, "attrs", {}).get("kind") != "test":
        raise InputError("this picture needs the result of independence_test")
    classes = result.attrs.get("classes", {})
    if within in classes:
        return within_class(result, within)  # type: ignore[arg-type]
    if classes:
        raise InputError(f"`within` must name one of the classes: {list_names(classes)}")
    if within is not None:
        raise InputError("`within` needs a test with `by`")
    return result


def _band_numbers(test: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    place = {name: at for at, name in enumerate(test.attrs["bands"])}
    a, b = ([place[name] for name in test[side].values.tolist()] for side in ("band_a", "band_b"))
    return np.array(a), np.array(b)


def _find_pair(test: xr.Dataset, pair: Pair) -> tuple[int, tuple[int, int]]:
    """A pair's place among all the pairs that were tested, and those of its bands."""
    names = test.attrs["bands"]
    if pair is None:
        strongest = test["mutual_information"].fillna(-np.inf).values.argmax()
        bands = [int(side[strongest]) for side in _band_numbers(test)]
    else:
        bands = [names.index(find_band(names, band)) for band in pair]
    if len(bands) != 2 or bands[0] == bands[1]:
        raise InputError("a pair is two different bands, such as ('red', 'nir')")
    a, b = sorted(bands)
    return a * (2 * len(names) - a - 1) // 2 + b - a - 1, (bands[0], bands[1])


def _evidence(test: xr.Dataset) -> Any:
    if "evidence" not in test.attrs:
        raise InputError("this result has lost the attribute `evidence`, which the picture needs")
    return test.attrs["evidence"]
