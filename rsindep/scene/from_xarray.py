"""Any xarray object as a scene. Variables that nobody has touched are read as they are stored."""

from collections.abc import Iterator
from dataclasses import replace

import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks, chunk_shape, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.scene.band import Band, PixelMask, is_positive
from rsindep.scene.band_names import unique_names, with_unique_names
from rsindep.scene.features import Feature
from rsindep.scene.options import OPERAND
from rsindep.scene.provenance import OPENED, Opened, files_of
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Source
from rsindep.scene.stale_attributes import with_trusted_attributes
from rsindep.scene.xarray_bands import ALPHA, VariableBands

_VALUE_ATTRS = ("_FillValue", "nodata", "scale_factor", "add_offset")


def _band_arrays(raster: xr.Dataset | xr.DataArray) -> list[xr.DataArray]:
    """The variables that have pixels, of an object with dimensions `y` and `x`."""
    if isinstance(raster, xr.DataArray):
        return [raster]
    arrays = [
        raster[name] for name, x in raster.data_vars.variables.items() if {"y", "x"} <= set(x.dims)
    ]
    if not arrays:
        raise InputError("the scene is empty: it has no bands")
    # `to_dataset` moves these from the bands to the Dataset.
    moved = {key: raster.attrs[key] for key in _VALUE_ATTRS if key in raster.attrs}
    if moved and not any(moved.keys() & array.attrs.keys() for array in arrays):
        return [array.assign_attrs(moved) for array in arrays]
    return arrays


def scene_from_xarray(raster: xr.Dataset | xr.DataArray, trusts_nodata: bool) -> Scene:
    """`raster` has dimensions `y`, `x` and perhaps one of bands.

    With `trusts_nodata`, a nodata attribute is taken even from an array that was computed.
    """
    arrays, grid = _band_arrays(raster), Grid.of(raster)
    count = sum(array.size // grid.size for array in arrays)
    refuse_above(MAX_BANDS, count, "bands in the scene")
    chunks = _chunks(arrays, grid, count)
    records = {str(x.name): record for x in arrays if (record := _untouched(x, grid))}
    named: list[tuple[str, Band]] = []
    sources: dict[str, Source] = {}
    for array in arrays:
        if record := records.get(str(array.name)):
            sources |= record.scene.sources
            if band := record.scene.bands.get(record.name):
                named.append((str(array.name or record.name), band))
        else:
            part = with_trusted_attributes(VariableBands.of(array, grid, chunks), trusts_nodata)
            named += part.bands.items()
            sources |= part.sources
    bands = with_unique_names(named)
    features = tuple(_features(records, bands))
    dates = {record.scene.date for record in records.values()} - {None}
    scene = Scene(
        title=str(raster.attrs.get("title", "the scene")),
        grid=grid,
        chunks=chunks,
        bands=bands,
        names=(),
        sources=sources,
        features=features,
        files=tuple(files_of(raster, *{record.scene for record in records.values()})),
        date=dates.pop() if len(dates) == 1 else None,
        knows_its_files=all(
            {OPENED, "source", "files"} & array.encoding.keys() for array in arrays
        ),
    )
    scene = _with_alpha_as_mask(scene)
    return scene.select(scene.all_names)


def _chunks(arrays: list[xr.DataArray], grid: Grid, count: int) -> Chunks:
    for array in arrays:
        if array.chunks is not None:
            return array.variable.chunksizes["y"], array.variable.chunksizes["x"]
    stored = arrays[0].encoding.get("preferred_chunks", {})
    block = stored.get("y", 1), stored.get("x", grid.width)
    return regular_chunks(grid.shape, chunk_shape(grid.width, block, count))


def _untouched(array: xr.DataArray, grid: Grid) -> Opened | None:
    """What `open_scene` made this variable from, if nobody has changed or moved it since."""
    record = array.encoding.get(OPENED)
    if record is None or array.chunks is None or array.data.name != record.dask_name:
        return None
    then = record.scene.grid
    same = (then.shape, then.transform) == (grid.shape, grid.transform) and then.crs == grid.crs
    return record if same and array.dims == ("y", "x") else None


def _features(records: dict[str, Opened], bands: dict[str, Band]) -> Iterator[Feature]:
    """The untouched indices. `bands` gains those of their operands that are no longer there."""
    for name, record in records.items():
        if record.name in record.scene.bands:
            continue
        inputs, features = record.scene.needed_for([record.name])
        now_called = {id(band): known for known, band in bands.items()}
        renamed = {}
        for operand in inputs:
            band = record.scene.bands[operand]
            renamed[operand] = now_called.get(id(band)) or unique_names([operand], bands)[0]
            bands.setdefault(renamed[operand], replace(band, left_out_as=OPERAND))
        *earlier, last = (feature.reading(renamed) for feature in features)
        yield from (feature for feature in earlier if feature.outputs[0] not in records)
        yield replace(last, outputs=(name,))


def _with_alpha_as_mask(scene: Scene) -> Scene:
    for name, band in scene.bands.items():
        if band.left_out_as == ALPHA:
            others = {
                x: replace(b, declares_nodata=True) for x, b in scene.bands.items() if x != name
            }
            opaque = PixelMask((band.channel,), is_positive)
            scene = replace(scene, bands=others).with_mask(opaque, {})
    return scene
