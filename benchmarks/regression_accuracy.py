"""Held-out RMSE of kernel regression beside a 100-tree random forest, on the same folds.

Run as `python -m benchmarks.regression_accuracy [METHOD...]`.
"""

import sys
import time
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import RandomForestRegressor

from rsindep.methods.regression.fit import fit_regression
from rsindep.numerics.folds import group_folds

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FOLDS = 5


def folds(groups, seed):
    fold = group_folds(np.zeros(len(groups)), groups, FOLDS, seed)
    return [(fold != k, fold == k) for k in range(FOLDS)]


def blocks(x, y, size):
    return np.unique(np.column_stack([x // size, y // size]), axis=0, return_inverse=True)[1]


def meuse():
    folder = DATA / "reference" / "meuse"
    points = geopandas.read_file(folder / "meuse.shp")
    x, y = points.geometry.x.to_numpy(), points.geometry.y.to_numpy()
    columns = []
    for path in sorted(folder.glob("*.tif")):
        with rasterio.open(path) as raster:
            band = raster.read(1, masked=True).astype(float).filled(np.nan)
            columns.append(band[rasterio.transform.rowcol(raster.transform, x, y)])
    samples = np.column_stack(columns)
    valid = np.isfinite(samples).all(axis=1)
    target = np.log(points["zinc"].to_numpy(float))
    for size in (400, 800):
        groups = blocks(x[valid], y[valid], size)
        splits = [split for seed in range(5) for split in folds(groups, seed)]
        yield f"meuse, log zinc, {size} m blocks", samples[valid], target[valid], groups, splits


def raleigh():
    with rasterio.open(DATA / "redistributable" / "raleigh" / "nc_stack_uint8.tif") as raster:
        scene = raster.read()
    rows, columns = np.nonzero(scene.all(axis=0))
    for n in (250, 5000):
        chosen = np.random.default_rng(0).choice(len(rows), n, replace=False)
        pixels = scene[:, rows[chosen], columns[chosen]].T.astype(float)
        groups = blocks(rows[chosen], columns[chosen], 64)
        splits = [split for seed in range(2) for split in folds(groups, seed)]
        for band, number in enumerate((1, 2, 3, 4, 5, 7)):
            others, name = np.delete(pixels, band, axis=1), f"Raleigh band {number}, {n:,} pixels"
            yield name, others, pixels[:, band], groups, splits


def tables():
    path = DATA / "reference" / "energy_efficiency" / "ENB2012_data.csv"
    energy = np.loadtxt(path, delimiter=",", skiprows=1)
    sets = {
        "energy efficiency, heating": (energy[:, :8], energy[:, 8]),
        "energy efficiency, cooling": (energy[:, :8], energy[:, 9]),
        "diabetes": load_diabetes(return_X_y=True),
        "Friedman 1, 5 of 10 inputs matter, 250 rows": make_friedman1(250, noise=1, random_state=0),
        "Friedman 1, 5 of 30 inputs matter, 2,000 rows": make_friedman1(
            2000, 30, noise=1, random_state=0
        ),
    }
    for name, (samples, target) in sets.items():
        groups = np.arange(len(target))
        yield name, samples, target, groups, folds(groups, 0)


def forest(samples, target, groups):
    return RandomForestRegressor(100, random_state=0).fit(samples, target).predict


def kernels(method):
    def fit(samples, target, groups):
        model = fit_regression(samples, target, method=method, groups=groups)
        return lambda rows: model.predict(np.ascontiguousarray(rows.T))[0]

    return fit


def held_out_rmse(fit, samples, target, groups, splits):
    errors = [
        fit(samples[train], target[train], groups[train])(samples[test]) - target[test]
        for train, test in splits
    ]
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


def report_speed():
    print("\n| 10 bands, one core | fit, s | forest's | predict and outside, µs | forest's |")
    print("|---|---|---|---|---|")
    pixels = np.random.default_rng(1).random((10, 32768))
    for n in (200, 5000):
        samples, target = make_friedman1(n, noise=1, random_state=0)
        fit_seconds, model = timed(fit_regression, samples, target)
        forest_fit_seconds, predict = timed(forest, samples, target, None)
        ours = timed(model.predict, pixels)[0] + timed(model.outside, pixels)[0]
        theirs = timed(predict, pixels.T)[0]
        per_pixel = 1e6 / pixels.shape[1]
        print(
            f"| {n:,} points | {fit_seconds:.2f} | {forest_fit_seconds:.2f} "
            f"| {ours * per_pixel:.2f} | {theirs * per_pixel:.2f} |"
        )


def timed(function, *arguments):
    function(*arguments)
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def main():
    methods = sys.argv[1:] or ["auto"]
    print("| data | forest |" + "".join(f" {method} | ratio |" for method in methods))
    print("|---" * (2 + 2 * len(methods)) + "|")
    for source in (meuse, raleigh, tables):
        for name, *problem in source():
            peer = held_out_rmse(forest, *problem)
            ours = [held_out_rmse(kernels(method), *problem) for method in methods]
            print(
                f"| {name} | {peer:.3f} |" + "".join(f" {e:.3f} | {e / peer:.2f} |" for e in ours)
            )
    report_speed()


if __name__ == "__main__":
    main()
