"""A map of any size, thinned to the pixels that a picture can show."""

import math
import os
from dataclasses import dataclass

import numpy as np
import rasterio
import xarray as xr
from affine import Affine

from rsindep.engine.execute import compute
from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.scene.band import Band
from rsindep.scene.gdal import reading
from rsindep.scene.parsing import only_band, parse_layer
from rsindep.scene.to_xarray import decoded_bands

MapSource = xr.DataArray | str | os.PathLike[str]

LONGEST_SIDE = 900  # in pixels, about a page's width
_CACHE_BYTES = 64 * 2**20  # GDAL's default grows with the machine's memory


@dataclass(frozen=True)
class Thumbnail:
    """`values` are NaN where there is no data. `grid` is that of the whole map."""

    values: np.ndarray
    grid: Grid
    name: str
    band: Band

    @property
    def is_placed(self) -> bool:
        """Whether the axes can show map coordinates, and not just rows and columns."""
        return self.grid.is_upright and self.grid.transform != Affine.identity()


def thumbnail(source: MapSource, band: int = 1) -> Thumbnail:
    """Every nth pixel of an array, chunk by chunk, or of a file's `band`, from its overviews."""
    if not isinstance(source, str | os.PathLike | xr.DataArray):
        raise InputError(f"a map is a file or a DataArray, not {type(source).__name__}")
    layer = only_band(parse_layer(source), None if isinstance(source, xr.DataArray) else band)
    about, stride = layer.bands[layer.names[0]], _stride(layer.grid)
    if isinstance(source, xr.DataArray):
        [values] = compute([decoded_bands(layer)[0][::stride, ::stride]], "Drawing the map")
        return Thumbnail(values.astype(float), layer.grid, str(source.name or ""), about)
    shape = tuple(math.ceil(size / stride) for size in layer.grid.shape)
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), reading(about.file or "", layer.title) as file:
        values = file.read(band, out_shape=shape, masked=True).astype(float).filled(np.nan)
        name = file.descriptions[band - 1] or ""
    return Thumbnail(
        values * about.rescaling.scale + about.rescaling.offset, layer.grid, name, about
    )


def _stride(grid: Grid) -> int:
    return math.ceil(max(grid.shape) / LONGEST_SIDE)
