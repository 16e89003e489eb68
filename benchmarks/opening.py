"""Opening many files or bands, as whole processes: python -m benchmarks.opening"""

import sys

import numpy as np
import rasterio

from benchmarks.scenes import CRS, SCRATCH, TRANSFORM
from benchmarks.timing import heading, peer, row, rsindep, run

SIDE = 128
OPEN_SCENE = "import sys, rsindep; rsindep.open_scene(sys.argv[1:])"


def small_files(count, bands, nodata):
    """Without `nodata`, rsindep also reads the pixels, to look for undeclared fill."""
    folder = SCRATCH / f"opening-{count}-{bands}-{nodata}"
    paths = [folder / f"layer_{at:03}.tif" for at in range(count)]
    if not paths[-1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        profile = {"height": SIDE, "width": SIDE, "count": bands, "dtype": "uint16"}
        profile |= {"crs": CRS, "transform": TRANSFORM, "nodata": nodata, "compress": "deflate"}
        for path in paths:
            with rasterio.open(path, "w", **profile) as file:
                file.write(rng.normal(2000, 150, (bands, SIDE, SIDE)).astype("uint16"))
    return paths


if __name__ == "__main__":
    heading(f"{SIDE} x {SIDE} pixels", "a plain read", "`info`", "ratio", "`open_scene`", "ratio")
    for name, shape in {"365 files": (365, 1), "1,000 bands": (1, 1000)}.items():
        for nodata in 0, None:
            paths = small_files(*shape, nodata)
            theirs = peer("read", *paths, repeats=3)
            command = rsindep("info", *paths, repeats=3)
            function = run(sys.executable, "-c", OPEN_SCENE, *paths, repeats=3)
            row(
                name if nodata == 0 else f"{name}, with no nodata",
                theirs,
                *(command, f"{command.seconds / theirs.seconds:.1f}"),
                *(function, f"{function.seconds / theirs.seconds:.1f}"),
            )
