"""Which pixel of one grid lies under each pixel of another: nearest-neighbour alignment.

GDAL's warper approximates the transformation anew for each window, so its choice of pixels would
depend on the chunks. Over 1% of them differ between a window and the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from affine import Affine
from pyproj import Transformer
from rasterio.crs import CRS

from rsindep.geo.grid import Grid, Window, transformed

# The transformation is exact at every 16th pixel and linear between, unless that errs by too
# much. Knots are counted from the grid's corner, so the result does not depend on the window.
_KNOT_SPACING = 16
# In pixels of the coarser grid. GDAL's warper allows 0.125.
_MOST_STRAY = 0.02
# Keeps a pixel's centre that lies on the border of two source pixels on the same side each time.
_ROUNDING = 1e-6
# Grids that agree to a hundredth of a pixel differ only by how their numbers were rounded.
_ALIGNED = 0.01
# Points along each side of an outline. The curve between two is well under a pixel for a tile.
_OUTLINE_POINTS = 65

Places = tuple[np.ndarray, np.ndarray]
"""Fractional columns and rows."""


@dataclass(frozen=True)
class Resampling:
    source: Grid
    target: Grid

    @cached_property
    def _reprojects(self) -> bool:
        """Coordinates without a CRS are taken as they are."""
        return bool(self.source.crs and self.target.crs and self.source.crs != self.target.crs)

    @cached_property
    def affine(self) -> Affine | None:
        """From the target's pixels to the source's, where one affine transformation does it."""
        source, target = self.source, self.target
        if source == target:
            return Affine.identity()
        if self._reprojects or _control(source) != _control(target):
            return None
        to_source = ~source.transform * target.transform
        if not (source.in_degrees and source.is_affine):
            return to_source
        west, _, east, _ = target.bounds
        edges = np.array([west, east]) + np.array([0.5, -0.5]) * target.resolution[0]
        turns = source.nearest_longitudes(edges) - edges
        if abs(turns[1] - turns[0]) > 180:  # the target spans the source's seam
            return None
        return ~source.transform * Affine.translation(turns[0].round(), 0) * target.transform

    @cached_property
    def offset(self) -> tuple[int, int] | None:
        """The source row and column of the target's corner, if the target is a plain crop."""
        if self.affine is None:
            return None
        t, (height, width) = self.affine, self.target.shape
        col, row = round(t.c), round(t.f)
        # How far three of the target's corners lie from where a crop would have them.
        across = (t.c - col + drift for drift in (0, (t.a - 1) * width, t.b * height))
        down = (t.f - row + drift for drift in (0, t.d * width, (t.e - 1) * height))
        is_aligned = max(map(abs, (*across, *down))) < _ALIGNED
        inside = 0 <= row <= self.source.height - height and 0 <= col <= self.source.width - width
        return (row, col) if inside and is_aligned else None

    def source_pixel_side(self) -> float:
        """The typical side of a source pixel, in target pixels."""
        if self.affine is not None:
            return float(abs(self.affine.determinant) ** -0.5)
        # At several places, since one may be a pole or lie on the source's cut.
        across, down = np.array([[2, 1, 3, 1, 3], [2, 1, 1, 3, 3]])[..., None] / 4
        cols = self.target.width * across + np.array([0, 0.1, 0])
        rows = self.target.height * down + np.array([0, 0, 0.1])
        with np.errstate(invalid="ignore", divide="ignore"):
            corners = np.array(~self.source.transform * self._on_source_ground(cols, rows))
            steps = (corners[..., 1:] - corners[..., :1]).swapaxes(0, 1)
            sides = 0.1 / np.sqrt(abs(np.linalg.det(steps)))
        known = np.sort(sides[np.isfinite(sides)])
        return float(known[len(known) // 2]) if known.size else np.nan

    def to_source(self, cols: np.ndarray, rows: np.ndarray) -> Places:
        if self.affine is not None:
            return transformed(self.affine, cols, rows)
        with np.errstate(invalid="ignore"):  # places that the source's CRS cannot show
            return self.source.to_pixels(*self._on_source_ground(cols, rows))

    def overlap(self) -> Window | None:
        """The part of the target whose pixel centres lie within the source's extent."""
        if self.offset is not None:
            return self.target.whole
        if self.affine is not None:
            return window_around(self.target, *~self.affine * outline(self.source))
        # The outline of a world-wide source misses the target, so its inside is tried too.
        inner = np.meshgrid(*(np.linspace(0, n, _OUTLINE_POINTS) for n in self.target.shape[::-1]))
        covered = _within(self.source, *self.to_source(*inner))
        rim = Resampling(self.target, self.source).to_source(*outline(self.source))
        near = _within(self.target, *rim)
        if not covered.any() and not near.any():
            return None
        known = np.isfinite(rim).all(axis=0)
        cols, rows = (np.append(a[covered], b[known]) for a, b in zip(inner, rim, strict=True))
        return window_around(self.target, cols, rows)

    def source_window(self, window: Window) -> Window:
        """What `gather` will read for a window of the target."""
        return self._shifted(window) or self._lookup(window)[0]

    def along_axes(self) -> tuple[Window, np.ndarray, np.ndarray] | None:
        """The source's window under the whole target, and the row and column in it of each of the
        target's. None unless the two have the same axes and the source covers the target.
        """
        if self.affine is None or self.affine.b or self.affine.d:
            return None
        cols, rows = self._source_pixels(self.target.whole)
        top, left, bottom, right = map(int, (rows.min(), cols.min(), rows.max(), cols.max()))
        if min(top, left) < 0 or bottom >= self.source.height or right >= self.source.width:
            return None
        window = slice(top, bottom + 1), slice(left, right + 1)
        return window, rows.ravel().astype(np.intp) - top, cols.ravel().astype(np.intp) - left

    def gather(
        self, window: Window, read: Callable[[Window], list[np.ndarray]]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Fill a window of the target from `read`, and say which of its pixels are covered."""
        if shifted := self._shifted(window):
            return read(shifted), np.asarray(True)
        needed, rows, cols, covered = self._lookup(window)
        if rows.shape[1] == 1 and cols.shape[0] == 1:
            return [part.take(cols[0], 1).take(rows[:, 0], 0) for part in read(needed)], covered
        return [part[rows, cols] for part in read(needed)], covered

    def _shifted(self, window: Window) -> Window | None:
        if self.offset is None:
            return None
        (rows, cols), (down, right) = window, self.offset
        return (
            slice(rows.start + down, rows.stop + down),
            slice(cols.start + right, cols.stop + right),
        )

    def _lookup(self, window: Window) -> tuple[Window, np.ndarray, np.ndarray, np.ndarray]:
        cols, rows = self._source_pixels(window)
        height, width = self.source.shape
        covered = ((rows >= 0) & (rows < height)) & ((cols >= 0) & (cols < width))
        last = (height - 1, width - 1) if covered.any() else (0, 0)
        rows = np.clip(np.nan_to_num(rows), 0, last[0]).astype(np.intp)
        cols = np.clip(np.nan_to_num(cols), 0, last[1]).astype(np.intp)
        top, left = int(rows.min()), int(cols.min())
        needed = slice(top, int(rows.max()) + 1), slice(left, int(cols.max()) + 1)
        return needed, rows - top, cols - left, covered

    def _source_pixels(self, window: Window) -> Places:
        cols, rows = self._source_places(window)
        return np.floor(cols + _ROUNDING), np.floor(rows + _ROUNDING)

    def _source_places(self, window: Window) -> Places:
        """Where the window's pixel centres lie in the source, as arrays that broadcast to it."""
        y, x = (np.arange(axis.start, axis.stop) + 0.5 for axis in window)
        if (t := self.affine) is not None:
            y, x = y[:, None], x[None, :]
            return t.a * x + t.c + (t.b * y if t.b else 0), t.e * y + t.f + (t.d * x if t.d else 0)
        (y_knots, y_at, y_share), (x_knots, x_at, x_share) = _knots(y), _knots(x)

        def between(knots: np.ndarray) -> np.ndarray:
            wide = knots[:, x_at] + np.diff(knots, axis=1)[:, x_at] * x_share
            return wide[y_at] + np.diff(wide, axis=0)[y_at] * y_share[:, None]

        with np.errstate(invalid="ignore"):  # places that the source's CRS cannot show
            knots = np.array(self.to_source(*np.meshgrid(x_knots, y_knots)))
            cols, rows = map(between, knots[:, 1:-1, 1:-1])
            bent = _bent_cells(knots)
        if bent.any():
            down, across = np.nonzero(bent[y_at][:, x_at])
            cols[down, across], rows[down, across] = self.to_source(x[across], y[down])
        return cols, rows

    def _on_source_ground(self, cols: np.ndarray, rows: np.ndarray) -> Places:
        x, y = self.target.to_ground(cols, rows)
        if not self._reprojects:
            return x, y
        return _transformer(self.target.crs, self.source.crs).transform(x, y)


@lru_cache  # making one takes longer than opening a file
def _transformer(old: CRS, new: CRS) -> Transformer:
    return Transformer.from_crs(old, new, always_xy=True)


def outline(grid: Grid) -> Places:
    """Points all round a grid's edge."""
    along = np.linspace(0, 1, _OUTLINE_POINTS)
    ends = np.repeat([0, 1], _OUTLINE_POINTS)
    return grid.width * np.r_[along, along, ends], grid.height * np.r_[ends, along, along]


def window_around(grid: Grid, cols: np.ndarray, rows: np.ndarray) -> Window | None:
    """The pixels whose centres lie in the bounding box of some places."""
    if not np.isfinite([rows, cols]).all():
        return None
    tall, wide = (
        slice(max(round(places.min()), 0), min(round(places.max()), size))
        for places, size in ((rows, grid.height), (cols, grid.width))
    )
    return (tall, wide) if tall.start < tall.stop and wide.start < wide.stop else None


def _within(grid: Grid, cols: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (cols >= 0) & (cols <= grid.width) & (rows >= 0) & (rows <= grid.height)


def _control(grid: Grid) -> list[object]:
    """What a grid that is not affine has in common with its own crops."""
    if grid.rpcs:
        return [grid.rpcs.long_off, grid.rpcs.lat_off, *grid.rpcs.line_num_coeff]
    return [(point.x, point.y) for point in grid.gcps]


def _knots(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The knots around some pixel centres with one more at each end, the cell between the inner
    knots that each centre lies in, and how far into it.
    """
    before, past = np.divmod(centres, _KNOT_SPACING)
    knots = np.arange(before[0] - 1, before[-1] + 3) * _KNOT_SPACING
    return knots, (before - before[0]).astype(np.intp), past / _KNOT_SPACING


def _bent_cells(knots: np.ndarray) -> np.ndarray:
    """The cells between the inner knots where a line will not do, as at a pole or across a cut."""
    inner = knots[:, 1:-1, 1:-1]
    bent = np.zeros(inner.shape[1:], bool)
    for before, after in (
        (knots[:, :-2, 1:-1], knots[:, 2:, 1:-1]),
        (knots[:, 1:-1, :-2], knots[:, 1:-1, 2:]),
    ):
        # A chord strays from a parabola by an eighth of the second difference.
        stray = np.abs(before - 2 * inner + after).max(axis=0) / 8
        step = np.minimum(np.abs(before - inner).max(axis=0), np.abs(after - inner).max(axis=0))
        bent |= ~(np.isfinite(stray) & (stray <= _MOST_STRAY * np.maximum(step / _KNOT_SPACING, 1)))
    bent &= np.isfinite(inner).all(axis=0)
    return bent[:-1, :-1] | bent[:-1, 1:] | bent[1:, :-1] | bent[1:, 1:]
