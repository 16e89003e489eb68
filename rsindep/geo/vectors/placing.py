"""Putting points and polygons on a pixel grid."""

import logging
from typing import Any

import numpy as np
import pyproj
import shapely
from rasterio.transform import GCPTransformer

from rsindep.errors import InputError
from rsindep.geo.grid import Grid, describe_extent
from rsindep.phrases import counted

log = logging.getLogger("rsindep")

# Coordinates are multiples of this, so moving a shape to a chunk's corner rounds nothing.
_PIXEL_STEP = 2.0**-20
_MOST_CENTRES_TRIED = 250_000


def simple_parts(shapes: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    """The valid single points, lines and polygons of the shapes, and the row each came from."""
    parts, rows = _explode(shapes, np.arange(len(shapes)))
    xy, owner = shapely.get_coordinates(parts, return_index=True)
    finite = ~np.isin(np.arange(len(parts)), owner[~np.isfinite(xy).all(axis=1)])
    parts, rows = parts[finite], rows[finite]
    invalid, dimension = ~shapely.is_valid(parts), shapely.get_dimensions(parts)
    parts[invalid] = shapely.make_valid(parts[invalid])
    parts, origin = _explode(parts, np.arange(len(parts)))
    survives = shapely.get_dimensions(parts) == dimension[origin]
    parts, origin = parts[survives], origin[survives]
    if repaired := len(np.unique(rows[origin[invalid[origin]]])):
        log.warning(
            "Repaired %s with an invalid geometry in %s.", counted(repaired, "feature"), source
        )
    if skipped := len(shapes) - len(np.unique(rows[origin])):
        log.warning(
            "Skipped %s with an empty or broken geometry in %s.",
            counted(skipped, "feature"),
            source,
        )
    return parts, rows[origin]


def _explode(shapes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, origin = shapely.get_parts(shapes, return_index=True)
        rows = rows[origin]
    present = ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
    return shapes[present], rows[present]


def on_another_grid(shapes: np.ndarray, old: Grid, new: Grid) -> np.ndarray:
    """Shapes in the pixels of `old`, in those of a cropped or coarser grid."""
    move = ~new.transform * old.transform
    moved = shapely.transform(shapes, lambda xy: _snapped(*(move * tuple(xy.T))))
    return shrink_small_polygons(moved)


def _snapped(cols: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.round(np.column_stack([cols, rows]) / _PIXEL_STEP) * _PIXEL_STEP


def to_pixels(shapes: np.ndarray, crs: Any, grid: Grid, source: str) -> np.ndarray:
    """The shapes in (column, row) coordinates, with None for those outside the grid.

    Where either side has no usable CRS, the coordinates are taken as they are.
    """
    bounds = tuple(shapely.total_bounds(shapes))
    own, scene = _on_earth(crs), _on_earth(grid.crs)
    typical = np.median(np.abs(shapely.bounds(shapes)), axis=0)
    impossible = own is not None and own.is_geographic and typical.max() > 360
    as_they_are = own is None or scene is None or impossible
    placed = _place(shapes, None if as_they_are or own == scene else (own, scene), grid)
    if shapely.is_missing(placed).all():
        fits = not as_they_are and not shapely.is_missing(_place(shapes, None, grid)).all()
        hint = "their coordinates fit the scene's CRS, so " if fits else "if their CRS is wrong, "
        raise InputError(
            f"the labels in {source} cover {describe_extent(bounds, crs)} and miss the scene, "
            f"which covers {grid.describe()}; {hint}set --labels-crs"
        )
    if impossible:
        log.warning("The coordinates in %s cannot be degrees, and are taken as they are.", source)
    return placed


def _on_earth(crs: Any) -> pyproj.CRS | None:
    known = pyproj.CRS.from_user_input(crs) if crs else None
    return known if known is not None and known.geodetic_crs is not None else None


def _place(shapes: np.ndarray, between: tuple[Any, Any] | None, grid: Grid) -> np.ndarray:
    xy, owner = shapely.get_coordinates(shapes, return_index=True)
    x, y = xy.T
    if between:
        try:
            x, y = pyproj.Transformer.from_crs(*between, always_xy=True).transform(x, y)
        except pyproj.exceptions.ProjError:
            return np.full(len(shapes), None)
    lost = ~np.isfinite(x) | ~np.isfinite(y)
    x, y = np.where(lost, 0, x), np.where(lost, 0, y)
    if grid.crs and grid.crs.is_geographic and grid.bounds[2] > 181:
        x = np.where(x < grid.bounds[2] - 360, x + 360, x)
    if grid.gcps:
        with GCPTransformer(list(grid.gcps)) as transformer:
            rows, cols = transformer.rowcol(x, y, op=float)
    else:
        cols, rows = ~grid.transform * (x, y)
    placed = shapely.set_coordinates(shapely.force_2d(shapes), _snapped(cols, rows))
    # A line labels the pixels whose centres lie within half a pixel of it.
    is_line = shapely.get_dimensions(placed) == 1
    placed[is_line] = shapely.buffer(placed[is_line], 0.5, quad_segs=2)
    frame = shapely.box(0, 0, grid.width - _PIXEL_STEP, grid.height - _PIXEL_STEP)
    inside = shapely.intersects(frame, placed)
    inside[owner[lost]] = False
    placed[~inside] = None
    return placed


def shrink_small_polygons(shapes: np.ndarray) -> np.ndarray:
    """Turn each polygon that holds no pixel centre into a point inside it."""
    polygons = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    inner = shapely.point_on_surface(shapes[polygons])
    nearest_centre = np.floor(shapely.bounds(inner)[:, :2]) + 0.5
    doubtful = ~shapely.contains_xy(shapes[polygons], nearest_centre)
    shapes = shapes.copy()
    for index, point in zip(polygons[doubtful], inner[doubtful], strict=True):
        left, top, right, bottom = np.round(shapes[index].bounds)
        if (right - left) * (bottom - top) <= _MOST_CENTRES_TRIED:
            x, y = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
            if not shapely.contains_xy(shapes[index], x, y).any():
                shapes[index] = point
    return shapes
