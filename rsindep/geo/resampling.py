"""Which pixel of one grid lies under each pixel of another: nearest-neighbour alignment."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rasterio.warp import transform, transform_bounds

from rsindep.geo.grid import Bounds, Grid, Window

# Reprojection is exact at every so many pixels and linear between. These knots are counted from
# the grid's corner, so the result does not depend on the window.
_KNOT_SPACING = 16
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Resampling:
    source: Grid
    target: Grid

    @property
    def reprojects(self) -> bool:
        """Coordinates without a CRS are taken as they are."""
        return bool(self.source.crs and self.target.crs and self.source.crs != self.target.crs)

    def source_bounds(self) -> Bounds:
        """The source's extent in the target's CRS."""
        if self.reprojects:
            return transform_bounds(self.source.crs, self.target.crs, *self.source.bounds)
        return self.source.bounds

    def source_resolution(self) -> float:
        """The side of the source's middle pixel, in the units of the target's CRS."""
        if not self.reprojects:
            return float(np.sqrt(abs(self.source.transform.determinant)))
        middle = np.array([self.source.width, self.source.height]) / 2
        corners = self.source.transform * tuple((middle + np.array([(0, 0), (1, 0), (0, 1)])).T)
        moved = np.array(transform(self.source.crs, self.target.crs, *corners))
        return float(np.sqrt(abs(np.linalg.det(moved[:, 1:] - moved[:, :1]))))

    def overlap(self) -> Window | None:
        """The part of the target whose pixel centres lie within the source's extent."""
        if self.reprojects:
            west, south, east, north = self.source_bounds()
            corners = [(x, y) for x in (west, east) for y in (south, north)]
        else:
            height, width = self.source.shape
            corners = [self.source.transform * (x, y) for x in (0, width) for y in (0, height)]
        return window_around(self.target, corners, margin=0)

    def offset(self) -> tuple[int, int] | None:
        """The source row and column of the target's corner, if the target is a plain crop."""
        if self.reprojects:
            return None
        to_source = ~self.source.transform * self.target.transform
        col, row = round(to_source.c), round(to_source.f)
        height, width = self.target.shape
        corners = np.array([(0, 0), (width, 0), (0, height)])
        moved = np.array([to_source * tuple(corner) for corner in corners]) - corners
        inside = 0 <= row <= self.source.height - height and 0 <= col <= self.source.width - width
        return (row, col) if inside and np.abs(moved - (col, row)).max() < 0.01 else None

    def source_window(self, window: Window) -> Window:
        """What `gather` will read for a window of the target."""
        return self._lookup(window)[0]

    def gather(
        self, window: Window, read: Callable[[Window], list[np.ndarray]]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Fill a window of the target from `read`, and say which of its pixels are covered."""
        needed, rows, cols, covered = self._lookup(window)
        if rows.shape[1] == 1 and cols.shape[0] == 1:
            return [part.take(cols[0], 1).take(rows[:, 0], 0) for part in read(needed)], covered
        return [part[rows, cols] for part in read(needed)], covered

    def _lookup(self, window: Window) -> tuple[Window, np.ndarray, np.ndarray, np.ndarray]:
        rows, cols = self._source_pixels(window)
        height, width = self.source.shape
        covered = ((rows >= 0) & (rows < height)) & ((cols >= 0) & (cols < width))
        last = (height - 1, width - 1) if covered.any() else (0, 0)
        rows = np.clip(np.nan_to_num(rows), 0, last[0]).astype(np.intp)
        cols = np.clip(np.nan_to_num(cols), 0, last[1]).astype(np.intp)
        top, left = int(rows.min()), int(cols.min())
        needed = slice(top, int(rows.max()) + 1), slice(left, int(cols.max()) + 1)
        return needed, rows - top, cols - left, covered

    def _source_pixels(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Source rows and columns, as arrays that broadcast to the window."""
        y, x = (np.arange(axis.start, axis.stop) + 0.5 for axis in window)
        if self.reprojects:
            rows, cols = self._reprojected(y, x)
        else:
            t = ~self.source.transform * self.target.transform
            y, x = y[:, None], x[None, :]
            rows = t.e * y + t.f + (t.d * x if t.d else 0)
            cols = t.a * x + t.c + (t.b * y if t.b else 0)
        return np.floor(rows + _ROUNDING), np.floor(cols + _ROUNDING)

    def _reprojected(self, y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from pyproj import Transformer

        (y_knots, y_at, y_share), (x_knots, x_at, x_share) = _knots(y), _knots(x)
        transformer = Transformer.from_crs(self.target.crs, self.source.crs, always_xy=True)
        ground = self.target.transform * tuple(np.meshgrid(x_knots, y_knots))
        with np.errstate(invalid="ignore"):  # places that the source's CRS cannot show
            knots = np.stack(~self.source.transform * transformer.transform(*ground))
            wide = knots[:, :, x_at] + np.diff(knots, axis=2)[:, :, x_at] * x_share
            cols, rows = wide[:, y_at] + np.diff(wide, axis=1)[:, y_at] * y_share[:, None]
        return rows, cols


def window_around(grid: Grid, points: list[tuple[float, float]], margin: float) -> Window | None:
    """The pixels whose centres lie in the points' bounding box, widened by `margin` pixels."""
    cols, rows = np.array([~grid.transform * point for point in points]).T
    if not np.isfinite([rows, cols]).all():
        return None
    spans = [
        slice(max(round(at.min() - margin), 0), min(round(at.max() + margin), size))
        for at, size in ((rows, grid.height), (cols, grid.width))
    ]
    return (spans[0], spans[1]) if all(span.start < span.stop for span in spans) else None


def _knots(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The knots around some pixel centres, the one before each centre, and how far past it is."""
    before, past = np.divmod(centres, _KNOT_SPACING)
    knots = np.arange(before[0], before[-1] + 2) * _KNOT_SPACING
    return knots, (before - before[0]).astype(np.intp), past / _KNOT_SPACING
