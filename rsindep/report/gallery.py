"""Which pictures a report shows of each kind of result, and what to see in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from rsindep.phrases import counted
from rsindep.report import plots_accuracy, plots_dependence, plots_maps
from rsindep.report.summary import listed

_MOST_CLASSES = 8
_MOST_TARGETS = 4
_MAP_SIZE = (7.6, 5.4)


@dataclass(frozen=True)
class Picture:
    """`draw` takes `ax`, which is a sequence if there are several `panels`. `size` is in inches."""

    caption: str
    draw: Callable[..., Any]
    size: tuple[float, float] = (5.2, 4.3)
    panels: int = 1


def pictures_of(result: Any, kind: str) -> Iterator[Picture]:
    return _PICTURES[kind](result)


def _test(result: xr.Dataset) -> Iterator[Picture]:
    matrix = partial(plots_dependence.dependence_matrix, result)
    if classes := result.attrs.get("classes"):
        largest = sorted(classes, key=lambda name: -classes[name]["pixels"])[:_MOST_CLASSES]
        which = f", one of the {len(largest)} largest" * (len(largest) < len(classes))
        for name in largest:
            caption = f"Within {name}{which}: {counted(classes[name]['pixels'], 'pixel')}."
            yield Picture(caption, partial(matrix, within=name))
        return
    if result.sizes["pair"] > 1:
        yield Picture("How much each two bands tell of each other. Darker is stronger.", matrix)
        if result["beyond_correlation"].notnull().any():
            caption = "Dark pairs are related in a way that a correlation does not describe."
            yield Picture(caption, partial(matrix, "beyond_correlation"))
    measured = result.isel(pair=result["mutual_information"].notnull().values)
    if measured.sizes["pair"]:
        measured = measured.sortby("mutual_information", ascending=False)
        yield from _densities(measured)
        yield from _nulls(measured.isel(pair=measured["p_value"].notnull().values))


def _densities(by_strength: xr.Dataset) -> Iterator[Picture]:
    share = by_strength["beyond_correlation"]
    missed = (share * by_strength["mutual_information"]).where(
        (share >= 0.5) & by_strength["dependent"].astype(bool), 0
    )
    shown = {0: "the strongest pair"}
    shown.setdefault(int(missed.values.argmax()), "where a correlation misses most")
    sample, names = by_strength.attrs["evidence"].sample, by_strength.attrs["bands"]
    for at, why in shown.items():
        pair = _pair(by_strength, at)
        if all(np.ptp(sample[names.index(name)]) for name in pair):
            caption = f"{listed(pair)}, {why}. Without dependence, both sides would look alike."
            draw = partial(plots_dependence.joint_density, by_strength, pair)
            yield Picture(caption, draw, (10.5, 4.2), panels=2)


def _nulls(decided: xr.Dataset) -> Iterator[Picture]:
    ends = {0: "strongest", -1: "weakest"}
    for at, end in list(ends.items())[: decided.sizes["pair"]]:
        which = f"The {end} pair with a verdict" if decided.sizes["pair"] > 1 else "The pair"
        caption = f"{which}, against its bands shifted apart, which breaks any dependence."
        draw = partial(plots_dependence.null_distribution, decided, _pair(decided, at))
        yield Picture(caption, draw, (5.2, 3.2))


def _pair(test: xr.Dataset, at: int) -> list[str]:
    return [str(test[side].values[at]) for side in ("band_a", "band_b")]


def _selection(result: xr.Dataset) -> Iterator[Picture]:
    caption = "What the first k bands achieve. Where the curve levels off, more bands add little."
    yield Picture(caption, partial(plots_accuracy.selection_curve, result))
    yield from _relevance(result)


def _relevance(result: xr.Dataset) -> Iterator[Picture]:
    if "relevance" in result:
        caption = "How much the model relies on each band. The line is a generated band of noise."
        yield Picture(caption, partial(plots_accuracy.relevance, result))


def _accuracy(result: xr.Dataset) -> Iterator[Picture]:
    if result["confusion"].any():
        counted = result.attrs.get("unit", "held-out pixels")
        caption = f"Counts of {counted}. Those off the diagonal are errors."
        size = (5.2, 4.3) if result.sizes["class"] <= 10 else (6.9, 6.2)
        yield Picture(caption, partial(plots_accuracy.confusion_matrix, result), size)
    if "area_share" in result:
        caption = "Areas corrected for the map's errors, with 95% intervals."
        yield Picture(caption, partial(plots_accuracy.class_areas, result))
    yield from _relevance(result)


def _classification(result: xr.Dataset) -> Iterator[Picture]:
    layers = result.attrs.get("outputs", result)
    yield Picture("The class map.", partial(plots_maps.class_map, layers["classes"]), _MAP_SIZE)
    if "confidence" in layers:
        caption = "The posterior of the decided class. Dark places are the least sure."
        draw = partial(plots_maps.continuous_map, layers["confidence"], limits=(0, 1))
        yield Picture(caption, draw, _MAP_SIZE)


def _regression(result: xr.Dataset) -> Iterator[Picture]:
    if "outputs" in result.attrs:
        names = [*result["target"].values.tolist(), "outside"]
        layers = [(result.attrs["outputs"]["map"], at + 1) for at in range(len(names))]
    else:
        names, layers = list(result.data_vars), [(layer, 1) for layer in result.values()]
    for name, layer in zip(names[:-1], layers[:_MOST_TARGETS], strict=False):
        yield Picture(f"Predicted {name}.", partial(plots_maps.continuous_map, *layer))
        if "outputs" in result.attrs and result.attrs["folds"]:
            caption = f"Samples of {name}, each predicted by a model that did not see it."
            yield Picture(caption, partial(plots_accuracy.observed_predicted, result, name))
    caption = "Outside the training data, a prediction is a guess."
    yield Picture(caption, partial(plots_maps.outside_map, *layers[-1]))


def _dependence(result: xr.DataArray) -> Iterator[Picture]:
    source = result.attrs["outputs"]["map"] if "outputs" in result.attrs else result
    caption = "Blue: values that occur together more often than by chance. Red: less often."
    yield Picture(caption, partial(plots_maps.dependence_map, source), _MAP_SIZE)


_PICTURES: dict[str, Callable[[Any], Iterator[Picture]]] = {
    "test": _test,
    "selection": _selection,
    "training": _accuracy,
    "assessment": _accuracy,
    "classification": _classification,
    "regression": _regression,
    "dependence": _dependence,
}
