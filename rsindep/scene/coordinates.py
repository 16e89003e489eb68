"""The grid of any xarray object: from rioxarray, stackstac, odc-stac, a CF file or memory."""

from contextlib import suppress
from typing import overload

import numpy as np
import xarray as xr
from affine import Affine
from rasterio.errors import CRSError

from rsindep.errors import InputError
from rsindep.geo.grid import TO_CENTRE, grid_mapping

Raster = xr.Dataset | xr.DataArray

_SPATIAL_DIMS = [("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("row", "col")]


def spatial_dims(raster: Raster) -> tuple[str, str]:
    """The names of the row and column dimensions."""
    dims = {str(dim).lower(): str(dim) for dim in raster.dims}
    for y, x in _SPATIAL_DIMS:
        if y in dims and x in dims:
            return dims[y], dims[x]
    axes = {raster[dim].attrs.get("axis"): dim for dim in dims.values()}
    if "Y" in axes and "X" in axes:
        return axes["Y"], axes["X"]
    found = ", ".join(dims.values()) or "none"
    raise InputError(f"a scene needs dimensions y and x, and this has {found}; use .rename()")


@overload
def on_y_and_x(raster: xr.DataArray) -> xr.DataArray: ...
@overload
def on_y_and_x(raster: xr.Dataset) -> xr.Dataset: ...
def on_y_and_x(raster: Raster) -> Raster:
    """With dimensions called `y` and `x`, and whatever it says of its CRS in a coordinate."""
    names = dict(zip(spatial_dims(raster), "yx", strict=True))
    raster = raster.rename({old: new for old, new in names.items() if old != new})
    if not raster.sizes["y"] * raster.sizes["x"]:
        raise InputError("the scene is empty: it has no pixels")
    if mapping := grid_mapping(raster):
        raster = raster.set_coords(mapping) if isinstance(raster, xr.Dataset) else raster
    elif crs := raster.attrs.get("crs") or _crs_of_axes(raster):
        with suppress(CRSError):  # then it has none that we can use
            raster = raster.assign_coords(xr.Dataset().rio.write_crs(crs).coords)
    return _with_corners_noted(raster)


def require_crs_kept(raster: Raster) -> None:
    """Refuse an object that shows that it once had a CRS."""
    if grid_mapping(on_y_and_x(raster)):
        return
    if "grid_mapping" in raster.attrs:
        raise InputError('this has lost its CRS; open its file with decode_coords="all"')
    if "spatial_ref" in raster.coords:
        raise InputError("this has lost its CRS, as happens in xr.where; use .rio.write_crs()")


def _crs_of_axes(raster: Raster) -> str:
    """Some steps drop the CRS's coordinate, so `open_scene` notes it on `x` too."""
    if "x" not in raster.coords:
        return ""
    by_units = "EPSG:4326" if raster["x"].attrs.get("units") == "degrees_east" else ""
    return str(raster["x"].encoding.get("crs") or by_units)


def _with_corners_noted(raster: Raster) -> Raster:
    """stackstac's coordinates mark the pixels' corners. They stay, so that results line up."""
    t = raster.attrs.get("transform")
    if not isinstance(t, Affine) or not {"x", "y"} <= set(raster.coords):
        return raster
    axes = {"x": (t.c, t.a), "y": (t.f, t.e)}
    if not all(_are_corners(raster[dim].values, *axis) for dim, axis in axes.items()):
        return raster
    return raster.assign_coords(
        {dim: raster[dim].assign_attrs({TO_CENTRE: step / 2}) for dim, (_, step) in axes.items()}
    )


def _are_corners(coordinates: np.ndarray, start: float, step: float) -> bool:
    """Also after coarsening, which averages the corners, or after taking every nth of them."""
    places = (coordinates[:2] - start) / step
    factor = max(round(np.ptp(places)), 1)
    first_corner, strides = places[0] - (factor - 1) / 2, places[0] / factor
    return any(abs(count - round(count)) < 1e-3 for count in (first_corner, strides))
