"""The polygons of a rule as a lazy boolean layer."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from rsindep.engine.execute import shared
from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid, describe_extent
from rsindep.geo.vectors.placing import simple_parts, to_pixels
from rsindep.labels.vectors import read_frame
from rsindep.scene.lazy_reads import window_of


def polygon_layer(source: Any, grid: Grid, chunks: Chunks) -> da.Array:
    """True at the pixels whose centre lies in any of the polygons."""
    frame, name = read_frame(source, None)
    shapes, _ = simple_parts(np.array(frame.geometry.array), name)
    if not len(shapes) or (shapely.get_dimensions(shapes) < 2).any():
        raise InputError(f"{name} must hold polygons only; give points and lines a buffer")
    try:
        placed = to_pixels(shapes, frame.crs, grid, name)
    except InputError as error:
        extent = describe_extent(tuple(frame.total_bounds), frame.crs)
        raise InputError(
            f"{name} covers {extent}, which misses the scene at {grid.describe()}"
        ) from error
    placed = placed[~shapely.is_missing(placed)]
    common = shared((placed, shapely.bounds(placed)))
    return da.map_blocks(partial(_burn, chunks), common, chunks=chunks, meta=np.empty((0, 0), bool))


def _burn(
    chunks: Chunks, common: tuple[np.ndarray, np.ndarray], block_id: tuple[int, ...]
) -> np.ndarray:
    (polygons, boxes), (rows, cols) = common, window_of(chunks, block_id)
    inside = np.zeros((rows.stop - rows.start, cols.stop - cols.start), bool)
    origin, end = np.array([cols.start, rows.start]), np.array([cols.stop, rows.stop])
    starts = np.maximum(np.floor(boxes[:, :2]), origin).astype(int) - origin
    stops = np.minimum(np.floor(boxes[:, 2:]) + 1, end).astype(int) - origin
    if (near := (starts < stops).all(axis=1)).any():
        (left, top), (right, bottom) = starts[near].min(axis=0), stops[near].max(axis=0)
        corner = Affine.translation(cols.start + left, rows.start + top)
        shape = bottom - top, right - left
        inside[top:bottom, left:right] = rasterize(
            polygons[near], shape, transform=corner, dtype=np.uint8
        )
    return inside
