"""Training and mapping as whole processes: python -m benchmarks.learning_speed [CASE]"""

import sys

import geopandas
import numpy as np
import pandas as pd
import rasterio
import shapely

from benchmarks.scenes import CRS, ROOT, SCRATCH, TRANSFORM, Scene
from benchmarks.timing import OUTPUT, heading, peer, row, rsindep

MEDIUM, MODEL = Scene(4096), SCRATCH / "learning.model"
QUIETLY = "--overwrite", "--quiet"
SETTINGS = {"`--spatial off`": ["--spatial", "off"], "default": []}


def train_on(scene, labels, *more, repeats=1):
    arguments = "--labels", labels, "--field", "label", "-o", MODEL, *QUIETLY, *more
    return rsindep("train", *scene, *arguments, repeats=repeats)


def train():
    heading("`train`", "rsindep", "a forest in five folds, and its fit", "ratio")
    sample = [ROOT / "sample_data/raleigh.tif"], ROOT / "sample_data/training.gpkg"
    for name, (scene, labels) in {
        "sample": sample,
        "5,000 points": (MEDIUM.files(), MEDIUM.points()),
    }.items():
        theirs = peer("validate_forest", *scene, labels, SCRATCH / "forest.pickle", repeats=2)
        for setting, flags in SETTINGS.items():
            ours = train_on(scene, labels, *flags, repeats=2)
            row(f"{name}, {setting}", ours, theirs, f"{ours.seconds / theirs.seconds:.2f}")


def classify():
    heading("`classify --model`, 4096", "rsindep", "a forest", "times faster")
    forest = SCRATCH / "forest.pickle"
    peer("train_forest", *MEDIUM.files(), MEDIUM.points(), forest)
    theirs = peer("apply_forest", *MEDIUM.files(), forest, OUTPUT)
    for setting, flags in SETTINGS.items():
        train_on(MEDIUM.files(), MEDIUM.points(), *flags)
        ours = rsindep(
            "classify", *MEDIUM.files(), "--model", MODEL, "-o", OUTPUT, *QUIETLY, repeats=2
        )
        row(setting, ours, theirs, f"{theirs.seconds / ours.seconds:.1f}")


def growth():
    """Small scenes in which every class has a spectrum, and every polygon a class."""
    heading("`train`", "a tenth", "all", "ratio")
    cases = {
        "500 classes": lambda tenths: _patchwork(50 * tenths, 250 * tenths, side=3),
        "5,000 overlapping polygons": lambda tenths: _patchwork(5, 500 * tenths, side=40),
        "1,000 bands": lambda tenths: _patchwork(5, 100, side=5, bands=100 * tenths),
        "360 dates, `--every month`": lambda tenths: _dates(36 * tenths, "month"),
        "360 dates, a step for each": lambda tenths: _dates(36 * tenths, f"{10 // tenths}d"),
    }
    for name, make in cases.items():
        small, large = (train_on(*make(tenths)) for tenths in (1, 10))
        row(name, small, large, f"{large.seconds / small.seconds:.1f}")


def _patchwork(classes, polygons, side, bands=6):
    rng, size = np.random.default_rng(0), 128 if bands > 6 else 512
    cell = max(side + 2, 8) if side < 20 else size // classes
    codes = (np.indices((size, size)) // cell * [[[size // cell + 1]], [[1]]]).sum(axis=0) % classes
    values = rng.uniform(500, 3000, (bands, classes))[:, codes] + rng.normal(
        0, 150, (bands, size, size)
    )
    scene, labels = SCRATCH / "patchwork.tif", SCRATCH / "patchwork.gpkg"
    profile = {"height": size, "width": size, "count": bands, "dtype": "uint16", "nodata": 0}
    with rasterio.open(scene, "w", crs=CRS, transform=TRANSFORM, **profile) as file:
        file.write(values.clip(1).astype("uint16"))
    rows, cols = rng.integers(0, size // cell, (2, polygons)) * cell + rng.integers(
        0, cell - side, (2, polygons)
    )
    corners = *(TRANSFORM * (cols, rows + side)), *(TRANSFORM * (cols + side, rows))
    frame = geopandas.GeoDataFrame(
        {"label": codes[rows, cols] + 1}, geometry=shapely.box(*corners), crs=CRS
    )
    labels.unlink(missing_ok=True)
    frame.to_file(labels)
    return [scene], labels


def _dates(count, every):
    """A year of two bands, as a file a date."""
    [stack], labels = _patchwork(5, 100, side=5, bands=2 * count)
    days = pd.date_range("2023-01-01", periods=count, freq=f"{360 // count}D")
    paths = [SCRATCH / f"dates/patchwork_{day:%F}.tif" for day in days]
    paths[0].parent.mkdir(exist_ok=True)
    with rasterio.open(stack) as source:
        for path, bands in zip(paths, np.split(source.read(), count), strict=True):
            with rasterio.open(path, "w", **source.profile | {"count": 2}) as file:
                file.write(bands)
    return paths, labels, "--every", every


def series():
    """The dates are one file under 36 names, which costs as much to read as 36 files."""
    heading("36 dates of 4 bands, 4096", "rsindep")
    scene = Scene(4096, bands=4)
    dates = pd.date_range("2023-01-05", periods=36, freq="10D")
    files = [f"{date:%F}={scene.files()[0]}" for date in dates]
    row("`train --every month`", train_on(files, scene.points(200), "--every", "month"))
    row("`classify --model`", rsindep("classify", *files, "--model", MODEL, "-o", OUTPUT, *QUIETLY))


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for case in (train, classify, growth, series):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
