"""Scenes in which the dependence of two bands given others is known, networks, and points."""

from functools import cache

import numpy as np
import pyogrio
import rasterio

from benchmarks import null_scenes as scenes


def given_scene(rng, kind, given=1, size=64, partial_r=0.0):
    """Two bands that follow the `given` ones after them, with real crops as all the ingredients."""
    crops = scenes.standard(scenes.real_crops(rng, size, 2 + given))
    errors, causes = scenes.mixed(crops[:2], partial_r), crops[2:]
    total = causes.sum(axis=0) / np.sqrt(given)
    if kind == "curved means":
        means = [np.sum(np.tanh(causes) + causes**2 / 2, 0), np.sum(np.sin(1.5 * causes), 0)]
        pair = np.array(means) + errors
    elif kind == "varying spreads":
        pair = total + (0.3 + np.abs(total)) * errors
    else:
        product = causes[0] * causes[-1]
        pair = np.array([product + total, 2 * np.tanh(product)]) + errors
    return np.concatenate([pair, causes])


CHAIN = {(0, 1), (1, 2), (2, 3), (3, 4)}
FORK = {(0, 1), (0, 2), (0, 3), (0, 4)}
_CURVES = [lambda x: x * x, np.tanh, lambda x: np.sin(1.5 * x), np.abs]


def network(rng, links, size=64, real=False):
    """Five bands, each a curve of the one that it is linked from, plus a texture of its own."""
    bands = scenes.standard(
        scenes.real_crops(rng, size, 5) if real else scenes.fields(rng, 2, 5, size)
    )
    for (parent, child), curve in zip(sorted(links), rng.permutation(_CURVES), strict=True):
        effect = curve(bands[parent])
        bands[child] = 0.8 * (effect - effect.mean()) / effect.std() + 0.6 * bands[child]
    return bands


def points_on_crops(rng, clustered=False, given=False, r=0.0, size=128):
    """A field at 150 points, their rows and columns, a band, and perhaps a cause of both."""
    field, band, cause = scenes.mixed(scenes.real_crops(rng, size, 3), r)
    places = rng.integers(size, size=(2, 150))
    if clustered:
        places = rng.integers(10, size - 10, (2, 10, 1)) + rng.normal(0, 4, (2, 10, 15))
    places = tuple(np.clip(places, 0, size - 1).astype(int).reshape(2, -1))
    if given:
        return (field + cause**2)[places], places, band + np.abs(cause), cause
    return field[places], places, band


@cache
def _meuse():
    points = pyogrio.read_dataframe(scenes.DATA / "reference/meuse/meuse.shp")
    with rasterio.open(scenes.DATA / "reference/meuse/dist.tif") as file:
        places = rasterio.transform.rowcol(file.transform, points.geometry.x, points.geometry.y)
        return points.zinc.to_numpy(float), tuple(np.array(places)), file.shape


def zinc(rng, sigma):
    """The zinc in the soil beside the Meuse, and a field that has nothing to do with it."""
    values, places, shape = _meuse()
    return values, places, scenes.fields(rng, sigma, 1, max(shape))[0, : shape[0], : shape[1]]
