"""One more raster beside a scene, such as a mask, a class map or elevation, put on its grid."""

import os
from dataclasses import dataclass
from functools import partial

import dask
import dask.array as da
import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.scene.foreign import as_scene, own_attrs
from rsindep.scene.lazy_reads import read_lazily, window_of
from rsindep.scene.raster_file import describe_file
from rsindep.scene.validity import lazily_valid, mask_names, nodata_of

LayerSource = str | os.PathLike[str] | xr.DataArray


@dataclass(frozen=True)
class Layer:
    """Stored values; `values * scale + offset` are the physical ones.

    `covered` is false outside the raster's extent. `valid` is also false at its nodata.
    """

    title: str
    values: da.Array
    valid: da.Array
    covered: da.Array
    scale: float
    offset: float
    tags: dict[str, str]


def open_layer(source: LayerSource, grid: Grid, chunks: Chunks, band: int | None = None) -> Layer:
    """Put a raster's only band, or its `band`th, on `grid` by nearest neighbour, lazily."""
    if isinstance(source, xr.DataArray):
        return _from_array(source, grid, chunks)
    file = describe_file(source)
    if band is None and len(file.bands) > 1:
        raise InputError(f"{file.title} has {len(file.bands)} bands, where one is expected")
    if band is not None and not 1 <= band <= len(file.bands):
        raise InputError(f"{file.title} has no band {band}")
    _require_overlap(Resampling(file.grid, grid), file.title)
    lazy, at = read_lazily(file, grid, chunks), (band or 1) - 1
    about, values = file.bands[at], lazy.bands[at]
    masks = [mask for key, mask in lazy.masks.items() if key in (0, about.mask_index)]
    valid = lazily_valid([values], [about.nodata], masks)
    covered = da.ones_like(valid) if lazy.covered is None else lazy.covered
    return Layer(file.title, values, valid, covered, about.scale, about.offset, file.tags)


def _from_array(array: xr.DataArray, grid: Grid, chunks: Chunks) -> Layer:
    title = f"the array {array.name!r}" if array.name else "the array"
    scene = as_scene(array)
    scene = scene.squeeze([d for d, n in scene.sizes.items() if n == 1 and d not in ("y", "x")])
    name, *others = scene.data_vars
    band = scene[name]
    if others or band.ndim != 2:
        raise InputError(f"{title} has dimensions {array.dims}, where only y and x are expected")
    masks = [scene[mask].data for mask in mask_names(scene, [name])]
    values, valid = band.data, lazily_valid([band.data], [nodata_of(band)], masks)
    placed = "x" in scene.coords or band.shape != grid.shape
    resampling = Resampling(Grid.of(scene) if placed else grid, grid)
    _require_overlap(resampling, title)
    if offset := resampling.offset():
        crop = tuple(slice(at, at + size) for at, size in zip(offset, grid.shape, strict=True))
        values, valid = values[crop].rechunk(chunks), valid[crop].rechunk(chunks)
        covered = da.ones_like(valid)
    else:
        values, valid, covered = _resampled(values, valid, resampling, chunks)
    tags = {str(key): value for key, value in own_attrs(array).items() if isinstance(value, str)}
    scale, shift = band.attrs.get("scale_factor", 1.0), band.attrs.get("add_offset", 0.0)
    return Layer(title, values, valid, covered, float(scale), float(shift), tags)


def _resampled(
    values: da.Array, valid: da.Array, resampling: Resampling, chunks: Chunks
) -> tuple[da.Array, da.Array, da.Array]:
    def block(row: int, col: int) -> list[da.Array]:
        window = window_of(chunks, (row, col))
        needed = resampling.source_window(window)
        parts = dask.delayed(partial(_gather, resampling, window))(values[needed], valid[needed])
        shape = chunks[0][row], chunks[1][col]
        dtypes = values.dtype, bool, bool
        return [da.from_delayed(parts[at], shape, dtype) for at, dtype in enumerate(dtypes)]

    blocks = [[block(row, col) for col in range(len(chunks[1]))] for row in range(len(chunks[0]))]
    values, valid, covered = (da.block([[b[at] for b in row] for row in blocks]) for at in range(3))
    return values, valid & covered, covered


def _gather(resampling: Resampling, window: Window, *parts: np.ndarray) -> list[np.ndarray]:
    layers, covered = resampling.gather(window, lambda _: list(parts))
    return [*layers, covered]


def _require_overlap(resampling: Resampling, title: str) -> None:
    if resampling.overlap() is None:
        raise InputError(
            f"{title} covers {resampling.source.describe()}, "
            f"which misses the scene at {resampling.target.describe()}"
        )
