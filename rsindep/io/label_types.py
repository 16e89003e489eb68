"""Labels once they are read and placed on a grid."""

from dataclasses import dataclass

import numpy as np

from rsindep.io.chunks import Chunks
from rsindep.io.grid import Grid
from rsindep.io.layer import Layer, LayerSource, open_layer
from rsindep.io.legend import Legend


@dataclass(frozen=True, eq=False)
class Labels:
    """`name` is the source, for messages. Numeric targets, one a field, have no legend."""

    name: str
    grid: Grid
    fields: tuple[str, ...]
    legend: Legend | None


@dataclass(frozen=True, eq=False)
class VectorLabels(Labels):
    """Single points and polygons, in (column, row) coordinates of the grid.

    `targets` holds each shape's index in the legend, or its row of numbers. `only_points` tells
    that the source held nothing else; a polygon that is smaller than a pixel also becomes a point.
    """

    shapes: np.ndarray
    targets: np.ndarray
    only_points: bool


@dataclass(frozen=True, eq=False)
class RasterLabels(Labels):
    """Class codes, or one band for each numeric target. A code not in the legend is no label."""

    bands: tuple[tuple[LayerSource, int | None], ...]

    def layers(self, grid: Grid, chunks: Chunks) -> list[Layer]:
        return [open_layer(source, grid, chunks, band) for source, band in self.bands]
