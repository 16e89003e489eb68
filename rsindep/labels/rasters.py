"""Labels from a raster or a DataArray, and the class codes that such a raster holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import dask
import numpy as np
import pandas as pd
import xarray as xr
from rasterio.crs import CRS

from rsindep.errors import InputError
from rsindep.geo.chunks import chunk_shape, map_chunks, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.labels.fields import field_names, find_field, whole_codes
from rsindep.labels.kinds import FOR_MISSING, RasterLabels
from rsindep.labels.legend import Legend, read_legend
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.band import Band
from rsindep.scene.evaluation import stored_values
from rsindep.scene.parsing import parse_layer

GROUNDS = (0, -1, 255, 65535)


def read_raster_labels(
    source: str | xr.DataArray,
    grid: Grid,
    field: str | Sequence[str] | None,
    crs: CRS | None,
    continuous: bool,
) -> RasterLabels:
    """`field` picks among several bands, by name or number."""
    raster = parse_layer(source, grid, crs)
    chunks = regular_chunks(grid.shape, chunk_shape(grid.width, (512, 512), 1))
    raster = replace(raster, chunks=chunks).with_bands(_without_missing_labels, raster.bands)
    name, bands = raster.title, list(raster.names)
    if field and len(bands) > 1:
        numbered = {str(number): band for number, band in enumerate(bands, 1)}
        wanted = field_names(field, bands)
        found = [find_field(text, bands) or numbered.get(text, "") for text in wanted]
        if not all(found):
            raise InputError(f"{name} has the bands {list_names(bands)}, not {list_names(wanted)}")
        bands = found
    if len(bands) > 1 and not continuous:
        raise InputError(
            f"say with --field which band of {name} holds the classes: {list_names(bands)}"
        )
    labels = RasterLabels(name, grid, tuple(bands), None, raster.select(bands))
    return labels if continuous else replace(labels, legend=_legend_in_use(labels))


def _without_missing_labels(band: Band) -> Band:
    return band if band.dtype.kind == "u" else replace(band, nodata=(*band.nodata, *FOR_MISSING))


def _legend_in_use(labels: RasterLabels) -> Legend:
    per_chunk = map_chunks(_count_codes, *stored_values(labels.raster), labels.name)
    counts: Counter[int] = sum(dask.compute(*per_chunk.to_delayed().ravel()), Counter())
    band = labels.raster.bands[labels.fields[0]]
    known = legend_of(band)
    if known and band.legend:
        del counts[known.reject_code], counts[known.nodata]
    elif (ground := _background(counts, known)) is not None and not labels.declares_nodata:
        logger.warning(
            "%d is the commonest value in %s, which declares no nodata, so it is taken as "
            "unlabelled. Declare another nodata value to make it a class.",
            *(ground, labels.name),
        )
        del counts[ground]
    if not counts:
        raise InputError(f"{labels.name} has no labelled pixel inside the scene")
    return Legend.from_codes(counts, known)


def _background(counts: Counter[int], known: Legend | None) -> int | None:
    """Rasterized polygons lie on a ground such as 0. In a map of two values, both are classes."""
    if len(counts) <= 2:
        return None
    commonest = max(GROUNDS, key=counts.__getitem__)
    is_named = known is not None and commonest in known.codes
    return commonest if counts[commonest] == max(counts.values()) and not is_named else None


def legend_of(band: Band) -> Legend | None:
    """A class map's legend. Its reject code applies only in our maps, with a `band.legend`."""
    if band.legend:
        return Legend.from_json(band.legend)
    return read_legend(band.file) if band.file else None


def distinct_codes(values: np.ndarray, where: str) -> tuple[list[int], np.ndarray]:
    """The class codes among flat `values`, and each value's place in that list."""
    places, distinct = pd.factorize(values)
    return [int(code) for code in whole_codes(distinct, where)], places


def _count_codes(values: np.ndarray, valid: np.ndarray, where: str) -> Counter[int]:
    codes, places = distinct_codes(values[valid], where)
    return Counter(dict(zip(codes, np.bincount(places).tolist(), strict=True)))
