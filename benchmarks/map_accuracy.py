"""Whole maps beside random forests: python -m benchmarks.map_accuracy [five|other] [SEED]"""

import logging
import sys
import warnings

import geopandas
import numpy as np
import xarray as xr
from rasterio.features import rasterize
from scipy.ndimage import label as connected
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

import rsindep
from benchmarks.labelled_sets import DATA, PINES, RALEIGH, REFERENCE, read
from benchmarks.timing import heading, row
from rsindep.methods.spatial.neighbourhood import REACH, neighbourhood_images, principal_axes

SLOVENIA = DATA / "redistributable/slovenia"
TEN_BANDS = [2, 3, 4, 5, 6, 7, 8, 9, 12, 13]


def codes(path):
    return np.nan_to_num(read(path)[0][0]).astype(int)


def some(labels, count, seed):
    kept = np.random.default_rng(seed).permutation(np.flatnonzero(labels))[:count]
    return labels * np.isin(np.arange(labels.size), kept).reshape(labels.shape)


def checkerboard(cube, labels, side, count, seed):
    """Bands, labels to train on and labels to test on. Odd seeds exchange the squares."""
    labels = labels * np.isfinite(cube).all(axis=0)
    black = (np.indices(labels.shape) // side).sum(axis=0) % 2 == seed % 2
    return cube, some(labels * black, count, seed), labels * ~black


def burnt(name, profile, valid):
    frame = geopandas.read_file(RALEIGH / name).to_crs(profile["crs"])
    numbers = frame["label"] if frame["label"].dtype.kind in "if" else frame["id"]
    shapes = zip(frame.geometry, numbers, strict=True)
    return valid * rasterize(shapes, valid.shape, transform=profile["transform"], dtype="int32")


def raleigh_with(name):
    (cube, profile), truth = read(RALEIGH / "nc_stack_uint8.tif"), codes(RALEIGH / "strata.tif")
    valid = np.isfinite(cube).all(axis=0)
    drawn = burnt(name, profile, valid)
    return cube, drawn, truth * valid * (drawn == 0)


def five_sets(seed):
    pines, masks = read(PINES / "indian_pines_200.tif")[0], REFERENCE / "indian_pines_splits"
    disjoint, fixed = (
        [codes(masks / f"{kind}_{part}.tif") for part in ("train", "test")]
        for kind in ("disjoint", "fixed695")
    )
    raleigh = read(RALEIGH / "nc_stack_uint8.tif")[0], codes(RALEIGH / "strata.tif")
    slovenia = read(SLOVENIA / "2015-07-11.tif", bands=TEN_BANDS)[0], codes(SLOVENIA / "label.tif")
    return {
        "Indian Pines, disjoint masks": (pines, some(disjoint[0], 3000, seed), disjoint[1]),
        "Indian Pines, 695 pixels": (pines, *fixed),
        "Raleigh map, checkerboard": checkerboard(*raleigh, 64, 4000, seed),
        "Raleigh polygons": raleigh_with("landsat96_polygons.shp"),
        "Slovenia, checkerboard": checkerboard(*slovenia, 20, 3000, seed),
    }


def other_sets(seed):
    """These had no part in setting the constants, but for the two of Indian Pines."""
    truth, slovenia = codes(SLOVENIA / "label.tif"), read(SLOVENIA / "2015-09-09.tif")[0]
    left = np.indices(truth.shape)[1] < 50
    raleigh, pines = (
        read(RALEIGH / "nc_stack_uint8.tif")[0],
        read(PINES / "indian_pines_8band.tif")[0],
    )
    strata, crops = codes(RALEIGH / "strata.tif"), codes(PINES / "indian_pines_labels.tif")
    fields = sum(connected(crops == code)[0] * (crops == code) for code in range(1, 17))
    north = np.indices(strata.shape)[0] < 220
    strata = strata * np.isfinite(raleigh).all(axis=0)
    return {
        "Slovenia in September, west to east": (
            slovenia,
            some(truth * left, 3000, seed),
            truth * ~left,
        ),
        "Slovenia, visible bands": checkerboard(slovenia[1:4], truth, 25, 1500, seed),
        "Raleigh, north to south": (raleigh, some(strata * north, 2000, seed), strata * ~north),
        "Raleigh, 3 bands, 200 points": (raleigh[2:5], some(strata, 200, seed), strata),
        "Indian Pines, 3 bands": checkerboard(pines[[1, 3, 6]], crops, 15, 2000, seed),
        "Indian Pines, 8 bands, new fields": (
            pines,
            some(crops * (fields % 2), 3000, seed),
            crops * (1 - fields % 2),
        ),
    }


def as_array(values, dims=("band", "y", "x")):
    rows, cols = values.shape[-2:]
    coords = {"y": -np.arange(rows) - 0.5, "x": np.arange(cols) + 0.5}
    return xr.DataArray(values, coords, dims[-values.ndim :])


def as_labels(labels):
    return as_array(labels.astype("uint8")).assign_attrs(_FillValue=0)


def by_forest(cube, labels, wanted, seed):
    forest = RandomForestClassifier(100, random_state=seed)
    return forest.fit(cube[:, labels > 0].T, labels[labels > 0]).predict(cube[:, wanted].T)


def with_neighbourhood(cube, labels):
    padded = np.pad(cube, ((0, 0), (REACH, REACH), (REACH, REACH)), constant_values=np.nan)
    images = neighbourhood_images(padded, *principal_axes(cube[:, labels > 0].T))
    return np.concatenate([cube, images[:, REACH:-REACH, REACH:-REACH]])


def scores(mapped, truth):
    return 100 * np.mean(mapped == truth), f1_score(
        truth, mapped, labels=np.unique(truth), average="macro"
    )


def calibration_error(confidence, is_right):
    """The expected calibration error, over ten bins of confidence."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def compare(sets, seed):
    heading(
        *("set", "forest", "forest with neighbourhoods", "`--spatial off`", "default"),
        *("reported", "calibration error", "chosen"),
    )
    table = []
    for name, (cube, labels, test) in sets.items():
        wanted, truth = test > 0, test[test > 0]
        found = [
            by_forest(x, labels, wanted, seed) for x in (cube, with_neighbourhood(cube, labels))
        ]
        for spatial in ("off", "auto"):
            scene = as_array(cube.astype("float32"))
            model = rsindep.train(scene, as_labels(labels), spatial=spatial, seed=seed)
            mapped = rsindep.classify(scene, model, confidence=True).compute()
            found.append(mapped.classes.values[wanted])
        table.append([scores(x, truth) for x in found])
        about = rsindep.as_record(model.accuracy)
        reported = (100 * about[f"overall_accuracy{end}"] for end in ("", "_low", "_high"))
        chosen = ["features"] * about["neighbourhood"]
        chosen += [f"smoothing {max(about['smoothing'].values())}"] if about["smoothing"] else []
        row(
            name,
            *("{:.1f}, {:.2f}".format(*pair) for pair in table[-1]),
            "{:.1f} ({:.0f} to {:.0f})".format(*reported),
            f"{calibration_error(mapped.confidence.values[wanted], found[-1] == truth):.2f}",
            ", ".join(chosen),
        )
    row("mean", *("{:.1f}, {:.2f}".format(*pair) for pair in np.mean(table, axis=0)), "", "", "")


def quietly():
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Dataset has no geotransform")


if __name__ == "__main__":
    quietly()
    which, seed = [*sys.argv[1:], None][0], int([*sys.argv[2:], 0][0])
    for name, sets in {"five": five_sets, "other": other_sets}.items():
        if which in (name, None):
            compare(sets(seed), seed)
