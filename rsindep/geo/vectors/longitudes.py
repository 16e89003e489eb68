"""Shapes on a round world, where x comes back to the same place after a whole turn."""

import numpy as np
import pyproj
import shapely

# An edge whose ends are this share of a turn apart (300 degrees) goes the short way round...
_LONG_EDGE = 5 / 6
# ...unless its shape is this tall (30 degrees), as a box round most of the world is.
_TALL_SHAPE = 1 / 12


def whole_turn(crs: pyproj.CRS | None) -> float | None:
    """The world's width in x: 360 in degrees, 40,075 km in Mercator, and None in UTM.

    >>> [whole_turn(pyproj.CRS(code)) for code in (4326, 32632)]
    [360.0, None]
    """
    if crs is None:
        return None
    if crs.is_geographic:
        return round(2 * np.pi / crs.axis_info[0].unit_conversion_factor, 6)
    # In a cylindrical projection, ten degrees are equally wide everywhere.
    try:
        project = pyproj.Transformer.from_crs(
            crs.geodetic_crs, crs, always_xy=True, force_over=True
        )
    except pyproj.exceptions.ProjError:
        return None
    x, _ = project.transform([0, 10, 20, 30], [0, 0, 50, 50])
    if np.isfinite(x).all() and np.isclose(x[1] - x[0], x[3] - x[2], rtol=1e-9, atol=0):
        return float(36 * abs(x[1] - x[0])) or None
    return None


def unwrapped(shapes: np.ndarray, turn: float | None) -> np.ndarray:
    """Make whole the single shapes that jump from one end of the world to the other.

    >>> unwrapped(np.array([shapely.LineString([(179, 0), (-179, 1)])]), 360)[0].wkt
    'LINESTRING (179 0, 181 1)'
    """
    if turn is None:
        return shapes
    west, south, east, north = shapely.bounds(shapes).T
    shapes = shapes.copy()
    for at in np.flatnonzero(
        (east - west > _LONG_EDGE * turn) & (north - south < _TALL_SHAPE * turn)
    ):
        xy = shapely.get_coordinates(shapes[at])
        steps = np.abs(np.diff(xy[:, 0]))
        if ((steps > _LONG_EDGE * turn) & ~np.isclose(steps, turn, rtol=1e-12)).any():
            xy[xy[:, 0] < (west[at] + east[at]) / 2, 0] += turn
            shapes[at] = shapely.set_coordinates(shapely.force_2d(shapes[at]), xy)
    return shapes


def between(shapes: np.ndarray, west: float, east: float, turn: float | None) -> np.ndarray:
    """Move each shape by whole turns to where it meets the span from `west` to `east`.

    A shape that meets it at both ends, as on a world-wide grid, is there twice.
    """
    if turn is None:
        return shapes
    left, _, right, _ = shapely.bounds(shapes).T
    turns = np.nan_to_num(np.ceil((west - right) / turn))
    moved = _shifted(shapes, turns * turn)
    again = (left + (turns + 1) * turn < east) & (right > left)
    pairs = shapely.make_valid([moved[again], _shifted(shapes[again], (turns[again] + 1) * turn)])
    moved[again] = shapely.union(*pairs)
    return moved


def _shifted(shapes: np.ndarray, distances: np.ndarray) -> np.ndarray:
    xy, owner = shapely.get_coordinates(shapes, return_index=True)
    xy[:, 0] += distances[owner]
    return shapely.set_coordinates(shapely.force_2d(shapes), xy)
