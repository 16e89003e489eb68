"""The test's other questions beside a plain read, and many bands of a small crop beside sklearn.

python -m benchmarks.dependence_speed
"""

import math

import rasterio
from rasterio.windows import Window

from benchmarks.against_peers import TILE, TO_FILE, compare
from benchmarks.scenes import PINES, SCRATCH
from benchmarks.timing import OUTPUT, Run, heading, peer, rsindep

CROP_BANDS, CROP_SIDE = 120, 85


def on_a_tile():
    (tile,) = TILE.files()
    read = peer("read", tile)
    for name, options in {
        "`test`": (),
        "`test --given` one band": ("--given", 1),
        "`test --points`, 5,000": ("--points", TILE.points(), "--field", "value"),
    }.items():
        compare(f"{name}, tile", rsindep("test", tile, *options), "plain read", read)
    ours = rsindep("map", tile, "--bands", "1,2", "--window", 16, *TO_FILE)
    compare(
        "`map --window 16`, tile",
        ours,
        "plain read and write",
        peer("copy_two_bands", OUTPUT, tile),
    )


def on_a_crop():
    path = SCRATCH / "crop.tif"
    with rasterio.open(PINES / "indian_pines_200.tif") as source:
        values = source.read(window=Window(0, 0, CROP_SIDE, CROP_SIDE))[:CROP_BANDS]
    size = {"count": CROP_BANDS, "height": CROP_SIDE, "width": CROP_SIDE, "dtype": values.dtype}
    with rasterio.open(path, "w", driver="GTiff", **size) as crop:
        crop.write(values)
    few, many = (peer("mutual_information", path, count).seconds for count in (10, 410))
    theirs = Run((many - few) / 400 * math.comb(CROP_BANDS, 2), 0)
    job = f"`test`, {CROP_BANDS} bands of {CROP_SIDE} x {CROP_SIDE}"
    compare(job, rsindep("test", path), "`mutual_info_regression`, from 400 pairs", theirs)


if __name__ == "__main__":
    heading("job", "rsindep", "peer", "its time", "rsindep is, or takes")
    on_a_tile()
    on_a_crop()
