"""Any xarray object, from rioxarray, odc-stac, Zarr or memory, in the form `open_scene` gives."""

import os
import re
import uuid
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import chunk_shape
from rsindep.geo.grid import with_grid_from_attrs
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.scene.band_names import is_positional, is_quality_name, positional_name, unique_names
from rsindep.scene.foreign_bands import described_bands, roles_in_file

Scene = xr.Dataset | xr.DataArray

MADE_FROM_TAG = "RSINDEP_MADE_FROM"
"""In a class map's metadata: the JSON list of the bands that it was classified from."""

_SPATIAL_DIMS = [("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("row", "col")]
_BAND_DIMS = ("band", "bands", "variable", "wavelength", "channel")
_INHERITED_ATTRS = ("_FillValue", "nodata", "scale_factor", "add_offset")
_CONDITION_ATTRS = ("valid_where", "grid_mapping", "files", MADE_FROM_TAG)


def spatial_dims(scene: Scene) -> tuple[str, str]:
    """The names of the row and column dimensions."""
    dims = {str(dim).lower(): str(dim) for dim in scene.dims}
    for y, x in _SPATIAL_DIMS:
        if y in dims and x in dims:
            return dims[y], dims[x]
    axes = {scene[dim].attrs.get("axis"): dim for dim in dims.values()}
    if "Y" in axes and "X" in axes:
        return axes["Y"], axes["X"]
    found = ", ".join(dims.values()) or "none"
    raise InputError(f"a scene needs dimensions y and x, and this has {found}; use .rename()")


def as_scene(source: Scene) -> xr.Dataset:
    """A chunked Dataset with one variable a band, whose last two dimensions are `y` and `x`."""
    if not isinstance(source, Scene):
        raise InputError(
            f"a scene is an xarray Dataset or DataArray, not {type(source).__name__}; "
            "open files with rsindep.open_scene"
        )
    names = dict(zip(spatial_dims(source), "yx", strict=True))
    source = source.rename({old: new for old, new in names.items() if old != new})
    if isinstance(source, xr.Dataset):
        source = source.set_coords([n for n, x in source.items() if "crs_wkt" in x.attrs])
    source = with_grid_from_attrs(source) if all(source.sizes.values()) else source
    if isinstance(source, xr.Dataset):
        arrays = [band for band in source.values() if {"y", "x"} <= set(band.dims)]
    else:
        arrays = [source]
    count = sum(array.sizes.get(_band_dim(array), 1) for array in arrays)
    refuse_above(MAX_BANDS, count, "bands in the scene")
    if not count or not source.sizes["y"] * source.sizes["x"]:
        raise InputError("the scene is empty: it has no pixels or no bands")
    bands = [band for array in arrays for band in _split(array, count)]
    for key in _INHERITED_ATTRS:  # `to_dataset` moves them from the bands to the Dataset
        if key in own_attrs(source) and not any(key in band.attrs for _, band in bands):
            for _, band in bands:
                band.attrs[key] = source.attrs[key]
    coords = {
        name: coordinate.variable
        for name, coordinate in source.coords.items()
        if name not in _BAND_DIMS
        and set(coordinate.dims).isdisjoint(_BAND_DIMS)
        and not isinstance(source.indexes.get(name), pd.MultiIndex)
    }
    band_names = unique_names([name for name, _ in bands], taken=coords)
    variables = {name: band for name, (_, band) in zip(band_names, bands, strict=True)}
    attrs = {"title": source.attrs.get("title", "the scene"), "files": "\n".join(files_of(source))}
    scene = xr.Dataset(variables, coords, attrs).transpose(..., "y", "x")
    return _chunked_alike(scene, band_names)


def files_of(*sources: Any) -> list[str]:
    """The paths among `sources`, and the files that xarray objects are known to come from."""
    known = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            known.append(os.fspath(source))
        elif isinstance(source, Scene):
            known += str(source.attrs.get("files", "")).splitlines()
            for part in [source, *source.values()] if isinstance(source, xr.Dataset) else [source]:
                known += [*part.encoding.get("files", ()), str(part.encoding.get("source") or "")]
    # A signed URL holds a secret, and no output can replace it.
    return [
        path for path in dict.fromkeys(known) if path and not re.match(r"(/vsi|.*://).*\?", path)
    ]


def own_attrs(source: Scene) -> dict[Any, Any]:
    """A condition keeps the attributes of the values that it tests, but not their meaning."""
    if isinstance(source, xr.Dataset) or source.dtype != bool:
        return source.attrs
    return {key: source.attrs[key] for key in _CONDITION_ATTRS if key in source.attrs}


def _band_dim(array: xr.DataArray) -> str | None:
    return next((dim for dim in _BAND_DIMS if dim in array.dims), None)


def _split(array: xr.DataArray, count: int) -> list[tuple[str, xr.Variable]]:
    if array.dtype.kind not in "biuf":
        kind = "complex" if array.dtype.kind == "c" else array.dtype
        raise InputError(f"{array.name or 'the scene'} holds {kind} values; bands must be real")
    array = array.copy(deep=False)
    array.attrs, variable = own_attrs(array), array.variable
    if array.dtype.kind == "b" or array.dtype == np.float16 or not array.dtype.isnative:
        wider = {"b1": "u1", "f2": "f4"}.get(array.dtype.str[1:], array.dtype.str[1:])
        variable = variable.astype(wider)
    if variable.chunks is None:
        stored = array.encoding.get("preferred_chunks", {})
        block = stored.get("y", 1), stored.get("x", array.sizes["x"])
        rows, cols = chunk_shape(array.sizes["x"], block, count)
        sizes = {dim: -1 if dim in _BAND_DIMS else 1 for dim in array.dims} | {"y": rows, "x": cols}
        variable = variable.chunk(sizes, name=f"scene-{uuid.uuid4().hex}")  # spares a hash
    dim = _band_dim(array)
    if dim is None:
        name, band = str(array.name or positional_name(1)), variable.copy(deep=False)
        if is_positional(name):  # as rioxarray names the variables of a file
            role = roles_in_file(array).get(int(re.sub(r"\D", "", name)))
            quality = is_quality_name(str(band.attrs.get("long_name"))) and "a quality layer"
            band.attrs = (
                {"not_a_feature": role or quality} if role or quality else {}
            ) | band.attrs
        return [(name, band)]
    bands = []
    for at, (name, attrs) in enumerate(described_bands(array, dim)):
        bands.append((name, variable.isel({dim: at})))
        bands[-1][1].attrs, bands[-1][1].encoding = attrs, dict(array.encoding)
    return bands


def _chunked_alike(scene: xr.Dataset, bands: list[str]) -> xr.Dataset:
    """Give bands and masks the first band's chunks, and bands the same dimensions."""
    widest = max((scene.variables[name] for name in bands), key=lambda band: band.ndim)
    for name, variable in list(scene.variables.items()):
        if name not in bands and "hides" not in variable.attrs:
            continue
        if variable.dims != widest.dims:
            variable = variable.set_dims(dict(widest.sizes)).transpose(*widest.dims)
        if variable.chunks != widest.chunks:
            scene[name] = variable.chunk(dict(widest.chunksizes))
        elif variable is not scene.variables[name]:
            scene[name] = variable
    return scene
