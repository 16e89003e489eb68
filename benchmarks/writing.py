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
from rsindep.output.raster_writer import Output, open_writers

STRIP_ROWS = 190


def strips(grid, output):
    """Patches of 16 classes with 15% speckle."""
    rng = np.random.default_rng(0)
    shape = (len(output.band_names), STRIP_ROWS, grid.width)
    patches = np.arange(grid.width) // 37 % 16 + 1
    strip = np.where(rng.random(shape) < 0.15, rng.integers(1, 17, shape), patches)
    strip = strip.astype(output.dtype)
    for top in range(0, grid.height, STRIP_ROWS):
        rows = min(STRIP_ROWS, grid.height - top)
        yield (slice(top, top + rows), slice(0, grid.width)), strip[:, :rows]


def ours(path, grid, output):
    with open_writers({path: output}, grid, threads=2, overwrite=True) as (writer,):
        for window, block in strips(grid, output):
            writer.write(window, block)


def plain(path, grid, output):
    options = {"count": len(output.band_names), "dtype": output.dtype, "tiled": True}
    with rasterio.open(path, "w", driver="GTiff", **options, **grid.profile()) as file:
        for window, block in strips(grid, output):
            file.write(block, window=Window.from_slices(*window))


def cpu_seconds(write, path, side, output):
    grid = Grid(side, side, Affine(10, 0, 3e5, 0, -10, 5e6), CRS.from_epsg(32632))
    start = time.process_time()
    write(path, grid, output)
    seconds = time.process_time() - start
    path.unlink()
    return seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "out.tif"
        classes = Output(["class"], Legend.from_codes(range(1, 17)))
        floats = Output(["a", "b"], cog=False)
        cases = [("class map, COG", 4096, classes), ("class map, COG", 10980, classes)]
        cases.append(("two float32 bands, plain", 10980, floats))
        if "--mosaic" in sys.argv:
            cases.append(("class map, COG", 34722, classes))
        # Ours run first, so that the process's peak memory is theirs.
        results = [
            (cpu_seconds(ours, path, *case[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            for case in cases
        ]
        print("| output | side | CPU seconds | peak MB so far | plain uncompressed write |")
        print("|---|---|---|---|---|")
        for (name, side, output), (seconds, peak) in zip(cases, results, strict=True):
            peer = cpu_seconds(plain, path, side, output)
            print(f"| {name} | {side:,} | {seconds:.2f} | {peak / 1024:.0f} | {peer:.2f} |")


if __name__ == "__main__":
    main()
