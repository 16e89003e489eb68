"""Scenes and lazy maps as xarray objects, by xarray's convention: floats, and NaN for nodata."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.geo.chunks import ChunkChoice, chosen_chunks, map_chunks
from rsindep.geo.grid import Grid, grid_mapping
from rsindep.geo.resampling import Resampling
from rsindep.numerics.rescaling import Rescaling
from rsindep.scene.band import QUALITY, Band, Channel
from rsindep.scene.band_names import is_quality_name
from rsindep.scene.coordinates import on_y_and_x, spatial_dims
from rsindep.scene.evaluation import Recipe, as_channels, by_source, read_channels
from rsindep.scene.from_files import Files, scene_from_files
from rsindep.scene.options import THE_MASK, SceneOptions, with_chosen_bands
from rsindep.scene.parsing import SceneSource, Slices, parse_all_bands, parse_slices
from rsindep.scene.provenance import OPENED, Lineage, Opened, TracedLegend
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Images
from rsindep.scene.xarray_bands import BAND_DIMS

Reads = dict[Channel, tuple[tuple[Channel, ...], da.Array]]
"""For each channel, all those that are read with it, and that read."""


def open_scene(
    *sources: Files, chunks: ChunkChoice = None, **options: Unpack[SceneOptions]
) -> xr.Dataset:
    """Open rasters or products as one lazy Dataset with a variable a band.

    Values are physical, as floats, and NaN where a pixel does not count. Quality layers and class
    maps stay integers. Each source is a path or URL, "NAME=PATH", a list of those, or a mapping of
    names to paths. Tiles are joined, and other files are stacked in the order given, on the finest
    grid and the area that all cover. `chunks` is in pixels: a side, (rows, columns) or
    {"y": rows, "x": columns}. By default it follows the file's blocks. See `SceneOptions`.
    """
    scene = parse_all_bands(scene_from_files(sources, options), options)
    scene = replace(scene, chunks=chosen_chunks(chunks, scene.chunks))
    if options.get("bands") is not None:
        scene = with_chosen_bands(scene, options)
        named = [name for name in scene.names if name in scene.bands]
        scene = scene.with_bands(lambda band: replace(band, left_out_as="", is_chosen=True), named)
    reads = _shared_reads(scene)
    variables = {name: _variable(scene, name, reads) for name in scene.names}
    coords = _with_notes(scene.grid.coords(), scene, Lineage.of(scene))
    if scene.date:
        coords = coords.assign(time=np.datetime64(scene.date, "ns"))
    return xr.Dataset(variables, coords, {"title": scene.title})


def decode_scene(scene: SceneSource, **options: Unpack[SceneOptions]) -> xr.Dataset:
    """The bands in use as lazy floats: scaled, and NaN wherever any of them does not count.

    Use it on another library's arrays before arithmetic or concatenation, which know nothing of
    nodata and scale attributes.
    """
    slices = parse_slices(scene, options, lazy=True)
    parts = [with_chosen_bands(part, options) for part in slices.scenes]
    decoded, lineage = [decoded_bands(part) for part in parts], Lineage.of(parts[0])
    return xr.Dataset(
        {
            name: on_grid_of(scene, slices, [bands[at] for bands in decoded], lineage=lineage)
            for at, name in enumerate(parts[0].names)
        }
    )


def decoded_bands(scene: Scene) -> list[da.Array]:
    """The physical values of each name in use, with NaN where any of them is not valid."""
    recipe = Recipe.of(scene)
    decoded = map_chunks(recipe.decode, read_channels(scene, recipe.channels))
    return [
        map_chunks(_decoded_band, decoded, at, dtype=_physical_dtype(scene, name))
        for at, name in enumerate(scene.names)
    ]


def on_grid_of(
    source: object,
    slices: Slices,
    values: Sequence[da.Array],
    dim: str | None = None,
    lineage: Lineage | None = None,
) -> xr.DataArray:
    """An array for each slice as one DataArray, with the dimensions and coordinates of `source`.

    `dim` names an axis before the rows. A grid that is no crop of the source's brings its own
    coordinates. No output may replace the slices' files.
    """
    grid, dims = slices.scenes[0].grid, (*slices.sizes, *([dim] if dim else []), "y", "x")
    coords, names = grid.coords(), {}
    if isinstance(source, xr.Dataset | xr.DataArray):
        names = {
            old: new for old, new in zip("yx", spatial_dims(source), strict=True) if old != new
        }
        coords = _coords_of(on_y_and_x(source), grid, dims)
    shape = (*slices.sizes.values(), *values[0].shape)
    data = da.stack(values).reshape(shape) if slices.sizes else values[0]
    array = xr.DataArray(data, _with_notes(coords, slices.scenes[0], lineage), dims).rename(None)
    array.encoding = _encoding(data.dtype, grid_mapping(coords))
    if all(scene.knows_its_files for scene in slices.scenes):
        array.encoding["files"] = slices.scenes[0].files
    return array.rename(names)


def with_legend(codes: xr.DataArray, legend: str, nodata: float) -> xr.DataArray:
    """Lazy codes as a class map. The legend holds only while they are unchanged."""
    traced = TracedLegend.of(legend, codes)
    classes = codes.copy(deep=False, data=traced.lazy_codes())
    classes.attrs = {"legend": traced, "_FillValue": codes.dtype.type(nodata)}
    return classes


def _coords_of(
    raster: xr.Dataset | xr.DataArray, grid: Grid, dims: tuple[str, ...]
) -> xr.Coordinates:
    holder = raster.coords.to_dataset()
    unused = [
        x for x, c in holder.variables.items() if x in BAND_DIMS or not set(c.dims) <= set(dims)
    ]
    holder = holder.drop_vars(unused)
    if (offset := Resampling(Grid.of(raster), grid).offset) is None:
        placing = [x for x, c in holder.variables.items() if {"y", "x"} & set(c.dims)]
        holder = holder.drop_vars([*placing, *filter(None, [grid_mapping(holder)])])
        return holder.assign_coords(grid.coords()).coords
    spans = {
        dim: slice(at, at + size) for dim, at, size in zip("yx", offset, grid.shape, strict=True)
    }
    return holder.isel(spans, missing_dims="ignore").coords


def _with_notes(coords: xr.Coordinates, scene: Scene, lineage: Lineage | None) -> xr.Coordinates:
    holder, grid = coords.to_dataset().copy(), scene.grid
    for name in filter(holder.variables.__contains__, ("x", grid_mapping(holder))):
        holder.variables[name].encoding["files"] = scene.files
    if "x" in holder.variables:
        crs = grid.crs.to_wkt() if grid.crs and grid.is_upright else ""
        holder.variables["x"].encoding.update({OPENED: lineage, "crs": crs})
    return holder.coords


def _encoding(dtype: np.dtype, mapping: str | None) -> dict[str, object]:
    missing = {"_FillValue": dtype.type("nan")} if dtype.kind == "f" else {}
    return missing | ({"grid_mapping": mapping} if mapping else {})


def _shared_reads(scene: Scene) -> Reads:
    reads: Reads = {}
    for key, wanted in by_source(Recipe.of(scene).channels).items():
        for group in scene.sources[key].reads_for(wanted):
            channels = tuple(Channel(key, number) for number in group)
            read = scene.sources[key].read(group, scene.grid, scene.chunks)
            reads |= dict.fromkeys(channels, (channels, read))
    return reads


def _variable(scene: Scene, name: str, reads: Reads) -> xr.Variable:
    band, recipe = scene.bands.get(name), Recipe.of(scene.select([name]))
    needed = {read.name: (group, read) for group, read in map(reads.__getitem__, recipe.channels)}
    keys, arrays = zip(*needed.values(), strict=True)
    attrs: dict[str, object] = {}
    if band and _stays_integer(name, band):
        fill = band.nodata[0] if band.nodata and band.holds_codes else None
        data = map_chunks(partial(_codes, recipe, fill, keys), *arrays, dtype=band.dtype)
        attrs |= band.tags
        if band.nodata:
            attrs["_FillValue"] = band.dtype.type(band.nodata[0])
        if band.legend:
            codes = xr.DataArray(data, scene.grid.coords(), ("y", "x"))
            attrs["legend"] = legend = TracedLegend.of(band.legend, codes)
            data = legend.lazy_codes()
    else:
        data = map_chunks(
            partial(_decoded, recipe, keys), *arrays, dtype=_physical_dtype(scene, name)
        )
    encoding = {OPENED: Opened(scene, name, data.name), **_encoding(data.dtype, "spatial_ref")}
    return xr.Variable(("y", "x"), data, attrs, encoding)


def _stays_integer(name: str, band: Band) -> bool:
    """Flags are given as they are. A class map needs a nodata value to show its hidden pixels."""
    if band.dtype.kind == "f" or band.to_physical != Rescaling():
        return False
    if not all(np.iinfo(band.dtype).min <= x <= np.iinfo(band.dtype).max for x in band.nodata):
        return False
    is_flags = band.left_out_as in (QUALITY, THE_MASK) or is_quality_name(name)
    return is_flags or (band.holds_codes and bool(band.nodata or not band.masks))


def _physical_dtype(scene: Scene, name: str) -> np.dtype:
    return scene.bands[name].physical_dtype if name in scene.bands else np.dtype(np.float32)


def _decoded(recipe: Recipe, keys: Iterable[tuple[Channel, ...]], *reads: Images) -> np.ndarray:
    return recipe.decode(as_channels(chain(*keys), *reads))[0]


def _codes(
    recipe: Recipe, fill: float | None, keys: Iterable[tuple[Channel, ...]], *reads: Images
) -> np.ndarray:
    found = recipe.evaluate(as_channels(chain(*keys), *reads))
    [codes] = found.values
    return codes if fill is None else np.where(found.valid, codes, codes.dtype.type(fill))


def _decoded_band(images: Images, at: int) -> np.ndarray:
    return images[at]
