"""Labels from a raster or a DataArray, and the class codes that such a raster holds."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import chunk_shape, file_chunks, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.labels.fields import field_names, find_field, whole_codes
from rsindep.labels.kinds import RasterLabels
from rsindep.labels.legend import Legend, read_legend
from rsindep.labels.sidecar import LEGEND_TAG
from rsindep.phrases import list_names
from rsindep.scene.foreign import as_scene, own_attrs
from rsindep.scene.layer import Layer, LayerSource, open_layer
from rsindep.scene.raster_file import RasterFile, describe_file
from rsindep.scene.validity import nodata_of

log = logging.getLogger("rsindep")

GROUNDS = (0, -1, 255, 65535)


def read_raster_labels(
    source: str | xr.DataArray,
    grid: Grid,
    field: str | Sequence[str] | None,
    crs: Any,
    continuous: bool,
) -> RasterLabels:
    """`field` picks among several bands, by name or number."""
    name, bands = _bands_of(source, crs)
    if field and len(bands) > 1:
        numbered = {str(number): band for number, band in enumerate(bands, 1)}
        wanted = field_names(field, list(bands))
        found = [find_field(text, list(bands)) or numbered.get(text, "") for text in wanted]
        if not all(found):
            raise InputError(f"{name} has the bands {list_names(bands)}, not {list_names(wanted)}")
        bands = {band: bands[band] for band in found}
    if len(bands) > 1 and not continuous:
        raise InputError(
            f"say with --field which band of {name} holds the classes: {list_names(bands)}"
        )
    labels = RasterLabels(
        name, grid, tuple(bands), None, tuple(bands.values()), declares_nodata(source)
    )
    return labels if continuous else replace(labels, legend=_legend_in_use(labels, source))


def _bands_of(
    source: str | xr.DataArray, crs: Any
) -> tuple[str, dict[str, tuple[LayerSource, int | None]]]:
    if isinstance(source, xr.DataArray):
        scene = as_scene(source.rio.write_crs(crs) if crs else source)
        return "the label array", {str(name): (band, None) for name, band in scene.items()}
    file = describe_file(source)
    names = [band.description or f"band {number}" for number, band in enumerate(file.bands, 1)]
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    return file.title, {
        name: (_with_crs(file, number, crs), None) if crs else (source, number)
        for number, name in enumerate(names, 1)
    }


def _with_crs(file: RasterFile, band: int, crs: Any) -> xr.DataArray:
    chunks = file_chunks(file.grid.shape, (0, 0), file.layout, 1)
    layer = open_layer(file.path, file.grid, chunks, band)
    attrs = {key: text for key, text in layer.tags.items() if key == LEGEND_TAG}
    scaling = {"scale_factor": layer.scale, "add_offset": layer.offset}
    values = da.where(layer.valid, layer.values, np.nan)
    return xr.DataArray(
        values, replace(file.grid, crs=crs).coords(), ("y", "x"), attrs=attrs | scaling
    )


def _legend_in_use(labels: RasterLabels, source: str | xr.DataArray) -> Legend:
    grid = labels.grid
    chunks = regular_chunks(grid.shape, chunk_shape(grid.width, (512, 512), 1))
    (layer,) = labels.layers(grid, chunks)
    per_chunk = layer.values.map_blocks(
        _count_codes, layer.valid, labels.name, meta=np.empty((0, 0), object)
    )
    counts: Counter[int] = sum(dask.compute(*per_chunk.to_delayed().ravel()), Counter())
    known = stored_legend(source)
    if known and is_our_map(layer):
        del counts[known.reject_code], counts[known.nodata]
    elif (ground := _background(counts, known)) is not None and not labels.declares_nodata:
        log.warning(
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


def declares_nodata(source: LayerSource) -> bool:
    if isinstance(source, xr.DataArray):
        return nodata_of(source) is not None or source.encoding.get("_FillValue") is not None
    band = describe_file(source).bands[0]
    return band.nodata is not None or band.mask_index is not None


def stored_legend(source: LayerSource) -> Legend | None:
    """The legend that a class map carries, in a file or in `attrs["legend"]`."""
    if not isinstance(source, xr.DataArray):
        return read_legend(os.fspath(source))
    text = own_attrs(source).get("legend") or own_attrs(source).get(LEGEND_TAG)
    return Legend.from_json(text) if text else None


def is_our_map(layer: Layer) -> bool:
    """Whether the legend's nodata and reject codes apply, as they do in maps from `classify`."""
    return "legend" in layer.tags or LEGEND_TAG in layer.tags


def distinct_codes(values: np.ndarray, where: str) -> tuple[list[int], np.ndarray]:
    """The class codes among flat `values`, and each value's place in that list."""
    places, distinct = pd.factorize(values)
    return [int(code) for code in whole_codes(distinct, where)], places


def _count_codes(values: np.ndarray, valid: np.ndarray, where: str) -> Counter[int]:
    codes, places = distinct_codes(values[valid], where)
    return Counter(dict(zip(codes, np.bincount(places).tolist(), strict=True)))
