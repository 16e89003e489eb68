"""The one parser: files or any xarray object, with the options, as a `Scene`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import numpy as np
import xarray as xr
from rasterio.crs import CRS

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.geo.resampling import Resampling
from rsindep.scene.areas import within_area
from rsindep.scene.band import QUALITY, Band
from rsindep.scene.band_names import is_quality_name, position_of
from rsindep.scene.coordinates import on_y_and_x
from rsindep.scene.fill import with_fill_hidden, without_empty_bands
from rsindep.scene.from_files import Files, scene_from_files, stacked
from rsindep.scene.from_xarray import scene_from_xarray
from rsindep.scene.masks import CLOUDS, MASKED, LayerSource, Mask, flag_mask
from rsindep.scene.offsets import require_offsets_to_fit
from rsindep.scene.options import (
    THE_MASK,
    SceneOptions,
    require_known_options,
    wants_product_mask,
    with_chosen_bands,
    with_indices,
    with_nodata,
    with_rescaling,
)
from rsindep.scene.part import Part
from rsindep.scene.provenance import files_of
from rsindep.scene.raster_file import describe_file
from rsindep.scene.scene import Scene
from rsindep.scene.xarray_bands import BAND_DIMS

SceneSource: TypeAlias = xr.Dataset | xr.DataArray | Files | Scene
"""What a public function takes as a scene."""


@dataclass(frozen=True)
class Slices:
    """The scenes along further dimensions, such as `time`, in row-major order. Often just one."""

    sizes: Mapping[str, int]
    scenes: list[Scene]


def parse_scene(source: SceneSource, options: SceneOptions, lazy: bool = False) -> Scene:
    """A two-dimensional scene, with the chosen bands in use. `lazy` computes no dask graph."""
    return with_chosen_bands(parse_all_bands(source, options, lazy), options)


def parse_all_bands(source: SceneSource, options: SceneOptions, lazy: bool = False) -> Scene:
    """The same with every option but `bands`, and all the names in use."""
    require_one_slice(source)
    return parse_slices(source, options, lazy).scenes[0]


def parse_slices(source: SceneSource, options: SceneOptions, lazy: bool = False) -> Slices:
    """Each slice as `parse_all_bands` gives it. A mask may have a slice for each."""
    require_known_options(options, SceneOptions)
    if isinstance(source, Scene):
        return Slices({}, [_with_options(source, options, lazy)])
    if not isinstance(source, xr.Dataset | xr.DataArray):
        return Slices({}, [_with_options(scene_from_files([source], options), options, lazy)])
    raster, sizes, scenes = on_y_and_x(source), extra_dims(source), []
    for place in np.ndindex(*sizes.values()):
        at = dict(zip(sizes, place, strict=True))
        scene = scene_from_xarray(
            raster.isel(at) if at else raster, options.get("nodata") is not None
        )
        where = "".join(f", {dim} {index}" for dim, index in at.items() if sizes[dim] > 1)
        sliced = options | {"mask": _mask_slice(options.get("mask"), raster, at)}
        scenes.append(_with_options(replace(scene, title=scene.title + where), sliced, lazy))
    return Slices(sizes, scenes)


def require_one_slice(source: object) -> None:
    if many := [dim for dim, size in extra_dims(source).items() if size > 1]:
        raise InputError(
            f"this has an extra dimension {many[0]!r}: pick one slice with .isel({many[0]}=0), or "
            f"make the slices bands with .rsindep.decode_scene().to_dataarray('name')"
            f".stack(band=({many[0]!r}, 'name'))"
        )


def extra_dims(source: object) -> dict[str, int]:
    """The dimensions besides rows, columns and bands."""
    if not isinstance(source, xr.Dataset | xr.DataArray):
        return {}
    raster = on_y_and_x(source)
    variables = raster.data_vars.variables.values() if isinstance(raster, xr.Dataset) else [raster]
    sizes: dict[str, int] = {}
    for variable in (x for x in variables if {"y", "x"} <= set(x.dims)):
        band_dim = next((dim for dim in BAND_DIMS if dim in variable.dims), None)
        sizes |= {
            str(dim): n for dim, n in variable.sizes.items() if dim not in ("y", "x", band_dim)
        }
    return sizes


def parse_layer(
    source: LayerSource | xr.Dataset,
    grid: Grid | None = None,
    crs: CRS | None = None,
    trusts_nodata: bool = True,
) -> Scene:
    """A raster of flags, classes or other values, as it is stored: no fill is sought in it.

    With a `grid` it is put on that, and is invalid past its own edge. `crs` replaces its own.
    Regrouping codes leaves their nodata as it was, so by default that attribute is trusted.
    """
    if isinstance(source, xr.DataArray | xr.Dataset):
        require_one_slice(source)
        array = on_y_and_x(source).isel(dict.fromkeys(extra_dims(source), 0))
        if grid and "x" not in array.coords and (array.sizes["y"], array.sizes["x"]) == grid.shape:
            array = array.assign_coords(grid.coords())
        name = source.name if isinstance(source, xr.DataArray) else None
        layer = scene_from_xarray(array.rio.write_crs(crs) if crs else array, trusts_nodata)
        layer = replace(layer, title=f"the array {name!r}" if name else "the array")
    else:
        file = describe_file(source)
        if crs:
            placed = replace(file.source, grid=replace(file.source.grid, crs=crs))
            file = replace(file, source=placed)
        layer = stacked([Part.of_file(file)], file.source.title)
    if grid is None:
        return layer
    if Resampling(layer.grid, grid).overlap() is None:
        raise InputError(
            f"{layer.title} covers {layer.grid.describe()}, "
            f"which misses the scene at {grid.describe()}"
        )
    return replace(layer, grid=grid).with_bands(Band.within_coverage, layer.bands)


def only_band(layer: Scene, number: int | None = None) -> Scene:
    """The layer with its band of this number in use, or else with its only one."""
    if number is None and len(layer.names) > 1:
        raise InputError(f"{layer.title} has {len(layer.names)} bands, where one is expected")
    if number is not None and not 1 <= number <= len(layer.names):
        raise InputError(f"{layer.title} has no band {number}")
    return layer.select([layer.names[(number or 1) - 1]])


def _with_options(scene: Scene, options: SceneOptions, lazy: bool) -> Scene:
    """Nodata and fill come first, as neither a mask nor the area of interest may change them."""
    undecided = [x for x, band in scene.bands.items() if not (band.left_out_as or band.is_chosen)]
    quality = filter(is_quality_name, undecided)
    scene = scene.with_bands(lambda band: replace(band, left_out_as=QUALITY), quality)
    scene = with_nodata(scene, options.get("nodata"))
    mask, area = options.get("mask"), options.get("aoi")
    if not wants_product_mask(options):
        scene = scene.without_masks(lambda x: x.hides == CLOUDS)
    elif mask is not None:
        scene = _with_mask(scene, mask if isinstance(mask, Mask) else Mask(mask))  # type: ignore[arg-type]
    if not (lazy and scene.is_lazy):
        scene = without_empty_bands(scene)
    scene = with_fill_hidden(scene, lazy)
    scene = with_rescaling(scene, "scale", options.get("scale"))
    scene = with_rescaling(scene, "offset", options.get("offset"))
    if not (lazy and scene.is_lazy):
        require_offsets_to_fit(scene)
    new = [name for name, band in scene.bands.items() if band.is_from_file or not band.is_examined]
    scene = scene.with_bands(lambda band: replace(band, is_examined=True, is_from_file=False), new)
    if area is not None:
        scene = within_area(scene, area)
    scene = with_indices(scene, options.get("index"))
    return replace(scene, names=tuple(scene.all_names), files=tuple(files_of(scene, area)))


def _with_mask(scene: Scene, mask: Mask) -> Scene:
    source, names = mask.source, list(scene.bands)
    at = position_of(names, source) if isinstance(source, str) else None
    if at is None and isinstance(source, str) and is_quality_name(source):
        # Products of several dates have such a layer each.
        layers = [name for name in names if position_of([name], source) is not None]
        if layers and not Path(source).is_file():
            return reduce(_with_mask, (replace(mask, source=name) for name in layers), scene)
    # A file wins over a band whose name only holds the word.
    if at is not None and (
        names[at].lower() == str(source).lower() or not Path(str(source)).is_file()
    ):
        scene = scene.with_bands(lambda band: replace(band, left_out_as=THE_MASK), [names[at]])
        layer, name = scene.select([names[at]]), names[at]
    else:
        if not isinstance(source, str | os.PathLike | xr.DataArray):
            if np.shape(source) != scene.grid.shape:
                raise InputError(
                    f"an array as a mask must have the scene's shape, {scene.grid.shape}"
                )
            source = xr.DataArray(source, dims=("y", "x"))
        layer, name = parse_layer(source, scene.grid), _mask_name(source)
        layer = only_band(layer, 1 if mask.preset_for(name) == "udm2" else None)
    if layer.names[0] not in layer.bands:
        raise InputError(f"the mask {name} is an index; give a condition, such as {name} < 0")
    hidden = flag_mask(mask, name, layer.first_band, MASKED)
    # The user's own reading of a product's quality layer replaces the usual one.
    scene = scene.without_masks(lambda x: x.hides == CLOUDS and x.channels == hidden.channels)
    return replace(scene.with_mask(hidden, layer.sources), files=tuple(files_of(scene, layer)))


def _mask_name(source: LayerSource) -> str:
    if not isinstance(source, xr.DataArray):
        return Path(source).name
    if source.dtype == bool:
        return "the condition"  # made from SCL, it keeps that name but not its codes
    picked = "band" in source.coords and source["band"].size == 1
    return f"{source.name} {source['band'].item()}" if picked else str(source.name)


def _mask_slice(
    mask: Mask | LayerSource | np.ndarray | None,
    raster: xr.Dataset | xr.DataArray,
    at: dict[str, int],
) -> Mask | LayerSource | np.ndarray | None:
    """The part of a mask with dates of its own that belongs to the slice `at` of a scene."""
    if isinstance(mask, Mask):
        return replace(mask, source=_mask_slice(mask.source, raster, at))  # type: ignore[arg-type]
    for dim, index in at.items():
        if not isinstance(mask, xr.DataArray) or dim not in mask.dims:
            continue
        ours, theirs = raster.get_index(dim), mask.get_index(dim)
        by_label = dim in raster.indexes and dim in mask.indexes and not ours.equals(theirs)
        if by_label and ours[index] in theirs:
            mask = mask.sel({dim: ours[index]})
        elif not by_label and mask.sizes[dim] == raster.sizes[dim]:
            mask = mask.isel({dim: index})
        else:
            raise InputError(f"the mask lacks a slice for some {dim} of the scene")
    return mask
