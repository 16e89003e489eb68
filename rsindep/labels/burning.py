"""Which labelled shape each pixel belongs to, one window at a time."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.features import rasterize

from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid, Window
from rsindep.geo.vectors.placing import on_another_grid, tell_of_features
from rsindep.labels.kinds import VectorLabels
from rsindep.notices import logger
from rsindep.phrases import counted

UNLABELLED, DISPUTED = -1, -2  # negative, as a shape is known by its index


@dataclass(frozen=True)
class Shapes:
    """Points and polygons in pixel coordinates, sorted by `kinds`, with points first in each.

    Shapes of one kind agree: they have the same class, or the same numeric `targets`.
    `sources` holds their places in the labels' own order.
    """

    shapes: np.ndarray
    targets: np.ndarray
    kinds: np.ndarray
    features: pd.Index
    sources: np.ndarray

    @classmethod
    def of(cls, labels: VectorLabels, grid: Grid) -> "Shapes":
        shapes, targets = labels.shapes, labels.targets
        if grid.transform != labels.grid.transform:
            shapes = on_another_grid(shapes, labels.grid, grid)
        if labels.legend is None:
            targets = _averaged_by_pixel(shapes, targets)
        kinds = targets if labels.legend else np.unique(targets, axis=0, return_inverse=True)[1]
        order = np.lexsort((shapely.get_dimensions(shapes), kinds.ravel()))
        features = labels.features[order]
        return cls(shapes[order], targets[order], kinds.ravel()[order], features, order)

    @cached_property
    def is_point(self) -> np.ndarray:
        return shapely.get_dimensions(self.shapes) == 0

    @cached_property
    def _boxes(self) -> np.ndarray:
        """Each shape's first and last column and row, as (4, n)."""
        return np.floor(shapely.bounds(self.shapes)).astype(np.int64).T

    def _near(self, window: Window) -> np.ndarray:
        (left, top, right, bottom), (rows, cols) = self._boxes, window
        return (
            (left < cols.stop) & (right >= cols.start) & (top < rows.stop) & (bottom >= rows.start)
        )

    def chunks_touched(self, chunks: Chunks) -> np.ndarray:
        y, x = (np.cumsum([0, *sizes]) for sizes in chunks)
        frames = shapely.box(x[:-1], y[:-1, None], x[1:], y[1:, None])
        touched = np.zeros(frames.shape, bool)
        touched.flat[shapely.STRtree(self.shapes).query(frames.ravel(), "intersects")[0]] = True
        return touched

    def points_in(self, window: Window) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The indices of the points in a window, and their rows and columns within it."""
        found = np.flatnonzero(self._near(window) & self.is_point)
        cols, rows = self._boxes[:2, found]
        return found, (rows - window[0].start, cols - window[1].start)

    def owners(self, window: Window, with_points: bool = True) -> np.ndarray:
        """For each pixel, the last shape that covers its centre, or UNLABELLED, or DISPUTED.

        Since the shapes are sorted, all on a pixel agree when the first and the last one do.
        """
        rows, cols = window
        last = np.full((rows.stop - rows.start, cols.stop - cols.start), UNLABELLED, np.int32)
        near = self._near(window)
        if not near.any():
            return last
        first = np.full_like(last, len(self.shapes))
        polygons = np.flatnonzero(near & ~self.is_point)
        if len(polygons):
            outlines = [(self.shapes[at].__geo_interface__, int(at)) for at in polygons]
            corner = Affine.translation(cols.start, rows.start)
            rasterize(outlines, out=last, transform=corner)
            rasterize(outlines[::-1], out=first, transform=corner)
        if with_points:
            points, where = self.points_in(window)
            np.maximum.at(last, where, points)
            np.minimum.at(first, where, points)
        shared = np.nonzero(first < last)
        last[shared] = np.where(
            self.kinds[first[shared]] == self.kinds[last[shared]], last[shared], DISPUTED
        )
        return last

    def kinds_of(self, owners: np.ndarray) -> np.ndarray:
        """The kind of each owner, which for classes is the legend's index, and -1 for none."""
        return np.append(self.kinds, [-1, -1]).astype(self.kinds.dtype)[owners]

    def tally_pixels(self, owners: np.ndarray, valid: np.ndarray) -> Counter[str]:
        """Which shapes have pixels that are not valid, and which have some that are."""
        owned = owners >= 0
        lost, kept = pd.unique(owners[owned & ~valid]), pd.unique(owners[owned & valid])
        return Counter([*(f"lost {at}" for at in lost), *(f"kept {at}" for at in kept)])

    def report_lost_features(self, tally: Counter[str], source: str) -> None:
        """List the features that, by `tally_pixels`, have pixels but no valid one."""
        lost, kept = (
            self.features[[int(key.split()[1]) for key in tally if key.startswith(f"{word} ")]]
            for word in ("lost", "kept")
        )
        tell_of_features(
            "Found only nodata or masked pixels under {}", lost.difference(kept), source
        )


def report_left_out(tally: Counter[str], title: str, unit: str = "labelled pixel") -> None:
    """`tally` counts the labelled pixels that are "disputed", and those "lost" to nodata."""
    if tally["disputed"]:
        pixels = counted(tally["disputed"], "pixel")
        logger.warning("Left out %s where different labels overlap.", pixels)
    if tally["lost"]:
        lost = counted(tally["lost"], unit)
        logger.warning("Left out %s where %s is nodata or masked.", lost, title)


def _averaged_by_pixel(shapes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Give points that share a pixel the mean of their targets."""
    points = np.flatnonzero(shapely.get_dimensions(shapes) == 0)
    pixels = np.floor(shapely.get_coordinates(shapes[points]))
    _, pixel_of, sizes = np.unique(pixels, axis=0, return_inverse=True, return_counts=True)
    if len(sizes) == len(points):
        return targets
    logger.warning(
        "Took the mean of the points in %s with more than one.",
        counted(int((sizes > 1).sum()), "pixel"),
    )
    sums = np.zeros((len(sizes), targets.shape[1]))
    np.add.at(sums, pixel_of.ravel(), targets[points])
    averaged = targets.copy()
    averaged[points] = (sums / sizes[:, None])[pixel_of.ravel()]
    return averaged
