"""Time and memory of `change`, `cluster`, `tidy` and `sample`, file to file: `[SIDE]`."""

import sys

import numpy as np
import rasterio
import rasterio.features

from benchmarks.peers import read
from benchmarks.scenes import SCRATCH, TILE, Scene
from benchmarks.timing import OUTPUT, heading, row, rsindep, run


def later_date(scene):
    """The scene with another gain and noise, and a strip of each row of tiles turned around."""
    path = scene.folder / "later.tif"
    if not (scene.folder / "later done").exists():
        noise = np.random.default_rng(0).integers(60, size=(scene.bands, 512, 512), dtype="uint16")
        with (
            rasterio.open(scene.files()[0]) as source,
            rasterio.open(path, "w", **source.profile, zlevel=1, num_threads=2) as out,
        ):
            for _, window in source.block_windows():
                values = source.read(window=window)
                values[:, :25] = values[:, :25, ::-1]
                values += values // 4 + noise[:, : window.height, : window.width]
                out.write(values, window=window)
        (scene.folder / "later done").touch()
    return path


def read_and_write(before, after, path):
    """Read both dates on two threads, and write two bands of floats."""
    read(before, after)
    with rasterio.open(before) as file:
        profile = file.profile | {"count": 2, "dtype": "float32", "compress": None}
    with rasterio.open(path, "w", **profile) as out:
        for _, window in out.block_windows():
            out.write(np.ones((2, window.height, window.width), np.float32), window=window)


def in_a_process(function, *paths):
    name, arguments = function.__name__, list(map(str, paths))
    return run(sys.executable, "-c", f"from {__spec__.name} import {name}; {name}(*{arguments})")


def gdal_sieve(source, path):
    with rasterio.open(source) as file:
        codes, profile = file.read(1), file.profile
    with rasterio.open(path, "w", **profile) as out:
        out.write(rasterio.features.sieve(codes, 50, mask=codes > 0), 1)


def main(side=4096):
    scene, replace = Scene(size=int(side)), "--overwrite"
    [before], after = scene.files(), later_date(scene)
    model, classes, features = SCRATCH / "model", SCRATCH / "classes.tif", SCRATCH / "out.gpkg"
    labels = "--labels", scene.points(), "--field", "label", "--spatial", "off"
    rsindep("train", before, *labels, "-o", model, replace)
    heading("job", "time, memory")
    row(
        "a plain read of both dates, and a write",
        in_a_process(read_and_write, before, after, OUTPUT),
    )
    if scene.size < TILE:  # it holds both dates in memory several times over
        row("IR-MAD", run(sys.executable, "-m", "benchmarks.irmad", before, after, OUTPUT))
    jobs = {
        "change": ("change", before, after, "-o", OUTPUT),
        "classify --model": ("classify", before, "--model", model, "-o", classes),
        "classify --model --context": (
            "classify",
            before,
            "--model",
            model,
            "--context",
            "-o",
            OUTPUT,
        ),
        "cluster -k 16": ("cluster", before, "-k", 16, "-o", OUTPUT),
        "tidy, to polygons": ("tidy", classes, "--min-area", "0.5ha", "-o", features),
        "sample": ("sample", classes, "-o", features),
        "tidy": ("tidy", classes, "--min-area", "0.5ha", "-o", OUTPUT),
        "change of two class maps": ("change", classes, OUTPUT, "-o", SCRATCH / "steps.tif"),
    }
    for name, arguments in jobs.items():
        row(f"`{name}`", rsindep(*arguments, replace))
    row("GDAL's sieve, in memory", in_a_process(gdal_sieve, classes, OUTPUT))


if __name__ == "__main__":
    main(*sys.argv[1:])
