"""How well clusters agree with labels, in normalised mutual information, beside k-means."""

import logging

import geopandas
import numpy as np
import xarray as xr
from rasterio.features import rasterize
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import rsindep
from benchmarks.labelled_sets import DATA, PINES, RALEIGH, REFERENCE, read
from benchmarks.timing import heading, row

SEEDS = range(3)


def burnt(scene, path, field):
    cube, profile = scene
    features = geopandas.read_file(path).to_crs(profile["crs"])
    codes = np.unique(features[field], return_inverse=True)[1] + 1
    shapes = zip(features.geometry, codes.tolist(), strict=True)
    return cube, rasterize(shapes, cube.shape[1:], transform=profile["transform"])


def scenes():
    """The first four chose the method's settings."""
    raleigh, pines = read(RALEIGH / "nc_stack_uint8.tif"), read(PINES / "indian_pines_labels.tif")
    slovenia, opengeo = DATA / "redistributable" / "slovenia", REFERENCE / "opengeo_landsat7"
    landsat5, leipzig = REFERENCE / "rstoolbox_landsat5", REFERENCE / "leipzig_sentinel2"
    landsat7 = read(opengeo / "LE70220491999322EDC01_stack.gtif", bands=range(1, 7))
    return {
        "Raleigh, map": (raleigh[0], read(RALEIGH / "strata.tif")[0][0]),
        "Raleigh, polygons": burnt(raleigh, RALEIGH / "landsat96_polygons.shp", "label"),
        "Indian Pines, 200 bands": (read(PINES / "indian_pines_200.tif")[0], pines[0][0]),
        "Landsat 7": burnt(landsat7, opengeo / "training_data.shp", "class"),
        "Indian Pines, 8 bands": (read(PINES / "indian_pines_8band.tif")[0], pines[0][0]),
        "Slovenia": (read(slovenia / "2015-07-11.tif")[0], read(slovenia / "label.tif")[0][0]),
        "Landsat 5": burnt(
            read(*sorted(landsat5.glob("*_B[1-57].TIF"))),
            landsat5 / "training_polygons.geojson",
            "class",
        ),
        "Leipzig": burnt(
            read(leipzig / "leipzig_raster.tif", bands=range(1, 8)),
            leipzig / "leipzig_points.gpkg",
            "land_cover",
        ),
    }


def agreements(cube, labels, seed):
    valid = np.isfinite(cube).all(axis=0)
    used = valid & (labels > 0)
    k, scene = len(np.unique(labels[used])), xr.DataArray(cube, dims=("band", "y", "x"))
    pixels = np.random.default_rng(seed).permutation(cube[:, valid].T)[:10_000]
    maps = [KMeans(k, n_init=3, random_state=seed).fit(pixels).predict(cube[:, used].T)]
    maps += [rsindep.cluster(scene, k, context=x, seed=seed).values[used] for x in (False, True)]
    return [normalized_mutual_info_score(labels[used], clusters) for clusters in maps]


if __name__ == "__main__":
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    heading("scene", "k-means", "`--no-context`", "`cluster`")
    figures = []
    for name, scene in scenes().items():
        figures.append(np.mean([agreements(*scene, seed) for seed in SEEDS], axis=0))
        row(name, *(f"{x:.2f}" for x in figures[-1]))
    row("mean", *(f"{x:.3f}" for x in np.mean(figures, axis=0)))
