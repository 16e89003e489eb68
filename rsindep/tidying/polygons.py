"""A class map's patches as polygons, with their names and areas."""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.features import shapes
from rasterio.windows import Window

from rsindep.engine.execute import report
from rsindep.geo.cell_areas import CellAreas
from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.methods.sieve.patches import ClassPatches
from rsindep.output.vector_file import class_style, write_features

_PIXELS_AT_ONCE = 2**24  # a map of 4096 x 4096, whose outlines take GDAL about 60 MB
_CORNERS_AT_ONCE = 2**19  # about 50 MB of polygons, for which opening the file again costs little
_CACHE_BYTES = 64 * 2**20  # GDAL's default grows with the machine's memory

Traced = tuple[dict[str, list[list[tuple[float, float]]]], float]
"""A polygon as GeoJSON, and its code."""


def write_polygons(raster: Path, grid: Grid, legend: Legend, path: str, overwrite: bool) -> int:
    """Trace a class map's file, which this uses up, and return the number of polygons."""
    count, cells = 0, CellAreas.of(grid)
    row_hectares = cells.by_row(grid.height) if cells else np.full(grid.height, np.nan)

    def frames() -> Iterator[gpd.GeoDataFrame]:
        nonlocal count
        for outlines, codes in _batches(_traced(raster)):
            count += len(codes)
            yield _frame(outlines, codes, grid, legend, row_hectares)

    write_features(frames(), path, class_style(legend, "code"), overwrite)
    return count


def _traced(raster: Path) -> Iterator[Traced]:
    """GDAL holds all that it traces in memory. So a large map goes strip by strip, and the patches
    at the strips' seams are left in the file, to be traced together at the end.
    """
    report("Tracing the polygons", 0)
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), rasterio.open(raster, "r+") as file:
        file.transform = Affine.identity()  # GDAL gives polygons in a file's coordinates
        rows = max(_PIXELS_AT_ONCE // file.width, 1)
        for top in range(0, file.height, rows) if file.height > rows else ():
            report("Tracing the polygons", top / file.height)
            strip = Window(0, top, file.width, min(rows, file.height - top))
            codes = file.read(1, window=strip)
            inner = _clear_of_seams(codes, codes != file.nodata)
            yield from shapes(codes, inner, transform=Affine.translation(0, top))
            codes[inner] = file.nodata
            file.write(codes, 1, window=strip)
        yield from (x for x in shapes(rasterio.band(file, 1)) if x[1] != file.nodata)


def _clear_of_seams(codes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The pixels of the patches that touch neither the first row nor the last."""
    patches = ClassPatches.of(codes, valid, (0, 0), np.ones(len(codes), np.int64))
    top, bottom, _, _ = patches.sides
    inner = np.zeros(codes.shape, bool)
    patches.paint(~np.isin(np.arange(len(patches.codes)), [top, bottom]), inner)
    return inner


def _batches(traced: Iterator[Traced]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Polygons in columns and rows, and their codes."""
    rings, owners, codes, corners = list[np.ndarray](), list[int](), list[int](), 0
    for shape, code in traced:
        rings += map(np.array, shape["coordinates"])
        owners += [len(codes)] * len(shape["coordinates"])
        codes.append(int(code))
        corners += sum(map(len, shape["coordinates"]))
        if corners > _CORNERS_AT_ONCE:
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
