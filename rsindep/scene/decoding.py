"""A scene as plain physical values, for arithmetic and for other libraries."""

from functools import partial
from typing import Any, Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.geo.grid import Grid
from rsindep.scene.foreign import Scene, as_scene
from rsindep.scene.layers import on_grid_of
from rsindep.scene.opening import SceneOptions, adjusted, scaling_of, with_bands
from rsindep.scene.validity import lazily_valid, mask_names, nodata_of

# Not the nodata, scaling and masks, which decoding uses up.
_KEPT_ATTRS = ("place_in_file", "native_resolution", "coarseness", "named_after_file")


def decode_scene(scene: Scene, **options: Unpack[SceneOptions]) -> xr.Dataset:
    """The bands in use as lazy floats: scaled, and NaN wherever a pixel does not count.

    Use it before arithmetic, concatenation or reprojection, which know nothing of nodata, scale
    tags and masks.
    """
    chosen = with_bands(adjusted(as_scene(scene), options, lazy=True), options)
    dtype = np.result_type(np.float32, *(band.dtype for band in chosen.values()))
    grid, bands = Grid.of(chosen), {}
    for (name, band), values in zip(chosen.items(), decoded_bands(chosen, dtype), strict=True):
        kept = {key: band.attrs[key] for key in _KEPT_ATTRS if key in band.attrs}
        array = on_grid_of(scene, chosen, grid, values, tuple(map(str, band.dims[:-2])))
        bands[name] = array.assign_attrs(kept, _FillValue=dtype.type("nan"))
    return xr.Dataset(bands)


def decoded_bands(scene: xr.Dataset, dtype: Any) -> list[da.Array]:
    """Each band's physical values, with NaN where any of the bands is not valid."""
    bands = list(scene.values())
    masks = [scene[name].data for name in mask_names(scene, list(scene))]
    valid = lazily_valid([band.data for band in bands], list(map(nodata_of, bands)), masks)
    return [
        da.map_blocks(partial(_decoded, *scaling_of(band), dtype), band.data, valid, dtype=dtype)
        for band in bands
    ]


def _decoded(
    scale: float, offset: float, dtype: Any, stored: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    values = stored if (scale, offset) == (1, 0) else stored.astype(np.float64) * scale + offset
    return np.where(valid, values, dtype.type("nan")).astype(dtype, copy=False)
