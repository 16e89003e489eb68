"""A scene as plain physical values, for arithmetic and for other libraries."""

from typing import Unpack

import numpy as np
import xarray as xr

from rsindep.io.foreign import Scene, as_scene
from rsindep.io.scene import SceneOptions, adjusted, with_bands
from rsindep.raster.layers import on_grid_of
from rsindep.raster.stack import Block, Stack, spread


def decode_scene(scene: Scene, **options: Unpack[SceneOptions]) -> xr.Dataset:
    """The bands in use as lazy floats: scaled, and NaN wherever a pixel does not count.

    Use it before arithmetic or reprojection, which know nothing of nodata, scale tags and masks.
    """
    chosen = with_bands(adjusted(as_scene(scene), options, lazy=True), options)
    stack = Stack.of_prepared(chosen)
    dtype = np.result_type(np.float32, *(band.dtype for band in stack.bands))
    blocks = stack.blocks().map(_decoded, dtype)
    bands = {
        name: on_grid_of(scene, chosen, stack.grid, blocks.layer(dtype, ..., at))
        for at, name in enumerate(stack.names)
    }
    for band in bands.values():
        band.attrs["_FillValue"] = dtype.type("nan")
    return xr.Dataset(bands)


def _decoded(block: Block, dtype: np.dtype) -> np.ndarray:
    return spread(block.physical_pixels().astype(dtype), block.valid, np.nan)
