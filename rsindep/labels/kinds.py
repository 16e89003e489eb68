"""Labels once they are read and placed on a grid."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.scene.scene import Scene

if TYPE_CHECKING:
    import geopandas

LabelSource: TypeAlias = "str | os.PathLike[str] | xr.DataArray | geopandas.GeoDataFrame"
"""What a public function takes as labels."""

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
    `features` names the feature that each shape is a part of, and `frame_rows` is its row in the
    `frame` that was read.
    """

    shapes: np.ndarray
    targets: np.ndarray
    features: pd.Index
    only_points: bool
    frame: "geopandas.GeoDataFrame"
    frame_rows: np.ndarray


@dataclass(frozen=True, eq=False)
class RasterLabels(Labels):
    """A `raster` with the `fields` in use: class codes, or numeric targets.

    A code that is not in the legend is no label.
    """

    raster: Scene

    @property
    def declares_nodata(self) -> bool:
        return self.raster.bands[self.fields[0]].declares_nodata
