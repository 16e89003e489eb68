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
from rsindep.scene.foreign import as_scene
from rsindep.scene.raster_file import describe_file, reading
from rsindep.scene.validity import mask_names, nodata_of

MapSource = xr.DataArray | str | os.PathLike[str]

LONGEST_SIDE = 900
_CACHE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Thumbnail:
    """`values` are NaN where there is no data. `grid` is that of the whole map."""

    values: np.ndarray
    grid: Grid
    name: str

    @property
    def is_placed(self) -> bool:
        """Whether the axes can show map coordinates, and not just rows and columns."""
        return self.grid.is_upright and self.grid.transform != Affine.identity()


def thumbnail(source: MapSource, band: int = 1) -> Thumbnail:
    """Every nth pixel of an array, chunk by chunk, or of a file's `band`, from its overviews."""
    if isinstance(source, xr.DataArray):
        return _of_array(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a map is a file or a DataArray, not {type(source).__name__}")
    about = describe_file(source)
    shape = tuple(math.ceil(size / _stride(about.grid)) for size in about.grid.shape)
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), reading(about.path, about.title) as file:
        if band not in file.indexes:
            raise InputError(f"{about.title} has no band {band}")
        values = file.read(band, out_shape=shape, masked=True).astype(float).filled(np.nan)
        values = values * file.scales[band - 1] + file.offsets[band - 1]
        return Thumbnail(values, about.grid, file.descriptions[band - 1] or "")


def _of_array(array: xr.DataArray) -> Thumbnail:
    scene = as_scene(array)
    [layer, *others], grid = scene.values(), Grid.of(scene)
    if others or layer.size > grid.height * grid.width:
        raise InputError("a picture shows one slice of a map; pick one with .isel()")
    thin = layer.thin(x=_stride(grid), y=_stride(grid))
    masks = [thin[name].data for name in mask_names(scene, [layer.name])]
    stored, *valid = compute([thin.data, *masks], "Drawing the map")
    values = stored.reshape(stored.shape[-2:]).astype(float)
    for hidden in (values == nodata_of(layer), *(~mask for mask in valid)):
        values[hidden.reshape(values.shape)] = np.nan
    values = values * layer.attrs.get("scale_factor", 1) + layer.attrs.get("add_offset", 0)
    return Thumbnail(values, grid, str(array.name or ""))


def _stride(grid: Grid) -> int:
    return math.ceil(max(grid.shape) / LONGEST_SIDE)
