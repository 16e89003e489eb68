"""The time that twenty rules add to classifying a 4096 x 4096 x 10 scene, file to file.

The scene is Indian Pines, repeated and with noise added. The rules have two conditions each, on
bands, normalised differences, a second raster and polygons.
"""

import logging
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

import rsindep

PINES = Path(__file__).resolve().parents[2] / "shared" / "data" / "redistributable" / "indian_pines"
SIDE, BANDS, LABELS, RULES, REPEATS = 4096, 10, 5000, 20, 3
PLACE = {"crs": "EPSG:32616", "transform": Affine(10, 0, 5e5, 0, -10, 45e5)}


def write(path, values):
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    layout = {"dtype": values.dtype, "tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", driver="GTiff", **shape, **layout, **PLACE) as file:
        file.write(values)


def make_inputs(folder, rng):
    """Write the scene and an elevation model. Returns labelled points and a corner of the scene."""
    with rasterio.open(PINES / "indian_pines_200.tif") as file:
        small = file.read(np.linspace(10, 190, BANDS, dtype=int).tolist())
    with rasterio.open(PINES / "indian_pines_labels.tif") as file:
        classes = file.read(1)
    more = SIDE - len(classes)
    bands = np.pad(small, ((0, 0), (0, more), (0, more)), "symmetric")
    bands += rng.integers(0, 16, bands.shape, np.uint16)
    write(folder / "scene.tif", bands)
    wave = np.sin(np.arange(SIDE) / 300)
    write(folder / "elevation.tif", (500 + 400 * np.outer(wave, wave)).astype(np.int16)[None])
    rows, cols = rng.permutation(np.argwhere(classes))[:LABELS].T
    points = shapely.points(*(PLACE["transform"] * (cols + 0.5, rows + 0.5)))
    labels = gpd.GeoDataFrame({"code": classes[rows, cols]}, geometry=points, crs=PLACE["crs"])
    return labels, bands[:, :145, :145].astype(float)


def make_rules(folder, corner, rng):
    def between(values):
        low = rng.uniform(0, 0.4)
        return dict(zip(("min", "max"), np.quantile(values, [low, low + 0.6]), strict=True))

    def condition(kind):
        if kind == "band":
            band = rng.integers(BANDS)
            return {"band": band + 1, **between(corner[band])}
        if kind == "index":
            a, b = [(2, 1), (2, 6), (0, 8)][rng.integers(3)]
            ratio = (corner[a] - corner[b]) / (corner[a] + corner[b])
            return {"index": [a + 1, b + 1], **between(ratio)}
        if kind == "raster":
            return {"raster": folder / "elevation.tif", **between([100, 900])}
        centres = shapely.points(*(PLACE["transform"] * tuple(rng.uniform(0, SIDE, (2, 20)))))
        return {"inside": gpd.GeoDataFrame(geometry=shapely.buffer(centres, 3e3), crs=PLACE["crs"])}

    second = ["band"] * 6 + ["index"] * 8 + ["raster"] * 4 + ["inside"] * 2
    return [
        {
            "where": [condition("band"), condition(kind)],
            "classes": (rng.permutation(16)[: rng.integers(1, 4)] + 1).tolist(),
            "probability": rng.uniform(0.1, 0.9),
            "confidence": rng.uniform(0.5, 0.9),
        }
        for kind in second
    ]


def seconds(folder, model, rules):
    start = time.perf_counter(), time.process_time()
    scene = rsindep.open_scene(folder / "scene.tif")
    rsindep.classify_to_file(scene, model, folder / "map.tif", rules=rules, overwrite=True)
    return time.perf_counter() - start[0], time.process_time() - start[1]


def main():
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labels, corner = make_inputs(folder, rng)
        model = rsindep.train(rsindep.open_scene(folder / "scene.tif"), labels)
        choices = None, make_rules(folder, corner, rng)
        runs = [[seconds(folder, model, rules) for rules in choices] for _ in range(REPEATS)]
    print(f"| | no rules | {RULES} rules | added |\n|---|---|---|---|")
    for clock, (plain, ruled) in zip(("elapsed", "CPU"), np.min(runs, axis=0).T, strict=True):
        print(f"| {clock} | {plain:.2f} s | {ruled:.2f} s | {ruled / plain - 1:.0%} |")


if __name__ == "__main__":
    main()
