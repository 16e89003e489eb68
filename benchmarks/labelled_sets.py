"""Labelled tables with fixed train and test splits, for comparing classifiers."""

from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from rasterio.features import rasterize
from sklearn import datasets
from sklearn.model_selection import StratifiedGroupKFold

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RALEIGH, PINES = DATA / "redistributable" / "raleigh", DATA / "redistributable" / "indian_pines"
REFERENCE = DATA / "reference"


@dataclass
class LabelledSet:
    samples: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]


def read(*paths, bands=None):
    """Stack rasters as floats with NaN for nodata, beside the first one's profile."""
    layers, profiles = [], []
    for path in paths:
        with rasterio.open(path) as source:
            layers.append(source.read(bands, masked=True).astype(float).filled(np.nan))
            profiles.append(source.profile)
    return np.concatenate(layers), profiles[0]


def four_folds(samples, labels, groups, seed):
    classes = np.unique(labels, return_inverse=True)[1]
    folds = StratifiedGroupKFold(4, shuffle=True, random_state=seed)
    return LabelledSet(samples, classes, groups, list(folds.split(samples, classes, groups)))


def from_features(scene, path, field, seed):
    cube, profile = scene
    features = geopandas.read_file(path).to_crs(profile["crs"])
    shapes = zip(features.geometry, range(len(features)), strict=True)
    owner = rasterize(
        shapes, cube.shape[1:], fill=-1, transform=profile["transform"], dtype="int32"
    )
    used = (owner >= 0) & np.isfinite(cube).all(axis=0)
    return four_folds(cube[:, used].T, features[field].to_numpy()[owner[used]], owner[used], seed)


def checkerboard(cube, labels, seed, size=64, train=5000):
    """Train on a sample of the black squares, and test on a sample of the white ones."""
    used = np.isfinite(cube).all(axis=0) & (labels > 0)
    rows, columns = (index // size for index in np.nonzero(used))
    black = (rows + columns) % 2 == 0
    rng = np.random.default_rng(seed)
    split = tuple(
        rng.permutation(np.flatnonzero(side))[:count]
        for side, count in ((black, train), (~black, 20_000))
    )
    classes = np.unique(labels[used], return_inverse=True)[1]
    return LabelledSet(cube[:, used].T, classes, rows * 1000 + columns, [split])


def random_share(cube, labels, seed, share=0.2):
    used = np.isfinite(cube).all(axis=0) & (labels > 0)
    classes = np.unique(labels[used], return_inverse=True)[1]
    order = np.random.default_rng(seed).permutation(len(classes))
    cut = int(share * len(order))
    return LabelledSet(
        cube[:, used].T, classes, np.arange(len(order)), [(order[:cut], order[cut:])]
    )


def neighbourhoods(cube):
    """Each pixel's 3 x 3 window as bands, the layout of the Statlog Landsat table."""
    padded = np.pad(cube, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    _, height, width = cube.shape
    return np.concatenate([padded[:, i : i + height, j : j + width] for i, j in np.ndindex(3, 3)])


def landsat5(seed=0):
    folder = REFERENCE / "rstoolbox_landsat5"
    scene = read(*sorted(folder.glob("*_B[1-57].TIF")))
    return from_features(scene, folder / "training_polygons.geojson", "class", seed)


def main_sets(seed=0):
    raleigh = read(RALEIGH / "nc_stack_uint8.tif")
    opengeo, leipzig = REFERENCE / "opengeo_landsat7", REFERENCE / "leipzig_sentinel2"
    pines = read(PINES / "indian_pines_labels.tif")[0][0]
    return {
        "Raleigh polygons": from_features(
            raleigh, RALEIGH / "landsat96_polygons.shp", "label", seed
        ),
        "Raleigh points": from_features(raleigh, RALEIGH / "landsat96_points.shp", "label", seed),
        "Raleigh map": checkerboard(raleigh[0], read(RALEIGH / "strata.tif")[0][0], seed),
        "opengeo 1999": from_features(
            read(opengeo / "LE70220491999322EDC01_stack.gtif", bands=range(1, 7)),
            opengeo / "training_data.shp",
            "class",
            seed,
        ),
        "Leipzig": from_features(
            read(leipzig / "leipzig_raster.tif", bands=range(1, 8)),
            leipzig / "leipzig_points.gpkg",
            "land_cover",
            seed,
        ),
        "Indian Pines 8": random_share(read(PINES / "indian_pines_8band.tif")[0], pines, seed),
        "Indian Pines 200": random_share(read(PINES / "indian_pines_200.tif")[0], pines, seed),
    }


def other_sets(seed=0):
    pines = read(PINES / "indian_pines_labels.tif")[0][0]
    eight = read(PINES / "indian_pines_8band.tif")[0]
    raleigh, strata = read(RALEIGH / "nc_stack_uint8.tif")[0], read(RALEIGH / "strata.tif")[0][0]
    sets = {
        "Landsat 5 polygons": landsat5(seed),
        "Indian Pines 3": random_share(eight[[1, 3, 6]], pines, seed),
        "Indian Pines 3 x 3 x 4": random_share(neighbourhoods(eight[::2]), pines, seed, 0.45),
        "Raleigh 3 x 3 x 4": checkerboard(neighbourhoods(raleigh[1:5]), strata, seed),
    }
    for name in ("iris", "wine", "breast_cancer", "digits"):
        samples, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        sets[name.replace("_", " ")] = four_folds(samples, labels, np.arange(len(labels)), seed)
    return sets
