"""Labels from a raster or a DataArray, and the class codes that such a raster holds."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from rasterio.crs import CRS

from rsindep.errors import InputError
from rsindep.geo.chunks import chunk_shape, compute_chunks, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.labels.background import find_background, suspects_among
from rsindep.labels.fields import field_names, find_field, whole_codes
from rsindep.labels.joint_legend import CodePair
from rsindep.labels.kinds import FOR_MISSING, RasterLabels
from rsindep.labels.legend import Legend
from rsindep.labels.pictures import classes_of_picture
from rsindep.labels.sidecar import legend_of_file
from rsindep.phrases import list_names
from rsindep.scene.band import Band
from rsindep.scene.evaluation import stored_values
from rsindep.scene.fill import with_fill_hidden
from rsindep.scene.parsing import parse_layer
from rsindep.scene.scene import Scene

_USUAL_TILE = 512, 512  # the labels' blocks say nothing of the scene's grid, so assume a COG's
_FILL_ADVICE = (
    "declare {0:g} as its nodata if they are fill, or another value if they were measured"
)


def read_raster_labels(
    source: str | xr.DataArray,
    grid: Grid,
    field: str | Sequence[str] | None,
    crs: CRS | None,
    continuous: bool,
    encoding: str | None,
) -> RasterLabels:
    """`field` picks among several bands, by name or number."""
    raster = parse_layer(source, grid, crs)
    chunks = regular_chunks(grid.shape, chunk_shape(grid.width, _USUAL_TILE, 1))
    raster = replace(raster, chunks=chunks).with_bands(_without_missing_labels, raster.bands)
    name, bands = raster.title, list(raster.names)
    if field and len(bands) > 1:
        numbered = {str(number): band for number, band in enumerate(bands, 1)}
        wanted = field_names(field, bands)
        found = [find_field(text, bands) or numbered.get(text, "") for text in wanted]
        if not all(found):
            raise InputError(f"{name} has the bands {list_names(bands)}, not {list_names(wanted)}")
        bands = found
    raster = raster.select(bands)
    if continuous:
        measured = with_fill_hidden(raster, advice=_FILL_ADVICE, announces=True)
        return RasterLabels(name, grid, tuple(bands), None, measured)
    if len(bands) == 1:
        return RasterLabels(name, grid, tuple(bands), _legend_in_use(raster, encoding), raster)
    if not field and (picture := classes_of_picture(raster)):
        codes, legend = picture
        return RasterLabels(name, grid, codes.names, legend, codes)
    raise InputError(
        f"say with --field which band of {name} holds the classes: {list_names(bands)}"
    )


def _without_missing_labels(band: Band) -> Band:
    return band if band.dtype.kind == "u" else replace(band, nodata=(*band.nodata, *FOR_MISSING))


def _legend_in_use(raster: Scene, encoding: str | None) -> Legend:
    band, codes = raster.first_band, _codes_in(raster)
    known = legend_of(band, codes, encoding)
    if known and band.legend:
        codes -= {known.reject_code, known.nodata}
    else:
        codes -= {_background_of(raster, codes, known.codes if known else ())}
    if not codes:
        raise InputError(f"{raster.title} has no labelled pixel inside the scene")
    return Legend.from_codes(codes, known)


def without_background(raster: Scene, classes: Collection[int]) -> Scene:
    """A class map with its undeclared background as nodata. No code in `classes` can be that."""
    band = raster.first_band
    if band.declares_nodata or band.legend:
        return raster
    raster = raster.with_bands(_without_missing_labels, raster.names)
    if (ground := _background_of(raster, _codes_in(raster), classes)) is None:
        return raster
    return raster.with_bands(lambda x: replace(x, nodata=(*x.nodata, ground)), raster.names)


def _background_of(raster: Scene, codes: set[int], classes: Collection[int]) -> int | None:
    if raster.first_band.declares_nodata:
        return None
    suspects = {code: name for code, name in suspects_among(codes).items() if code not in classes}
    return find_background(*stored_values(raster), codes, suspects, raster.title)


def legend_of(
    band: Band, in_use: Collection[int] | None = None, encoding: str | None = None
) -> Legend | None:
    """A class map's legend. Its reject code applies only in our maps, which have `band.legend`."""
    if band.legend:
        return Legend.from_json(band.legend)
    return legend_of_file(band.file, in_use, encoding) if band.file else None


def distinct_codes(values: np.ndarray, where: str) -> tuple[list[int], np.ndarray]:
    """The class codes among flat `values`, and each value's place in that list."""
    places, distinct = pd.factorize(values)
    return [int(code) for code in whole_codes(distinct, where)], places


def distinct_pairs(
    first: np.ndarray, second: np.ndarray, where: str
) -> tuple[list[CodePair], np.ndarray]:
    """The same for the pairs of codes at each place of two arrays."""
    (left, from_left), (right, from_right) = (distinct_codes(x, where) for x in (first, second))
    joint = from_left * len(right) + from_right
    occurs = np.bincount(joint) > 0
    pairs = [(left[at // len(right)], right[at % len(right)]) for at in np.flatnonzero(occurs)]
    return pairs, (np.cumsum(occurs) - 1)[joint]


def _codes_in(raster: Scene) -> set[int]:
    return set().union(*compute_chunks(_valid_codes, *stored_values(raster), raster.title))


def _valid_codes(values: np.ndarray, valid: np.ndarray, where: str) -> set[int]:
    return {int(code) for code in whole_codes(pd.unique(values[valid]), where)}
