"""A probability sample beside a map: the points' strata and mapped codes, and the areas."""

import operator
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.errors import InputError
from rsindep.geo.cell_areas import CellAreas
from rsindep.labels.burning import Shapes
from rsindep.labels.kinds import VectorLabels
from rsindep.labels.rasters import distinct_codes, distinct_pairs
from rsindep.scene.scene import Scene

# The columns by which a sample is known. A shapefile keeps names of up to ten letters.
STRATUM, STRATUM_PIXELS, STRATUM_HECTARES = "stratum", "stratum_px", "stratum_ha"


@dataclass(frozen=True)
class Survey:
    """The points on valid pixels, as their `places` among the labels, strata and map codes.

    `areas` is keyed by (stratum, map code), and is in hectares or, with no CRS, in pixels.
    `pixels` is keyed by stratum. `stratified_by` names the strata for the user.
    """

    places: np.ndarray
    strata: np.ndarray
    codes: np.ndarray
    areas: Counter[tuple[int, int]]
    pixels: Counter[int]
    stratified_by: str = "the map"

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            np.r_[self.places, other.places],
            np.r_[self.strata, other.strata],
            np.r_[self.codes, other.codes],
            self.areas + other.areas,
            self.pixels + other.pixels,
        )


def survey(scene: Scene, points: VectorLabels, cells: CellAreas | None) -> Survey:
    """One pass over a scene whose first band is the map, and whose last is the strata."""
    places = np.arange(len(points.shapes))
    shapes = Shapes.of(replace(points, targets=places), scene.grid)
    parts = blocks_of(scene).map(_survey_block, shapes, cells, scene.title)
    return parts.fold(operator.add, "Comparing with the reference")


def with_strata_of(strata: Scene, found: Survey, points: VectorLabels) -> Survey:
    """Read the points' strata on the strata map's grid, since resampling moves borders."""
    drawn = survey(strata, points, None)
    places, kept, at = np.intersect1d(found.places, drawn.places, return_indices=True)
    return replace(
        found,
        places=places,
        strata=drawn.strata[at],
        codes=found.codes[kept],
        stratified_by=strata.title,
    )


def design_of(points: VectorLabels) -> pd.DataFrame | None:
    """For points from `draw_sample`, a row for each with its stratum and that stratum's size."""
    frame = points.frame.rename(columns=lambda name: str(name).lower())
    if not {STRATUM, STRATUM_PIXELS} <= set(frame.columns):
        return None
    design = frame.reindex(columns=[STRATUM, STRATUM_PIXELS, STRATUM_HECTARES])
    design = design.apply(pd.to_numeric, errors="coerce")
    if not design.index.is_unique or design[[STRATUM, STRATUM_PIXELS]].isna().any(axis=None):
        raise InputError(
            f"{points.name} is a drawn sample, but some points were added or joined to it, or have "
            f"lost their {STRATUM}; keep one sample's own points only"
        )
    return design.loc[points.features]


def with_drawn_strata(found: Survey, design: pd.DataFrame, sample: str, title: str) -> Survey:
    """The survey with the strata that the points were drawn from, if those are not the map's."""
    strata = design[STRATUM].to_numpy(np.int64)[found.places]
    sizes = design.groupby(STRATUM).first()
    pixels = {int(code): int(count) for code, count in sizes[STRATUM_PIXELS].items()}
    is_same_map = all(found.pixels[code] == count for code, count in pixels.items())
    if is_same_map and (strata == found.strata).all():
        return found
    if len(strata) < len(design) or sum(pixels.values()) != found.pixels.total():
        raise InputError(
            f"{sample} was drawn on another map than {title}, with other valid pixels or with a "
            "class that has no label yet; give that map as --strata"
        )
    sizes = sizes[STRATUM_HECTARES].fillna(sizes[STRATUM_PIXELS])
    # How the strata overlap the map's classes is unknown, and only their totals enter the figures.
    areas = {
        (int(stratum), code): area * size / sizes.sum()
        for stratum, size in sizes.items()
        for (_, code), area in found.areas.items()
    }
    return replace(found, strata=strata, areas=Counter(areas), stratified_by="another map")


def _survey_block(block: Block, shapes: Shapes, cells: CellAreas | None, title: str) -> Survey:
    values = block.pixels()
    if len(values) > 1:
        pairs, places = distinct_pairs(values[1], values[0], title)
    else:
        codes, places = distinct_codes(values[0], title)
        pairs = [(code, code) for code in codes]
    counts = np.bincount(places)
    areas = cells.total(block.window, block.valid, places) if cells else counts
    pixels = Counter[int]()
    for (stratum, _), count in zip(pairs, counts.tolist(), strict=True):
        pixels[stratum] += count

    points, (rows, cols) = shapes.points_in(block.window)
    valid = block.valid[rows, cols]
    at_points = block.pixels((rows[valid], cols[valid])).astype(np.int64)
    area_of = Counter(dict(zip(pairs, areas.tolist(), strict=True)))
    return Survey(shapes.targets[points[valid]], at_points[-1], at_points[0], area_of, pixels)
