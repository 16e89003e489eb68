"""Any xarray object, from rioxarray, odc-stac, Zarr or memory, in the form `open_scene` gives."""

import uuid
from typing import Any

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.io.band_names import positional_name, unique_names
from rsindep.io.chunks import chunk_shape
from rsindep.limits import MAX_BANDS, refuse_above

Scene = xr.Dataset | xr.DataArray

_SPATIAL_DIMS = [("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("row", "col")]
_BAND_DIMS = ("band", "bands", "variable", "wavelength", "channel")
_PER_BAND_ATTRS = {"scales": "scale_factor", "offsets": "add_offset", "nodatavals": "_FillValue"}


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
        arrays = [band for band in source.values() if {"y", "x"} <= set(band.dims)]
    else:
        arrays = [source]
    count = sum(array.sizes.get(_band_dim(array), 1) for array in arrays)
    refuse_above(MAX_BANDS, count, "bands in the scene")
    if not count or not source.sizes["y"] * source.sizes["x"]:
        raise InputError("the scene is empty: it has no pixels or no bands")
    bands = [band for array in arrays for band in _split(array, count)]
    coords = {
        name: coordinate.variable
        for name, coordinate in source.coords.items()
        if name not in _BAND_DIMS and set(coordinate.dims).isdisjoint(_BAND_DIMS)
    }
    band_names = unique_names([name for name, _ in bands], taken=coords)
    variables = {name: band for name, (_, band) in zip(band_names, bands, strict=True)}
    attrs = {"title": source.attrs.get("title", "the scene"), "files": files_behind(source)}
    scene = xr.Dataset(variables, coords, attrs).transpose(..., "y", "x")
    return _chunked_alike(scene, band_names)


def files_behind(scene: Scene) -> list[str]:
    """The files that an object is known to be read from, which no output may replace."""
    parts: list[Any] = [scene, *scene.values()] if isinstance(scene, xr.Dataset) else [scene]
    known = [*scene.attrs.get("files", ())]
    for part in parts:
        known += [*part.encoding.get("files", ()), part.encoding.get("source")]
    return list(dict.fromkeys(file for file in known if isinstance(file, str)))


def _band_dim(array: xr.DataArray) -> str | None:
    return next((dim for dim in _BAND_DIMS if dim in array.dims), None)


def _split(array: xr.DataArray, count: int) -> list[tuple[str, xr.Variable]]:
    if array.dtype.kind not in "biuf":
        kind = "complex" if array.dtype.kind == "c" else array.dtype
        raise InputError(f"{array.name or 'the scene'} holds {kind} values; bands must be real")
    variable = array.variable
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
        return [(str(array.name or positional_name(1)), variable)]
    bands = []
    for at, name in enumerate(_band_names(array, dim)):
        band = variable.isel({dim: at})
        band.attrs = _band_attrs(array, dim, at)
        bands.append((name, band))
    return bands


def _band_names(array: xr.DataArray, dim: str) -> list[str]:
    labels = array[dim].values if dim in array.coords else np.arange(1, array.sizes[dim] + 1)
    if labels.dtype.kind not in "iu":
        return [str(label) for label in labels]
    described = array.attrs.get("long_name", ())
    if isinstance(described, str) or not 1 <= labels.min() <= labels.max() <= len(described):
        described = ()
    # rioxarray keeps the whole file's tuple after a selection, so look up by band number.
    return [(described and described[label - 1]) or positional_name(int(label)) for label in labels]


def _band_attrs(array: xr.DataArray, dim: str, at: int) -> dict[str, Any]:
    attrs = {key: value for key, value in array.attrs.items() if key != "long_name"}
    labels = array[dim].values
    number = labels[at] - 1 if dim in array.coords and labels.dtype.kind in "iu" else at
    for plural, key in _PER_BAND_ATTRS.items():
        values = attrs.pop(plural, ())
        if 0 <= number < len(values):
            attrs[key] = values[number]
    return attrs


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
