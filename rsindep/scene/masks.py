"""Cloud masks and areas of interest."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from rasterio.features import geometry_mask

from rsindep.errors import InputError
from rsindep.geo.grid import Grid, Window, describe_extent
from rsindep.geo.resampling import window_around
from rsindep.scene.band_names import position_of
from rsindep.scene.layer import LayerSource, open_layer
from rsindep.scene.lazy_reads import map_windows
from rsindep.scene.validity import with_mask

_PRESETS = {
    # No data, defective, cloud shadow, cloud of medium and high probability, thin cirrus.
    "scl": ((0, 1, 3, 8, 9, 10), ()),
    # Fill, dilated cloud, cirrus, cloud, cloud shadow (Landsat Collection 2).
    "qa_pixel": ((), (0, 1, 2, 3, 4)),
}


@dataclass(frozen=True)
class Mask:
    """Pixels to drop: those where `source` has one of `values`, or one of `bits` set.

    `source` is a band of the scene, a raster file or a DataArray. `preset` is "scl" (Sentinel-2)
    or "qa_pixel" (Landsat). With none of the three, a source named like a preset gets that preset,
    and any other drops the pixels where it is not 0.
    """

    source: LayerSource
    values: float | Sequence[float] = ()
    bits: int | Sequence[int] = ()
    preset: str | None = None


def with_cloud_mask(scene: xr.Dataset, mask: Mask | LayerSource) -> xr.Dataset:
    mask = mask if isinstance(mask, Mask) else Mask(mask)
    source, band = mask.source, scene.variables[next(iter(scene.data_vars))]
    covered: Any
    if isinstance(source, str):
        names = list(map(str, scene))
        at = position_of(names, source)
        # A file wins over a band whose name only holds the word.
        if at is not None and (names[at].lower() == source.lower() or not Path(source).is_file()):
            source = names[at]
    elif not isinstance(source, os.PathLike | xr.DataArray):
        if np.shape(source) != band.shape[-2:]:
            raise InputError(f"an array as a mask must have the scene's shape, {band.shape[-2:]}")
        source = xr.DataArray(source, dims=("y", "x"))
    if isinstance(source, str) and source in scene.data_vars:
        scene = scene.copy()
        scene.variables[source].attrs["not_a_feature"] = "the mask"
        name, flags, covered = source, scene.variables[source].data, np.True_
    elif isinstance(source, xr.DataArray) and set(source.dims) & set(band.dims[:-2]):
        name, (flags, covered) = str(source.name), _slice_by_slice(source, scene, band)
    else:
        layer = open_layer(source, Grid.of(scene), band.data.chunks[-2:])
        name, flags, covered = Path(layer.title).name, layer.values, layer.covered
    if isinstance(source, xr.DataArray) and "band" in source.coords and source["band"].size == 1:
        name = f"{name} {source['band'].item()}"  # a layer picked from a stack is named there
    if isinstance(source, xr.DataArray) and source.dtype == bool:
        name = "the condition"  # made from SCL, it keeps that name but not its codes
    keep = partial(_unflagged, *_flags_to_drop(mask, name, flags.dtype))
    valid = da.map_blocks(keep, flags, covered, dtype=bool)
    return with_mask(scene, xr.Variable(band.dims[-valid.ndim :], valid), "masked")


def _slice_by_slice(mask: xr.DataArray, scene: xr.Dataset, band: xr.Variable) -> list[da.Array]:
    """The flags of a mask with dates of its own, and where it covers the scene."""
    leading, grid = band.dims[:-2], Grid.of(scene)
    for dim in set(leading) & set(mask.dims):
        labelled = dim in scene.indexes and dim in mask.indexes
        if labelled and scene.indexes[dim].isin(mask.indexes[dim]).all():
            same = scene.indexes[dim].equals(mask.indexes[dim])  # even if a date repeats
            mask = mask if same else mask.sel({dim: scene.indexes[dim]})
        elif labelled or mask.sizes[dim] != scene.sizes[dim]:
            raise InputError(f"the mask lacks a slice for some {dim} of the scene")
    slices = (dict(zip(leading, at, strict=True)) for at in np.ndindex(band.shape[:-2]))
    layers = [
        open_layer(mask.isel(at, missing_dims="ignore"), grid, band.data.chunks[-2:])
        for at in slices
    ]
    return [
        da.stack(parts).reshape(band.shape).rechunk(band.data.chunks)
        for parts in ([x.values for x in layers], [x.covered for x in layers])
    ]


def within_area(scene: xr.Dataset, area: Any) -> xr.Dataset:
    """Crop to bounds in the scene's CRS, or to the polygons of a file, frame or geometry."""
    grid = Grid.of(scene)
    box = _as_bounds(area)
    shapes = None if box else _polygons(area, grid)
    west, south, east, north = box or shapes.total_bounds  # type: ignore[union-attr]
    corners = [(x, y) for x in (west, east) for y in (south, north)]
    window = window_around(grid, corners, margin=0)
    if window is None:
        raise InputError(
            f"the area of interest, {describe_extent((west, south, east, north), grid.crs)}, "
            f"misses the scene at {grid.describe()}"
        )
    scene = scene.isel(y=window[0], x=window[1])
    if shapes is None and grid.is_upright:
        return scene
    ring = [corners[at] for at in (0, 1, 3, 2, 0)]
    outlines = [{"type": "Polygon", "coordinates": [ring]}] if shapes is None else list(shapes)
    chunks = scene.variables[next(iter(scene.data_vars))].data.chunks[-2:]
    inside = map_windows(partial(_inside, outlines, grid.crop(window)), chunks, bool)
    return with_mask(scene, xr.Variable(("y", "x"), inside), "")


def _flags_to_drop(mask: Mask, name: str, dtype: np.dtype) -> tuple[tuple[float, ...], int]:
    """The values to drop and a bit pattern; -1 drops all but 0."""
    preset = mask.preset and mask.preset.lower()
    own_values, own_bits = np.ravel(mask.values).tolist(), np.ravel(mask.bits).tolist()
    if not (preset or own_values or own_bits):
        named = [key for key in _PRESETS if re.search(rf"(^|[\W_]){key}([\W_]|$)", name.lower())]
        if not named:
            return (), -1
        preset = named[0]
    if preset and preset not in _PRESETS:
        raise InputError(f"there is no mask preset {preset!r}; use {' or '.join(_PRESETS)}")
    values, bits = _PRESETS[preset] if preset else ((), ())
    if any(bit not in range(8 * dtype.itemsize) for bit in own_bits):
        raise InputError(f"{name} has bits 0 to {8 * dtype.itemsize - 1}, not {own_bits}")
    return (*values, *own_values), sum(1 << int(bit) for bit in {*bits, *own_bits})


def _unflagged(
    values: tuple[float, ...], bits: int, flags: np.ndarray, covered: np.ndarray
) -> np.ndarray:
    flags = np.nan_to_num(flags) if flags.dtype.kind == "f" else flags
    dropped = flags != 0 if bits == -1 else np.zeros(flags.shape, bool)
    if bits > 0:
        dropped |= flags.astype(np.int64) & bits != 0
    for value in values:
        dropped |= flags == value
    return ~(dropped & covered)


def _as_bounds(area: Any) -> tuple[float, ...] | None:
    if isinstance(area, str) and re.fullmatch(r"[-+\d.eE,\s]+", area):
        area = area.replace(",", " ").split()
    if not isinstance(area, tuple | list | np.ndarray):
        return None
    try:
        west, south, east, north = map(float, area)
    except (TypeError, ValueError):
        raise InputError("bounds are four numbers: west, south, east, north") from None
    return west, south, east, north


def _polygons(area: Any, grid: Grid) -> Any:
    import geopandas

    from rsindep.labels.vectors import read_frame

    title = "the area of interest"
    if isinstance(area, str | os.PathLike):
        area, title = read_frame(os.fspath(area), None)
    shapes = area.geometry if hasattr(area, "geometry") else geopandas.GeoSeries([area])
    if shapes.crs and grid.crs:
        shapes = shapes.to_crs(grid.crs)
    shapes = shapes[shapes.geom_type.isin(["Polygon", "MultiPolygon"]) & ~shapes.is_empty]
    if shapes.empty:
        raise InputError(f"{title} holds no polygon")
    return shapes


def _inside(outlines: list[Any], grid: Grid, window: Window) -> np.ndarray:
    part = grid.crop(window)
    return geometry_mask(outlines, part.shape, part.transform, invert=True)
