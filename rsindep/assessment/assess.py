"""Comparing a class map with reference points, polygons or a raster."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from rsindep.assessment.class_matching import check_codes_agree, match_classes
from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.errors import InputError
from rsindep.geo.cell_areas import CellAreas
from rsindep.labels.background import CUSTOMARY
from rsindep.labels.burning import DISPUTED, Shapes, report_left_out
from rsindep.labels.class_layer import class_layer
from rsindep.labels.colours import REJECT_COLOUR
from rsindep.labels.confusion import accuracy_dataset
from rsindep.labels.fingerprint import share_found
from rsindep.labels.kinds import Labels, LabelSource, VectorLabels
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.labels.rasters import distinct_codes, legend_of, without_background
from rsindep.labels.reading import read_labels
from rsindep.methods.assessment import accuracy
from rsindep.methods.assessment.area import estimate_areas
from rsindep.phrases import list_names
from rsindep.results import carries_notices
from rsindep.scene.attributes import TRAINED_ON_TAG
from rsindep.scene.masks import LayerSource
from rsindep.scene.parsing import only_band, parse_layer
from rsindep.scene.scene import Scene

log = logging.getLogger("rsindep")

_MOST_UNSAMPLED = 0.05  # of the map; the error that it can hide is within the usual margins


@carries_notices
def assess(
    classes: LayerSource | xr.Dataset,
    reference: LabelSource,
    *,
    field: str | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    probability_sample: bool = False,
) -> xr.Dataset:
    """The accuracy of a class map. Every reference point, or else every reference pixel, counts.

    With `probability_sample` the points must be a random, systematic or map-stratified sample.
    The figures are then weighted by mapped area, and come with class areas in hectares and the
    margins of 95% intervals (Olofsson et al. 2014).
    """
    if isinstance(classes, xr.Dataset):
        classes = classes["classes"] if "classes" in classes else classes.to_dataarray("band")
    scene, known = _open_map(classes)
    labels = read_labels(
        reference, scene.grid, field=field, crs=labels_crs, encoding=labels_encoding
    )
    classes_known = [code for legend in (known, labels.legend) if legend for code in legend.codes]
    scene = without_background(scene, classes_known)
    marks = scene.bands[scene.names[0]].tags.get(TRAINED_ON_TAG, "").split()
    if reused := share_found(marks, labels):
        log.warning(
            "%s holds %s of the training data of this map, so its figures flatter the map. "
            "Use other ground, or the held-out accuracy that train reports.",
            *(labels.name, "all" if reused == 1 else f"about {reused:.0%}"),
        )
    only_points = isinstance(labels, VectorLabels) and labels.only_points
    if probability_sample and not only_points:
        raise InputError(
            f"areas need a probability sample of points, and {labels.name} is not points; "
            "pixels of a polygon or a raster are not drawn at random"
        )
    cells = CellAreas.of(scene.grid) if probability_sample else None
    counts = _count(scene, labels, _Comparison(scene.title, probability_sample, cells))
    if not counts.pairs:
        raise InputError(f"no label in {labels.name} lies on a valid pixel of {scene.title}")
    report_left_out(counts.tally, scene.title, "point" if only_points else "reference pixel")

    if not known and not scene.bands[scene.names[0]].declares_nodata:
        _refuse_a_likely_background(counts, labels, scene.title)
    if known and labels.legend and not (known.has_names and labels.legend.has_names):
        known = _set_rejects_apart(counts, known, labels.legend.codes)
    legend, confusion = _confusion(counts, known, labels, scene.title)
    result = accuracy_dataset(confusion, legend)
    if probability_sample:
        mapped_area = np.array([counts.areas[code] for code in legend.codes], float)
        result = result.assign(_area_figures(confusion, mapped_area, legend, cells is not None))
    return result.assign_attrs(
        kind="assessment",
        map=scene.title,
        reference=labels.name,
        unit="points" if only_points else "pixels",
        probability_sample=int(probability_sample),
    )


def _open_map(classes: LayerSource) -> tuple[Scene, Legend | None]:
    """The map as a scene of one band, and its legend. Our maps have a reject class too."""
    scene = only_band(parse_layer(classes))
    band = scene.bands[scene.names[0]]
    known = legend_of(band)
    if known and band.legend:
        scene = replace(
            scene, bands={scene.names[0]: replace(band, nodata=(*band.nodata, known.nodata))}
        )
        if known.find(REJECT_NAME) is None:
            known = Legend(
                (*known.codes, known.reject_code),
                (*known.names, REJECT_NAME),
                (*known.colours, REJECT_COLOUR),
            )
    return scene, known


@dataclass(frozen=True)
class _Comparison:
    title: str
    measures_areas: bool
    cells: CellAreas | None


@dataclass
class _Agreement:
    """`pairs` is keyed by (map code, reference index), and `areas` by map code."""

    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)
    areas: Counter[int] = field(default_factory=Counter)
    tally: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "_Agreement") -> "_Agreement":
        return _Agreement(
            self.pairs + other.pairs, self.areas + other.areas, self.tally + other.tally
        )


def _count(scene: Scene, labels: Labels, job: _Comparison) -> _Agreement:
    only = None
    if isinstance(labels, VectorLabels):
        shapes = Shapes.of(labels, scene.grid)
        parts = blocks_of(scene).map(_count_under_shapes, shapes, job)
        only = None if job.measures_areas else shapes.chunks_touched(parts.chunks)
    else:
        parts = blocks_of(scene, {"reference": class_layer(labels, scene)}).map(_count_pixels, job)
    return parts.fold(_Agreement.__add__, "Comparing with the reference", only)


def _count_pixels(block: Block, job: _Comparison) -> _Agreement:
    labelled = block.layers["reference"] >= 0
    return _count_pairs(block, labelled, block.layers["reference"][labelled], job)


def _count_under_shapes(block: Block, shapes: Shapes, job: _Comparison) -> _Agreement:
    points, where = shapes.points_in(block.window)
    counts = _count_pairs(block, where, shapes.kinds[points], job)
    if not shapes.is_point.all():
        owners = shapes.owners(block.window, with_points=False)
        labelled = owners >= 0
        counts += _count_pairs(block, labelled, shapes.kinds[owners[labelled]], job)
        counts.tally["disputed"] = int(np.count_nonzero(owners == DISPUTED))
    if job.measures_areas:
        codes, places = distinct_codes(block.bands[0][block.valid], job.title)
        cells = job.cells
        areas = cells.total(block.window, block.valid, places) if cells else np.bincount(places)
        counts.areas.update(dict(zip(codes, areas.tolist(), strict=True)))
    return counts


def _count_pairs(block: Block, where: Any, reference: np.ndarray, job: _Comparison) -> _Agreement:
    valid = block.valid[where]
    codes, places = distinct_codes(block.bands[0][where][valid], job.title)
    size = max(len(codes), int(reference.max(initial=0)) + 1)
    table = accuracy.confusion_matrix(reference[valid], places, size)
    pairs = {(codes[row], int(col)): int(table[row, col]) for row, col in np.argwhere(table)}
    return _Agreement(Counter(pairs), tally=Counter(lost=int(np.count_nonzero(~valid))))


def _refuse_a_likely_background(counts: _Agreement, labels: Labels, title: str) -> None:
    assert labels.legend is not None
    met = {code for code, _ in counts.pairs} | set(counts.areas)
    suspects = met & set(CUSTOMARY) - set(labels.legend.codes)
    if suspects and len(met) > 2 and not labels.legend.has_names:
        raise InputError(
            f"{title} declares no nodata and holds {min(suspects)}, which {labels.name} lacks; "
            "declare it as nodata if it is a background, or another value if it is a class"
        )


def _set_rejects_apart(counts: _Agreement, known: Legend, taken: tuple[int, ...]) -> Legend:
    """Recode the reject class, in the counts too, if a reference class happens to have its code."""
    index = known.find(REJECT_NAME)
    if index is None or known.codes[index] not in taken:
        return known
    new = {known.codes[index]: max(*known.codes, *taken) + 1}
    counts.pairs = Counter({(new.get(code, code), at): n for (code, at), n in counts.pairs.items()})
    counts.areas = Counter({new.get(code, code): area for code, area in counts.areas.items()})
    return replace(known, codes=tuple(new.get(code, code) for code in known.codes))


def _confusion(
    counts: _Agreement, known: Legend | None, labels: Labels, title: str
) -> tuple[Legend, np.ndarray]:
    """The matrix over the classes that were met in the map or that the reference has."""
    assert labels.legend is not None
    met = {code for code, _ in counts.pairs} | set(counts.areas)
    mapped = Legend.from_codes(met.union(known.codes if known else ()), known)
    both, index_of = match_classes(mapped, labels, title)
    code_of = [both.codes[index] for index in index_of]
    legend = Legend.from_codes(met.union(code_of), both)
    confusion = np.zeros((len(legend), len(legend)), np.int64)
    for (code, index), count in counts.pairs.items():
        confusion[legend.find(code), legend.find(code_of[index])] += count
    if mapped.has_names != labels.legend.has_names:
        check_codes_agree(confusion, legend, title, labels.name)
    return legend, confusion


def _area_figures(
    confusion: np.ndarray, mapped_area: np.ndarray, legend: Legend, in_hectares: bool
) -> dict[str, Any]:
    def named(which: Iterable[bool]) -> str:
        return list_names(name for name, is_in in zip(legend.names, which, strict=True) if is_in)

    sampled, total = confusion.sum(axis=1), mapped_area.sum()
    unsampled, thin = (mapped_area > 0) & (sampled == 0), (mapped_area > 0) & (sampled < 2)
    if (share := mapped_area[unsampled].sum() / total) > _MOST_UNSAMPLED:
        raise InputError(
            f"areas need points in each mapped class, and there is none in {named(unsampled)} "
            f"({share:.0%} of the map)"
        )
    if thin.any():
        log.warning("Under two points are mapped as %s, which widens the margins.", named(thin))
    figures = asdict(estimate_areas(confusion, mapped_area)) | {"mapped_area": mapped_area}
    figures |= {"area_share": figures["area"] / total}
    figures |= {"area_share_margin": figures["area_margin"] / total}
    areas = ("area", "area_margin", "mapped_area")
    if not in_hectares:
        log.warning("The map has no CRS, so areas are known only as shares.")
        figures |= {name: np.full(len(legend), np.nan) for name in areas}
    return {
        name: (("class",)[: np.ndim(value)], value, {"units": "ha"} if name in areas else {})
        for name, value in figures.items()
    }
