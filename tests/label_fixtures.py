"""Small scenes and labels whose pixels can be counted by eye."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
import xarray as xr
from affine import Affine
from rasterio.crs import CRS

from rsindep.geo.grid import Grid
from rsindep.scene.to_xarray import with_legend

UTM = CRS.from_epsg(32632)
GRID = Grid(40, 50, Affine(10, 0, 500_000, 0, -10, 5_000_000), UTM)


def frame_of(shapes, grid=GRID, **fields):
    """Shapes given in (column, row) coordinates, as a GeoDataFrame on the ground."""
    on_ground = shapely.transform(
        np.array(shapes, object), lambda xy: np.column_stack(grid.transform * tuple(xy.T))
    )
    return gpd.GeoDataFrame(fields, geometry=on_ground, crs=grid.crs)


def centres(*pixels):
    return [shapely.Point(col + 0.5, row + 0.5) for row, col in pixels]


def array_of(values, grid=GRID, **attrs):
    dims = ("band", "y", "x")[-np.ndim(values) :]
    return xr.DataArray(values, grid.coords(), dims, attrs=attrs)


def class_map_of(values, legend, grid=GRID):
    """A map as rsindep gives it. A legend that was only put into the attributes is not trusted."""
    return with_legend(array_of(values, grid).chunk(), legend.to_json(), legend.nodata)


def write_raster(path, values, grid=GRID, nodata=None):
    values = values.reshape(-1, *grid.shape)
    with rasterio.open(
        path, "w", "GTiff", count=len(values), dtype=values.dtype, nodata=nodata, **grid.profile()
    ) as file:
        file.write(values)
    return path
