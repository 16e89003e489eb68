"""Putting points and polygons on a pixel grid."""

import numpy as np
import pandas as pd
import pyproj
import shapely

from rsindep.errors import InputError
from rsindep.geo.grid import Grid, describe_extent
from rsindep.geo.vectors.longitudes import between, unwrapped, whole_turn
from rsindep.notices import logger
from rsindep.phrases import counted, list_names

# Coordinates are multiples of this, so moving a shape to a chunk's corner rounds nothing.
_PIXEL_STEP = 2.0**-20
# A polygon whose box holds more pixels than this is not small, however thin it may be.
_MOST_CENTRES_TRIED = 250_000
# Shapes wider than this many degrees, such as countries, bend or break in a local projection.
_LARGE_DEGREES = 1.0
# Edges of this many degrees stray under a metre when only their ends are projected.
_EDGE_DEGREES = 0.05


def tell_of_features(what: str, features: pd.Index, source: str) -> None:
    """Give a notice that lists features. `what` has a gap for their count: "Skipped {}"."""
    if len(features := features.unique()):
        count, called = counted(len(features), "feature"), features.name or "index"
        logger.warning(
            "%s in %s: %s %s.", what.replace("{}", count, 1), source, called, list_names(features)
        )


def simple_parts(
    shapes: np.ndarray, source: str, crs: object = None, features: pd.Index | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The valid single points, lines and polygons of the shapes, and the row each came from.

    `features` names the rows in notices.
    """
    parts, rows = _explode(shapes, np.arange(len(shapes)))
    xy, owner = shapely.get_coordinates(parts, return_index=True)
    finite = ~np.isin(np.arange(len(parts)), owner[~np.isfinite(xy).all(axis=1)])
    parts, rows = parts[finite], rows[finite]
    if not _cannot_be_degrees(parts, known := _on_earth(crs)):
        parts = unwrapped(parts, whole_turn(known))
    invalid, dimension = ~shapely.is_valid(parts), shapely.get_dimensions(parts)
    parts[invalid] = shapely.make_valid(parts[invalid])
    parts, origin = _explode(parts, np.arange(len(parts)))
    survives = shapely.get_dimensions(parts) == dimension[origin]
    parts, origin = parts[survives], origin[survives]
    features = pd.RangeIndex(len(shapes)) if features is None else features
    repaired, lost = features[rows[origin[invalid[origin]]]], features.delete(rows[origin])
    tell_of_features("Repaired {} with an invalid geometry", repaired, source)
    tell_of_features("Skipped {} with an empty or broken geometry", lost, source)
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


def to_pixels(shapes: np.ndarray, crs: object, grid: Grid, source: str) -> np.ndarray:
    """The shapes in (column, row) coordinates, with None for those outside the grid.

    Where either side has no usable CRS, the coordinates are taken as they are.
    """
    shapes_crs, grid_crs = _on_earth(crs), _on_earth(grid.crs)
    impossible = _cannot_be_degrees(shapes, shapes_crs)
    if shapes_crs is None or grid_crs is None or impossible or shapes_crs == grid_crs:
        placed, hint = _place(shapes, grid), "if their CRS is wrong,"
    else:
        placed = _place(_reprojected(shapes, shapes_crs, grid_crs, grid), grid)
        fits = shapely.is_missing(placed).all() and shapely.is_geometry(_place(shapes, grid)).any()
        hint = "their coordinates fit the scene's CRS, so" if fits else "if their CRS is wrong,"
    if shapely.is_missing(placed).all():
        extent = describe_extent(tuple(shapely.total_bounds(shapes)), crs)
        raise InputError(
            f"the labels in {source} cover {extent} and miss the scene, "
            f"which covers {grid.describe()}; {hint} set --labels-crs"
        )
    if impossible:
        logger.warning(
            "The coordinates in %s cannot be degrees, and are taken as they are.", source
        )
    return placed


def _on_earth(crs: object) -> pyproj.CRS | None:
    known = pyproj.CRS.from_user_input(crs) if crs else None
    return known if known is not None and known.geodetic_crs is not None else None


def _cannot_be_degrees(shapes: np.ndarray, crs: pyproj.CRS | None) -> bool:
    if crs is None or not crs.is_geographic or not len(shapes):
        return False
    return bool(np.median(np.abs(shapely.bounds(shapes)), axis=0).max() > 360)


def _reprojected(shapes: np.ndarray, old: pyproj.CRS, new: pyproj.CRS, grid: Grid) -> np.ndarray:
    """The shapes in the grid's CRS, with None for those that have no place in it."""
    try:
        transformer = pyproj.Transformer.from_crs(old, new, always_xy=True)
    except pyproj.exceptions.ProjError:
        return np.full(len(shapes), None)
    if old.is_geographic and not new.is_geographic:
        shapes = _large_ones_clipped(shapes, transformer, grid)
    xy, owner = shapely.get_coordinates(shapes, return_index=True)
    xy = np.column_stack(transformer.transform(*xy.T))
    lost = ~np.isfinite(xy).all(axis=1)
    xy[lost] = 0
    moved = shapely.set_coordinates(shapely.force_2d(shapes), xy)
    moved[owner[lost]] = None
    return unwrapped(moved, whole_turn(new))


def _large_ones_clipped(shapes: np.ndarray, to_grid: pyproj.Transformer, grid: Grid) -> np.ndarray:
    """Of large shapes in degrees, keep what lies near the grid, and give it short edges."""
    left, bottom, right, top = shapely.bounds(shapes).T
    large = np.maximum(right - left, top - bottom) > _LARGE_DEGREES
    if not large.any():
        return shapes
    west, south, east, north = to_grid.transform_bounds(*grid.bounds, direction="INVERSE")
    east += 360 * (east < west)
    shapes = shapes.copy()
    if np.isfinite([west, south, east, north]).all() and east - west < 360 - 2 * _LARGE_DEGREES:
        near = shapely.box(west, south, east, north).buffer(_LARGE_DEGREES, join_style="mitre")
        clipped = shapely.intersection(between(shapes[large], west, east, 360), near)
        touches_only = shapely.get_dimensions(clipped) < shapely.get_dimensions(shapes[large])
        shapes[large] = np.where(touches_only, None, clipped)
    shapes[large] = shapely.segmentize(shapes[large], _EDGE_DEGREES)
    return shapes


def _place(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Shapes in the grid's CRS, in its pixels."""
    west, south, east, north = grid.bounds
    if not _cannot_be_degrees(shapes[shapely.is_geometry(shapes)], known := _on_earth(grid.crs)):
        # The bounds of a grid with control points or RPCs are only a fit, so they get a margin.
        margin = 0 if grid.is_affine else max(east - west, north - south)
        shapes = between(shapes, west - margin, east + margin, whole_turn(known))
    if not grid.is_affine:
        # Polynomials fold back on themselves far from the ground that they were fitted to.
        near = shapely.box(west, south, east, north).buffer(max(east - west, north - south))
        shapes = np.where(shapely.within(shapes, near), shapes, shapely.intersection(shapes, near))
    x, y = shapely.get_coordinates(shapes).T
    # Grid.to_pixels moves each vertex by turns on its own, which would tear a world-wide shape.
    cols, rows = ~grid.transform * (x, y) if grid.is_affine or not len(x) else grid.to_pixels(x, y)
    placed = shapely.set_coordinates(shapely.force_2d(shapes), _snapped(cols, rows))
    # A line labels the pixels whose centres lie within half a pixel of it.
    is_line = shapely.get_dimensions(placed) == 1
    placed[is_line] = shapely.buffer(placed[is_line], 0.5, quad_segs=2)
    frame = shapely.box(0, 0, grid.width - _PIXEL_STEP, grid.height - _PIXEL_STEP)
    placed[~shapely.intersects(frame, placed)] = None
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
