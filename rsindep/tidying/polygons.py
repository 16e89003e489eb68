"""A class map's patches as polygons, with their names and areas."""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.features
import shapely
from affine import Affine

from rsindep.engine.execute import report
from rsindep.geo.cell_areas import CellAreas
from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.output.vector_file import class_style, write_features

_CORNERS_AT_ONCE = 2**20  # 16 MB of coordinates, for which opening the file again costs little
_CACHE_BYTES = 64 * 2**20  # GDAL's default grows with the machine's memory


def write_polygons(raster: Path, grid: Grid, legend: Legend, path: str, overwrite: bool) -> int:
    """Trace a class map's file, and return the number of polygons."""
    count, cells = 0, CellAreas.of(grid)
    row_hectares = cells.by_row(grid.height) if cells else np.full(grid.height, np.nan)

    def frames() -> Iterator[gpd.GeoDataFrame]:
        nonlocal count
        for outlines, codes in _traced(raster, grid):
            count += len(codes)
            yield _frame(outlines, codes, grid, legend, row_hectares)

    write_features(frames(), path, class_style(legend, "code"), overwrite)
    return count


def _traced(raster: Path, grid: Grid) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of polygons in columns and rows, and their codes."""
    report("Tracing the polygons", 0)
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), rasterio.open(raster, "r+") as file:
        file.transform = Affine.identity()  # GDAL gives polygons in a file's own coordinates
        rings, owners, codes, corners = list[np.ndarray](), list[int](), list[int](), 0
        for shape, code in rasterio.features.shapes(rasterio.band(file, 1)):
            if code == file.nodata:
                continue
            rings += map(np.array, shape["coordinates"])
            owners += [len(codes)] * len(shape["coordinates"])
            codes.append(int(code))
            corners += sum(map(len, shape["coordinates"]))
            if corners > _CORNERS_AT_ONCE:
                report("Tracing the polygons", rings[-1][0, 1] / grid.height)
                yield _polygons(rings, owners), np.array(codes)
                rings, owners, codes, corners = [], [], [], 0
        if codes:
            yield _polygons(rings, owners), np.array(codes)


def _polygons(rings: list[np.ndarray], owners: list[int]) -> np.ndarray:
    ring_of_corner = np.repeat(np.arange(len(rings)), list(map(len, rings)))
    return shapely.polygons(
        shapely.linearrings(np.vstack(rings), indices=ring_of_corner), indices=owners
    )


def _frame(
    outlines: np.ndarray, codes: np.ndarray, grid: Grid, legend: Legend, row_hectares: np.ndarray
) -> gpd.GeoDataFrame:
    # With each row stretched to the area of its pixels, a polygon's area is its hectares.
    above = np.r_[0, np.cumsum(np.nan_to_num(row_hectares))]
    stretched = shapely.transform(
        outlines, lambda x, y: (x, above[y.astype(int)]), interleaved=False
    )
    columns = {
        "class": np.array(legend.names, object)[legend.indices(codes)],
        "code": codes,
        "pixels": np.rint(shapely.area(outlines)).astype(np.int64),
        "hectares": np.where(np.isnan(row_hectares[0]), np.nan, shapely.area(stretched)),
    }
    placed = shapely.transform(outlines, grid.to_ground, interleaved=False)
    return gpd.GeoDataFrame(columns, geometry=placed, crs=grid.crs)
