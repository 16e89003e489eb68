"""A plain table of samples as a scene one pixel wide, so that it takes the same path."""

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from affine import Affine
from numpy.typing import ArrayLike

from rsindep.errors import InputError
from rsindep.geo.chunks import chunk_pixels, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.phrases import list_names
from rsindep.scene.band import Band, Origin
from rsindep.scene.band_names import distinct_names, positional_name
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import parse_scene
from rsindep.scene.scene import Scene
from rsindep.scene.sources import ArraySource


def is_table(data: object) -> bool:
    """Whether this is rows of numbers, and neither files nor an xarray object."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return not isinstance(first, str | os.PathLike | Mapping | xr.Dataset | xr.DataArray | Scene)


def parse_table(table: pd.DataFrame | ArrayLike, options: SceneOptions) -> Scene:
    """An (n, k) array or a DataFrame, in which only NaN is missing."""
    frame = table if isinstance(table, pd.DataFrame) else _as_frame(table)
    refuse_above(MAX_BANDS, frame.shape[1], "columns (samples go in rows)")
    if frame.empty:
        raise InputError("the table is empty")
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    labels = (positional_name(at) if unnamed else str(x) for at, x in enumerate(frame.columns, 1))
    names = distinct_names(labels)
    is_number = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes])
    values = np.full(frame.shape[::-1], np.nan)
    values[is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan).T

    grid = Grid(len(frame), 1, Affine.identity())
    chunks = regular_chunks(grid.shape, (chunk_pixels(len(names)), 1))
    source = ArraySource(xr.Variable(("band", "y", "x"), values[..., None]), grid, chunks)
    column = Band(
        source.channel(1), values.dtype, Origin("float64"), is_examined=True, is_chosen=True
    )
    bands = {name: replace(column, channel=source.channel(at)) for at, name in enumerate(names, 1)}
    choice = options.get("bands")
    if np.iterable(choice) and not isinstance(choice, str):  # labels may be wavelengths
        options = options | {"bands": [str(x) if str(x) in names else x for x in choice]}  # type: ignore[union-attr]
    scene = parse_scene(Scene("the table", grid, chunks, bands, (), {source.key: source}), options)
    used = scene.needed_for(scene.names)[0]
    if text := [name for name, ok in zip(names, is_number, strict=True) if name in used and not ok]:
        raise InputError(f"these columns are not numbers: {list_names(text)}")
    return scene


def _as_frame(table: ArrayLike) -> pd.DataFrame:
    values = np.asanyarray(table)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError("give a scene, an (n, k) array of numbers or a DataFrame")
    return pd.DataFrame(np.ma.filled(values.astype(float), np.nan))
