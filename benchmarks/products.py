"""A full-size Sentinel-2 SAFE in lossless JPEG 2000, against a plain read of its bands."""

import sys
from concurrent.futures import ThreadPoolExecutor

import geopandas
import rasterio

from benchmarks.scenes import SCRATCH, TRANSFORM, Scene
from benchmarks.timing import OUTPUT, heading, row, rsindep, run
from tests.product_fixtures import CRS, NORTH, SENTINEL2_METRES, WEST, write_safe

_FOLDER = SCRATCH / "safe"


def safe():
    """The usual tile's bands as reflectances, and its points moved onto them."""
    if not (labels := _FOLDER / "points.gpkg").exists():
        with rasterio.open(*Scene().files()) as tile:
            numbers = {code: at % 10 + 1 for at, code in enumerate(SENTINEL2_METRES)}
            write_safe(_FOLDER, lambda code: tile.read(numbers[code], out_dtype="float32") / 1e4)
        points = geopandas.read_file(Scene().points())
        points.geometry = points.translate(WEST - TRANSFORM.c, NORTH - TRANSFORM.f)
        points.set_crs(CRS, allow_override=True).to_file(labels)
    return next(_FOLDER.glob("*.SAFE")), labels


def read(path):
    with rasterio.Env(GDAL_NUM_THREADS=1, GDAL_CACHEMAX=64), rasterio.open(path) as file:
        for _, window in file.block_windows():
            file.read(window=window)


def main():
    (product, labels), model = safe(), _FOLDER / "model.rsindep"
    rsindep("train", product, "--labels", labels, "--field", "label", "-o", model, "--overwrite")
    plain = run(sys.executable, "-m", "benchmarks.products", "read")
    heading("job", "rsindep", "a plain read", "times as long")
    for name, *options in ["test"], ["classify", "--model", model, "-o", OUTPUT, "--overwrite"]:
        ours = rsindep(name, product, *options)
        row(f"`{name}`", ours, plain, f"{ours.seconds / plain.seconds:.2f}")


if __name__ == "__main__" and sys.argv[1:]:
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(read, [*safe()[0].rglob("*_B*.jp2"), *safe()[0].rglob("*_SCL_*.jp2")]))
elif __name__ == "__main__":
    main()
