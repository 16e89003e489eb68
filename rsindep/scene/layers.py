"""Lazy results as DataArrays that line up with the scene they came from."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import xarray as xr

from rsindep.geo.grid import Grid
from rsindep.scene.foreign import Scene, files_of, spatial_dims


def on_grid_of(
    source: Scene,
    scene: xr.Dataset,
    grid: Grid,
    values: da.Array,
    leading: tuple[str, ...] = (),
    inputs: Sequence[Any] = (),
) -> xr.DataArray:
    """`values` with the dimension names of `source` and the coordinates of the prepared `scene`.

    A coarser `grid` than the scene's brings its own coordinates. `inputs` are what else the values
    came from, whose files an output must not replace.
    """
    dims = (*leading, "y", "x")
    if grid.shape == (scene.sizes["y"], scene.sizes["x"]):
        coords = {
            name: coordinate.variable
            for name, coordinate in scene.coords.items()
            if "hides" not in coordinate.attrs and set(coordinate.dims) <= set(dims)
        }
    else:
        coords = {name: coordinate.variable for name, coordinate in grid.coords().items()}
    array = xr.DataArray(values, coords, dims)
    array.name = None
    array.encoding["files"] = files_of(scene, *inputs)
    mappings = [name for name, x in coords.items() if {"crs_wkt", "GeoTransform"} & set(x.attrs)]
    if mappings:
        array.encoding["grid_mapping"] = mappings[0]
    names = dict(zip("yx", spatial_dims(source), strict=True))
    return array.rename({old: new for old, new in names.items() if old != new})
