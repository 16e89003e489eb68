"""Areas of interest, and polygons as a source of the pixels whose centres they cover."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from rasterio.features import geometry_mask

from rsindep.errors import InputError
from rsindep.geo.grid import Bounds, Grid, Window, describe_extent
from rsindep.geo.resampling import window_around
from rsindep.scene.band import PixelMask, is_positive
from rsindep.scene.products.description import Ring
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Images, Source

if TYPE_CHECKING:
    import geopandas
    import shapely

Polygons: TypeAlias = (
    "str | os.PathLike[str] | geopandas.GeoDataFrame | geopandas.GeoSeries | shapely.Geometry"
)
AreaChoice: TypeAlias = "Polygons | Sequence[float]"


@dataclass(frozen=True, eq=False)
class PolygonSource(Source):
    """`shapes` are in the pixels of `grid`. It can be read on crops and multiples of that grid."""

    shapes: np.ndarray
    grid: Grid

    @classmethod
    def of(cls, polygons: Polygons, grid: Grid, called: str) -> "PolygonSource":
        # geopandas is slow to import, and only polygons need it.
        import geopandas
        import shapely

        from rsindep.geo.vectors.placing import simple_parts, to_pixels
        from rsindep.geo.vectors.reading import ANY_BYTES, read_frame

        if isinstance(polygons, str | os.PathLike):
            polygons, called = read_frame(os.fspath(polygons), encoding=ANY_BYTES)
        series = (
            polygons.geometry if hasattr(polygons, "geometry") else geopandas.GeoSeries([polygons])
        )
        shapes, _ = simple_parts(np.array(series.array), called, series.crs)
        if not len(shapes) or (shapely.get_dimensions(shapes) < 2).any():
            raise InputError(f"{called} must hold polygons only; give points and lines a buffer")
        try:
            placed = to_pixels(shapes, series.crs, grid, called)
        except InputError:
            raise _missing(called, tuple(series.total_bounds), series.crs, grid) from None
        return cls(placed[~shapely.is_missing(placed)], grid)

    @classmethod
    def of_ground(cls, polygons: Sequence[Sequence[Ring]], grid: Grid) -> "PolygonSource":
        """From each polygon's outline and holes, in the grid's CRS."""
        import shapely

        shapes = np.array([shapely.Polygon(outline, holes) for outline, *holes in polygons])
        return cls(
            shapely.transform(shapes, lambda xy: np.column_stack(grid.to_pixels(*xy.T))), grid
        )

    def mask(self, keeps_inside: bool, hides: str = "") -> PixelMask:
        return PixelMask((self.channel(1),), is_positive if keeps_inside else np.logical_not, hides)

    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        import shapely

        part = grid.crop(window)
        to_own = ~self.grid.transform * part.transform
        frame = shapely.box(*Grid(*part.shape, to_own).bounds)
        near = self.shapes[shapely.intersects(frame, shapely.envelope(self.shapes))]
        if not len(near):
            return [np.zeros(part.shape, np.uint8)]
        return [geometry_mask(near, part.shape, to_own, invert=True).view(np.uint8)]


def within_area(scene: Scene, area: AreaChoice) -> Scene:
    """Crop to bounds in the scene's CRS, or to the polygons of a file, frame or geometry."""
    grid, called = scene.grid, "the area of interest"
    bounds = _as_bounds(area)
    if bounds and grid.is_upright:
        return scene.cropped(_window_of_bounds(bounds, grid, called))
    import shapely

    source = PolygonSource.of(shapely.box(*bounds) if bounds else area, grid, called)
    left, top, right, bottom = shapely.total_bounds(source.shapes)
    window = window_around(grid, np.array([left, right]), np.array([top, bottom]))
    if window is None:
        raise InputError(f"{called} holds no pixel's centre")
    return scene.with_mask(source.mask(keeps_inside=True), {source.key: source}).cropped(window)


def _window_of_bounds(bounds: Bounds, grid: Grid, called: str) -> Window:
    west, south, east, north = bounds
    if grid.in_degrees:  # in any convention; an east below the west lies across 180 degrees
        half = (east - west + 360 * (east < west)) / 2
        middle = grid.nearest_longitudes(np.array(west + half))
        west, east = middle - half, middle + half
        left, _, right, _ = grid.bounds
        if half < 180 and (west + 360 < right or east - 360 > left):
            raise InputError(f"{called} spans both ends of the scene; give it as polygons")
    window = window_around(
        grid, *~grid.transform * (np.array([west, east]), np.array([south, north]))
    )
    if window is None:
        raise _missing(called, bounds, grid.crs, grid)
    return window


def _missing(called: str, bounds: Bounds, crs: object, grid: Grid) -> InputError:
    extent = describe_extent(bounds, crs)
    return InputError(f"{called} covers {extent}, which misses the scene at {grid.describe()}")


def _as_bounds(area: AreaChoice) -> Bounds | None:
    if isinstance(area, str) and re.fullmatch(r"[-+\d.eE,\s]+", area):
        area = area.replace(",", " ").split()
    if not isinstance(area, tuple | list | np.ndarray):
        return None
    try:
        west, south, east, north = map(float, area)
    except (TypeError, ValueError):
        raise InputError("bounds are four numbers: west, south, east, north") from None
    return west, south, east, north
