"""Reading labels of any kind onto a scene's grid."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import rasterio
import xarray as xr
from rasterio.crs import CRS
from rasterio.errors import CRSError

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.kinds import Labels, LabelSource
from rsindep.labels.rasters import read_raster_labels
from rsindep.phrases import without_secrets
from rsindep.scene.gdal import reading

_RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".img")
# GDAL would take a table of points for a raster in XYZ format.
_VECTOR_SUFFIXES = (".csv", ".tsv", ".txt", ".geojson", ".shp", ".fgb")


def read_labels(
    source: LabelSource,
    grid: Grid,
    *,
    field: str | Sequence[str] | None = None,
    crs: str | int | CRS | None = None,
    continuous: bool = False,
    encoding: str | None = None,
    names: str | None = None,
) -> Labels:
    """Read classes, or with `continuous` numeric targets, and place them on `grid`.

    `source` is a vector file, a CSV of points, a raster, a GeoDataFrame or a DataArray. `field`
    may be left out where one is obvious, and may list several numeric targets. `crs` replaces
    the CRS that the source declares, and `encoding` that of its text. `names` is a field that
    names the codes in `field`.
    """
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    try:
        with rasterio.Env():
            crs = CRS.from_user_input(crs) if crs else None
    except (CRSError, ValueError) as error:
        raise InputError(f"{crs!r} is not a CRS; give one such as EPSG:4326") from error
    if isinstance(source, str | xr.DataArray) and _is_raster(source):
        if names:
            raise InputError("--names is a field of polygons or points, not of a raster")
        return read_raster_labels(source, grid, field, crs, continuous, encoding)
    # geopandas is slow to import, and only this needs it.
    from rsindep.labels.vectors import read_vector_labels

    return read_vector_labels(source, grid, field, crs, continuous, encoding, names)


def _is_raster(source: object) -> bool:
    if not isinstance(source, str):
        return isinstance(source, xr.DataArray)
    suffix = Path(without_secrets(source)).suffix.lower()
    if suffix not in _RASTER_SUFFIXES + _VECTOR_SUFFIXES:
        with suppress(InputError), reading(source, "") as file:
            return bool(file.count)
    return suffix in _RASTER_SUFFIXES
