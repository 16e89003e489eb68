"""The ground area of a grid's pixels, in hectares."""

from dataclasses import dataclass

import numpy as np
import pyproj

from rsindep.geo.grid import Grid, Window

_FEW_KNOTS = 16  # along each side; enough to show that a projection is true
_KNOTS = 256  # interpolation then errs by under 0.01%, even on a map of the world
_STEP = 0.05  # of a pixel, for the derivatives
_SQUARE_METRES_A_HECTARE = 1e4
_TOLERATED_DISTORTION = 0.01  # admits UTM and national grids, whose users expect nominal areas


@dataclass(frozen=True)
class CellAreas:
    """The areas of the pixels at some `rows` and `cols`; those between are interpolated."""

    rows: np.ndarray
    cols: np.ndarray
    hectares: np.ndarray

    @classmethod
    def of(cls, grid: Grid) -> "CellAreas | None":
        """Areas on the ellipsoid, or None without a CRS.

        In a projection that is true to 1%, such as UTM, every pixel has its nominal area.
        """
        crs = pyproj.CRS.from_user_input(grid.crs) if grid.crs else None
        if crs is None or crs.geodetic_crs is None:
            return None
        nominal = abs(grid.transform.determinant) * crs.axis_info[0].unit_conversion_factor ** 2
        for knots in _FEW_KNOTS, _KNOTS:
            rows, cols = (np.linspace(0, size - 1, min(size, knots)) for size in grid.shape)
            areas = _on_ellipsoid(grid, crs, *np.meshgrid(cols + 0.5, rows + 0.5))
            if not crs.is_geographic:
                areas = np.where(np.isfinite(areas), areas, nominal)
                if np.abs(areas / nominal - 1).max() < _TOLERATED_DISTORTION:
                    areas = np.full((1, 1), nominal)
                    break
        return cls(rows, cols, areas / _SQUARE_METRES_A_HECTARE)

    @property
    def are_equal(self) -> bool:
        return self.hectares.size == 1

    def by_row(self, height: int) -> np.ndarray:
        """The mean area of a pixel in each row."""
        means = np.broadcast_to(self.hectares.mean(axis=1), len(self.rows))
        return np.interp(np.arange(height), self.rows, means)

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The areas of some pixels."""
        from scipy.ndimage import map_coordinates

        pairs = (rows, self.rows), (cols, self.cols)
        places = [np.interp(x, knots, np.arange(len(knots))) for x, knots in pairs]
        return map_coordinates(self.hectares, places, order=1, mode="nearest")

    def total(self, window: Window, valid: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The area of each class, given those of a window's valid pixels."""
        if self.are_equal:
            return np.bincount(classes) * self.hectares.item()
        rows, cols = (np.arange(span.start, span.stop) for span in window)
        tall = np.column_stack([np.interp(rows, self.rows, knots) for knots in self.hectares.T])
        areas = np.array([np.interp(cols, self.cols, knots) for knots in tall])
        return np.bincount(classes, areas[valid])


def _on_ellipsoid(grid: Grid, crs: pyproj.CRS, cols: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """|dP/dcol x dP/drow| in square metres, where P is a place's geocentric position."""
    assert crs.ellipsoid is not None
    shape = f"+a={crs.ellipsoid.semi_major_metre} +b={crs.ellipsoid.semi_minor_metre}"
    to_space = pyproj.Transformer.from_crs(crs, f"+proj=geocent {shape}", always_xy=True)

    def position(right: float, down: float) -> np.ndarray:
        x, y = grid.transform * (cols + right, rows + down)
        return np.stack(to_space.transform(x, y, np.zeros_like(x)), axis=-1)

    with np.errstate(invalid="ignore"):  # places that the CRS cannot show
        across = position(_STEP, 0) - position(-_STEP, 0)
        along = position(0, _STEP) - position(0, -_STEP)
        areas = np.linalg.norm(np.cross(across, along), axis=-1) / (2 * _STEP) ** 2
    return np.nan_to_num(areas) if crs.is_geographic else areas
