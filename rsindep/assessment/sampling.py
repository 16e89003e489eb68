"""A stratified random sample of a class map's pixels, to be labelled and assessed."""

import math
import os
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TypedDict, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr

from rsindep.assessment.survey import STRATUM, STRATUM_HECTARES, STRATUM_PIXELS
from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, blocks_of
from rsindep.engine.class_maps import ClassMap, ClassMapSource
from rsindep.engine.maps import FilePath
from rsindep.engine.sampling import STRATA, PixelSample, sample_pixels
from rsindep.errors import InputError
from rsindep.geo.cell_areas import CellAreas
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.limits import refuse_above
from rsindep.methods.assessment.allocation import (
    expected_margin,
    points_for_margin,
    points_for_size,
)
from rsindep.output.paths import check_outputs
from rsindep.output.vector_file import labelling_style, require_geopackage_name, write_features
from rsindep.results import carries_notices, with_facts
from rsindep.scene.options import require_known_options

MAX_POINTS = 1_000_000  # far more than anyone labels
_MARGIN = 0.05  # takes about 330 points and the floors, which is a few days of labelling
_FLOOR = 50  # gives a class's user's accuracy to about 13 points; Olofsson et al. advise 50 to 100
_FEWEST = 2  # a stratum's variance needs two points
_ACCURACY = 0.7  # low for a usable map, so the margin is seldom missed, and at worst by a tenth


class SampleOptions(TypedDict, total=False):
    """Keyword arguments of `draw_sample` and `draw_sample_to_file`.

    size: the number of points. margin: in its place, the wanted half-width of the overall
        accuracy's 95% interval, 0.05 by default, for a map that is right on `expected_accuracy`
        (0.7) of the ground.
    min_per_class: the floor, which is 50 or, in a small sample, as much as leaves half of the
        points to be shared by area.
    nodata: replaces what the map declares.
    """

    size: int | None
    margin: float | None
    expected_accuracy: float | None
    min_per_class: int | None
    nodata: float | None
    seed: int


@dataclass(frozen=True)
class _Drawn:
    """`table` has each stratum's size and points, and `names` are the labels to offer."""

    points: gpd.GeoDataFrame
    table: xr.Dataset
    names: list[str]


def draw_sample(classes: ClassMapSource, **options: Unpack[SampleOptions]) -> gpd.GeoDataFrame:
    """Random pixel centres from each class of a map, in random order, with an empty `label`.

    Fill that in and give the points to `assess`, which knows them by their other columns. See
    `SampleOptions`.
    """
    return _draw(ClassMap.open(classes, options.get("nodata")), options).points


@carries_notices
def draw_sample_to_file(
    classes: ClassMapSource,
    path: FilePath,
    *,
    overwrite: bool = False,
    **options: Unpack[SampleOptions],
) -> xr.Dataset:
    """Write `draw_sample` as a GeoPackage with a form for QGIS. Returns each class's points."""
    path, class_map = os.fspath(path), ClassMap.open(classes, options.get("nodata"))
    require_geopackage_name(path)
    check_outputs([path], class_map.scene.files, overwrite)
    drawn = _draw(class_map, options)
    # Whoever labels a point should not see what the map says.
    hidden = [STRATUM, "mapped_as", STRATUM_PIXELS, STRATUM_HECTARES]
    write_features([drawn.points], path, labelling_style("label", drawn.names, hidden), overwrite)
    points = drawn.points
    columns = {"x": points.geometry.x, "y": points.geometry.y, STRATUM: points[STRATUM]}
    result = drawn.table.assign({name: ("point", x.to_numpy()) for name, x in columns.items()})
    return with_facts(result, kind="sample", map=class_map.scene.title, outputs={"points": path})


def _draw(class_map: ClassMap, options: SampleOptions) -> _Drawn:
    _check(options)
    class_map = class_map.without_background()
    scene, seed = class_map.scene.in_working_chunks(), options.get("seed", 0)
    blocks = blocks_of(scene).kept_if_small(scene.nbytes + scene.grid.size)
    legend, table = class_map.count(blocks)
    pixels, hectares = table["pixels"].values, table["hectares"].values
    areas = np.where(np.isnan(hectares), pixels, hectares)
    accuracy = options.get("expected_accuracy") or _ACCURACY
    sizes = _sizes(areas, pixels, accuracy, options)
    refuse_above(MAX_POINTS, int(sizes.sum()), "points in such a sample")

    sample = _sample(blocks, legend, sizes, areas / pixels, CellAreas.of(scene.grid), seed)
    # In random order, so that someone who stops early still has a random sample.
    sample = sample.take(np.random.default_rng(seed).permutation(len(sample.rows)))
    columns = {
        "point": np.arange(1, len(sample.rows) + 1),
        "label": pd.Series([None] * len(sample.rows), dtype=object),
        STRATUM: np.array(legend.codes)[sample.strata],
        "mapped_as": np.array(legend.names, object)[sample.strata],
        STRATUM_PIXELS: pixels[sample.strata],
        STRATUM_HECTARES: hectares[sample.strata],
    }
    places = gpd.points_from_xy(*scene.grid.to_ground(sample.cols + 0.5, sample.rows + 0.5))
    table = with_facts(
        table.assign(points=("class", sizes)),
        size=int(sizes.sum()),
        expected_accuracy=accuracy,
        expected_margin=expected_margin(areas, sizes, accuracy),
        seed=seed,
    )
    offered = class_map.whole_legend(legend.codes)
    # The ground may hold what the map has no class for. Bare codes are typed, not chosen.
    names = [name for name in offered.names if name != REJECT_NAME]
    names = list(dict.fromkeys([*names, "other"])) if offered.has_names else []
    return _Drawn(gpd.GeoDataFrame(columns, geometry=places, crs=scene.grid.crs), table, names)


def _check(options: SampleOptions) -> None:
    require_known_options(options, SampleOptions)
    if options.get("size") is not None and options.get("margin") is not None:
        raise InputError("give either a size or a margin")
    for name in ("margin", "expected_accuracy"):
        share = options.get(name)
        if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
            words = name.replace("_", " ")
            raise InputError(f"the {words} is a share between 0 and 1, not {share!r}")
    for name, words in ("size", "size"), ("min_per_class", "floor for each class"):
        count = options.get(name)
        if count is not None and not (
            isinstance(count, Integral) and _FEWEST <= int(count) <= MAX_POINTS
        ):
            raise InputError(
                f"the {words} is from {_FEWEST} to {MAX_POINTS:,} points, not {count!r}"
            )


def _sizes(
    areas: np.ndarray, pixels: np.ndarray, accuracy: float, options: SampleOptions
) -> np.ndarray:
    size, floor = options.get("size"), options.get("min_per_class")
    if size is None:
        margin = options.get("margin") or _MARGIN
        return points_for_margin(areas, pixels, floor or _FLOOR, margin, accuracy)
    floor = floor or min(_FLOOR, max(size // (2 * len(pixels)), _FEWEST))
    if size < (needed := np.minimum(pixels, floor).sum()):
        raise InputError(
            f"{floor} points in each of {len(pixels)} classes take a size of at least {needed:,}"
        )
    if size > pixels.sum():
        raise InputError(f"the map has only {pixels.sum():,} valid pixels to draw from")
    return points_for_size(areas, pixels, floor, size)


def _sample(
    blocks: Blocks,
    legend: Legend,
    sizes: np.ndarray,
    mean_areas: np.ndarray,
    cells: CellAreas | None,
    seed: int,
) -> PixelSample:
    """The pixels of each stratum with the lowest priorities for their areas.

    That spreads the points evenly over the ground, also where pixels differ in size.
    """
    uneven = None if cells is None or cells.are_equal else cells
    # The largest pixels may be drawn at this many times the mean priority; 2 allows for chance.
    spare = 2 * uneven.hectares.max() / mean_areas if uneven else 1
    most = math.ceil((spare * (sizes + 10)).max())
    sample = sample_pixels(blocks.map(_with_strata, legend), most, seed, len(legend))
    keys = sample.priorities / uneven.at(sample.rows, sample.cols) if uneven else sample.priorities
    order = np.lexsort((keys, sample.strata))
    strata = sample.strata[order]
    rank = np.arange(len(order)) - np.searchsorted(strata, strata)
    return sample.take(order[rank < sizes[strata]])


def _with_strata(block: Block, legend: Legend) -> Block:
    return replace(block, layers={STRATA: legend.indices(block.bands[0])})
