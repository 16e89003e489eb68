"""Writing outputs, beside a plain rasterio write of the same pixels in the same strips."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.output.raster_writer import RasterSpec, open_writers

STRIP_ROWS = 190


def strips(grid, spec):
    """Patches of 16 classes with 15% speckle."""
    rng = np.random.default_rng(0)
    shape = (len(spec.band_names), STRIP_ROWS, grid.width)
    patches = np.arange(grid.width) // 37 % 16 + 1
    strip = np.where(rng.random(shape) < 0.15, rng.integers(1, 17, shape), patches)
    strip = strip.astype(spec.dtype)
    for top in range(0, grid.height, STRIP_ROWS):
        rows = min(STRIP_ROWS, grid.height - top)
        yield (slice(top, top + rows), slice(0, grid.width)), strip[:, :rows]


def ours(grid, spec):
    with open_writers([spec], grid, threads=2, overwrite=True) as (writer,):
        for window, block in strips(grid, spec):
            writer.write(window, block)


def plain(grid, spec):
    options = {"count": len(spec.band_names), "dtype": spec.dtype, "tiled": True}
    with rasterio.open(spec.path, "w", driver="GTiff", **options, **grid.profile()) as file:
        for window, block in strips(grid, spec):
            file.write(block, window=Window.from_slices(*window))


def cpu_seconds(write, side, spec):
    grid = Grid(side, side, Affine(10, 0, 3e5, 0, -10, 5e6), CRS.from_epsg(32632))
    start = time.process_time()
    write(grid, spec)
    seconds = time.process_time() - start
    spec.path.unlink()
    return seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "out.tif"
        classes = RasterSpec(path, "uint8", ["class"], 0, Legend.from_codes(range(1, 17)))
        floats = RasterSpec(path, "float32", ["a", "b"], np.nan, cog=False)
        cases = [("class map, COG", 4096, classes), ("class map, COG", 10980, classes)]
        cases.append(("two float32 bands, plain", 10980, floats))
        if "--mosaic" in sys.argv:
            cases.append(("class map, COG", 34722, classes))
        # Ours run first, so that the process's peak memory is theirs.
        results = [
            (cpu_seconds(ours, *case[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            for case in cases
        ]
        print("| output | side | CPU seconds | peak MB so far | plain uncompressed write |")
        print("|---|---|---|---|---|")
        for (name, side, spec), (seconds, peak) in zip(cases, results, strict=True):
            peer = cpu_seconds(plain, side, spec)
            print(f"| {name} | {side:,} | {seconds:.2f} | {peak / 1024:.0f} | {peer:.2f} |")


if __name__ == "__main__":
    main()
