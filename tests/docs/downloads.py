"""The files that the recipes speak of: two years of small products, and training polygons."""

import os

import geopandas
import numpy as np
from shapely import box

from tests.product_fixtures import CRS, DATE, NORTH, SENTINEL2_METRES, WEST, write_safe

SIDE, FIELD = 48, 12
DATES = ["2023-06-14", "2023-07-09", "2023-08-13", "2024-06-20", "2024-07-15", "2024-08-10"]
CROPS = ["maize", "wheat"]


def crops_in(year):
    """A checkerboard of fields. The first is sown with the other crop in the second year."""
    crops = (np.indices((SIDE, SIDE)) // FIELD).sum(axis=0) % 2
    crops[:FIELD, :FIELD] = year == "2024"
    return crops


def write_product(folder, date):
    rng = np.random.default_rng(int(date.replace("-", "")))
    crops, cloud = crops_in(date[:4]), np.zeros((SIDE, SIDE), bool)
    cloud[-6:] = date[5:7] == "07"
    bands = {
        code: 0.1 + 0.05 * (at % 3) * crops + rng.normal(0, 0.01, crops.shape)
        for at, code in enumerate(SENTINEL2_METRES)
    }
    safe = write_safe(folder, bands, cloud=cloud)
    metadata = safe / "MTD_MSIL2A.xml"
    metadata.write_text(metadata.read_text().replace(DATE, date))
    name = safe.name.replace(DATE.replace("-", ""), date.replace("-", ""))
    os.renames(safe, folder / date[:4] / name)


def write_downloads(folder):
    for date in DATES:
        write_product(folder, date)
    corners = [(row, col) for row in range(2, SIDE, FIELD) for col in range(2, SIDE, FIELD)]
    places = [(WEST + 10 * col, NORTH - 10 * row) for row, col in corners]
    geopandas.GeoDataFrame(
        {"label": [CROPS[crops_in("2023")[corner]] for corner in corners]},
        geometry=[box(x, y - 80, x + 80, y) for x, y in places],
        crs=CRS,
    ).to_file(folder / "fields.gpkg")
