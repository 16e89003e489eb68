"""Comparing a class map with reference points, polygons or a raster."""

import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.assessment.areas import area_figures
from rsindep.assessment.class_matching import match_classes
from rsindep.assessment.survey import (
    STRATUM,
    Survey,
    design_of,
    survey,
    with_drawn_strata,
    with_strata_of,
)
from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.class_maps import ClassMap, ClassMapSource
from rsindep.errors import InputError
from rsindep.geo.cell_areas import CellAreas
from rsindep.labels.burning import DISPUTED, Shapes, report_left_out
from rsindep.labels.class_layer import class_layer
from rsindep.labels.confusion import accuracy_dataset
from rsindep.labels.fingerprint import share_found
from rsindep.labels.joint_legend import JointLegend
from rsindep.labels.kinds import Labels, LabelSource, VectorLabels
from rsindep.labels.legend import Legend
from rsindep.labels.rasters import distinct_pairs
from rsindep.labels.reading import read_labels
from rsindep.notices import logger
from rsindep.results import carries_notices
from rsindep.scene.attributes import TRAINED_ON_TAG
from rsindep.scene.pairs import paired
from rsindep.scene.scene import Scene


@carries_notices
def assess(
    classes: ClassMapSource,
    reference: LabelSource,
    *,
    field: str | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    probability_sample: bool = False,
    strata: ClassMapSource | None = None,
    nodata: float | None = None,
) -> xr.Dataset:
    """The accuracy of a class map. Every reference point, or else every reference pixel, counts.

    With `probability_sample` the points must be a random, systematic or map-stratified sample.
    Points from `draw_sample` are known as one, and so are points with `strata`, the class map
    that they were stratified by. The figures are then weighted by area, and come with class areas
    in hectares and the margins of 95% intervals (Stehman 2014). `nodata` replaces what the map and
    the strata declare.
    """
    class_map = ClassMap.open(classes, nodata)
    title, grid = class_map.scene.title, class_map.scene.grid
    labels = read_labels(reference, grid, field=field, crs=labels_crs, encoding=labels_encoding)
    assert labels.legend is not None
    class_map = class_map.without_background(labels.legend.codes)
    _tell_of_training_data(class_map.scene, labels)
    points = labels if isinstance(labels, VectorLabels) and labels.only_points else None
    design = design_of(points) if points else None
    facts = {"kind": "assessment", "map": title, "reference": labels.name}
    facts["unit"] = "points" if points else "pixels"
    if not (probability_sample or strata is not None or design is not None):
        result, _ = _compare(class_map, labels, _count(class_map.scene, labels))
        return result.assign_attrs(facts, probability_sample=0)
    if points is None:
        raise InputError(
            f"areas need a probability sample of points, and {labels.name} is not points; "
            "pixels of a polygon or a raster are not drawn at random"
        )
    drawn_on = None if strata is None else ClassMap.open(strata, nodata).without_background()
    return _from_sample(class_map, points, design, drawn_on).assign_attrs(facts)


def _tell_of_training_data(scene: Scene, labels: Labels) -> None:
    marks = scene.first_band.tags.get(TRAINED_ON_TAG, "").split()
    if reused := share_found(marks, labels):
        logger.warning(
            "%s holds %s of the training data of this map, so its figures flatter the map. "
            "Use other ground, or the held-out accuracy that train reports.",
            labels.name,
            "all" if reused == 1 else f"about {reused:.0%}",
        )


@dataclass(frozen=True)
class _Agreement:
    """`pairs` is keyed by (map code, reference index)."""

    pairs: Counter[tuple[int, int]]
    tally: Counter[str]

    def __add__(self, other: "_Agreement") -> "_Agreement":
        return _Agreement(self.pairs + other.pairs, self.tally + other.tally)


def _from_sample(
    class_map: ClassMap,
    points: VectorLabels,
    design: pd.DataFrame | None,
    drawn_on: ClassMap | None,
) -> xr.Dataset:
    scene = paired(class_map.scene, drawn_on.scene) if drawn_on else class_map.scene
    cells = CellAreas.of(scene.grid)
    found = survey(scene, points, cells)
    if drawn_on:
        found = with_strata_of(drawn_on.scene, found, points)
        _require_these_strata(found, design, points.name)
    elif design is not None:
        found = with_drawn_strata(found, design, points.name, scene.title)

    reference = points.targets[found.places]
    counts = _Agreement(
        Counter(zip(found.codes.tolist(), reference.tolist(), strict=True)),
        Counter(lost=len(points.shapes) - len(reference)),
    )
    result, joint = _compare(class_map, points, counts, (code for _, code in found.areas))
    assert points.legend is not None
    codes = {stratum for stratum, _ in found.areas} | set(found.strata.tolist())
    named_by = drawn_on or (class_map if found.stratified_by == Survey.stratified_by else None)
    figures = area_figures(
        found,
        joint.first,
        np.array([joint.second[code] for code in points.legend.codes])[reference],
        named_by.legend_for(codes) if named_by else Legend.from_codes(codes),
        len(joint.legend),
        in_hectares=cells is not None,
    )
    return result.assign(figures).assign_attrs(probability_sample=1, strata=found.stratified_by)


def _require_these_strata(found: Survey, design: pd.DataFrame | None, sample: str) -> None:
    if design is not None and (design[STRATUM].to_numpy()[found.places] != found.strata).any():
        raise InputError(
            f"{sample} was not drawn on {found.stratified_by}: its points' strata are other classes"
        )


def _count(scene: Scene, labels: Labels) -> _Agreement:
    only = None
    if isinstance(labels, VectorLabels):
        shapes = Shapes.of(labels, scene.grid)
        parts = blocks_of(scene).map(_count_under_shapes, shapes, scene.title)
        only = shapes.chunks_touched(parts.chunks)
    else:
        layers = {"reference": class_layer(labels, scene)}
        parts = blocks_of(scene, layers).map(_count_pixels, scene.title)
    return parts.fold(operator.add, "Comparing with the reference", only)


def _count_pixels(block: Block, title: str) -> _Agreement:
    labelled = block.layers["reference"] >= 0
    return _count_pairs(block, labelled, block.layers["reference"][labelled], title)


def _count_under_shapes(block: Block, shapes: Shapes, title: str) -> _Agreement:
    points, where = shapes.points_in(block.window)
    counts = _count_pairs(block, where, shapes.kinds[points], title)
    if not shapes.is_point.all():
        owners = shapes.owners(block.window, with_points=False)
        labelled = owners >= 0
        counts += _count_pairs(block, labelled, shapes.kinds[owners[labelled]], title)
        counts.tally["disputed"] = int(np.count_nonzero(owners == DISPUTED))
    return counts


def _count_pairs(
    block: Block, where: np.ndarray | tuple[np.ndarray, ...], reference: np.ndarray, title: str
) -> _Agreement:
    valid = block.valid[where]
    pairs, places = distinct_pairs(block.bands[0][where][valid], reference[valid], title)
    counts = Counter(dict(zip(pairs, np.bincount(places).tolist(), strict=True)))
    return _Agreement(counts, Counter(lost=int(np.count_nonzero(~valid))))


def _compare(
    class_map: ClassMap, labels: Labels, counts: _Agreement, more_codes: Iterable[int] = ()
) -> tuple[xr.Dataset, JointLegend]:
    """The confusion matrix with its figures. The map is known to hold `more_codes`."""
    title = class_map.scene.title
    if not counts.pairs:
        raise InputError(f"no label in {labels.name} lies on a valid pixel of {title}")
    only_points = isinstance(labels, VectorLabels) and labels.only_points
    report_left_out(counts.tally, title, "point" if only_points else "reference pixel")
    assert labels.legend is not None
    pairs = Counter({(x, labels.legend.codes[at]): n for (x, at), n in counts.pairs.items()})
    joint = match_classes(class_map, {*(code for code, _ in pairs), *more_codes}, labels, pairs)
    return accuracy_dataset(joint.confusion(pairs), joint.legend), joint
