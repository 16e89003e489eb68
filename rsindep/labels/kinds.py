"""Labels once they are read and placed on a grid."""

from dataclasses import dataclass, replace

import dask.array as da
import numpy as np

from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.scene.layer import Layer, LayerSource, open_layer

FOR_MISSING = (-9999, -99999, -32768)
"""What people write for a missing label, declared or not."""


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
    declares_nodata: bool

    def layers(self, grid: Grid, chunks: Chunks) -> list[Layer]:
        layers = (open_layer(source, grid, chunks, band) for source, band in self.bands)
        return [
            replace(layer, valid=da.map_blocks(_labelled, layer.values, layer.valid, dtype=bool))
            for layer in layers
        ]


def _labelled(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return valid if values.dtype.kind == "u" else valid & ~np.isin(values, FOR_MISSING)
