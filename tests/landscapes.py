"""Made-up ground with known classes: fields, thin roads and streams, textures and seasons."""

import numpy as np
import pandas as pd
import rioxarray  # noqa: F401  # gives xarray objects their .rio
import xarray as xr
from scipy.ndimage import gaussian_filter

from tests.rasters import UTM, origin

ROAD, STREAM = 4, 5


def on_grid(values, dims=("band", "y", "x"), west=500_000, **coords):
    rows, cols = np.shape(values)[-2:]
    coords |= {"y": 3_999_995 - 10.0 * np.arange(rows), "x": west + 5 + 10.0 * np.arange(cols)}
    array = xr.DataArray(values, coords, dims[-np.ndim(values) :])
    return array.rio.write_crs(UTM).rio.write_transform(origin(west=west))


def as_labels(codes, **options):
    return on_grid(codes.astype("uint8"), **options).rio.write_nodata(0)


def fields(side=100, seed=0, size=8):
    """Codes from 1 to 3 in rounded patches."""
    noise = np.random.default_rng(seed).normal(size=(3, side, side))
    return 1 + gaussian_filter(noise, (0, size, size)).argmax(axis=0)


def with_lines(codes):
    """Roads and streams, two pixels wide."""
    rows, cols = np.indices(codes.shape)
    codes = np.where((rows - cols // 5) % 45 // 2 == 10, ROAD, codes)
    return np.where((cols - (6 * np.sin(rows / 12)).round()) % 50 // 2 == 12, STREAM, codes)


def noisy_bands(codes, noise=100, seed=0):
    """The three kinds of field overlap at a pixel. Roads and streams stand out a little more."""
    means = 1000 + 100 * np.array(
        [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [2.5, 2.5, 1], [-2, -2, -2]]
    )
    spread = np.random.default_rng(seed).normal(0, noise, (3, *codes.shape))
    return (np.moveaxis(means[codes], -1, 0) + spread).astype("float32")


def black_squares(shape, side=20):
    rows, cols = np.indices(shape) // side
    return (rows + cols) % 2 == 0


def some_of(mask, count=1200, seed=0):
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(mask))[:count]
    return np.isin(np.arange(mask.size), chosen).reshape(mask.shape)


def crops(codes, dates, cloudy=0.3, seed=0):
    """A (time, y, x) cube. Each class is green in another month, and each date has its clouds."""
    rng, dates = np.random.default_rng(seed), pd.to_datetime(dates)
    peaks = np.array([0, 120, 180, 240])[codes]
    green = np.exp(-(((dates.day_of_year.values[:, None, None] - peaks) / 40) ** 2))
    green += rng.normal(0, 0.05, green.shape)
    sky = gaussian_filter(rng.normal(size=green.shape), (0, 4, 4))
    green[sky < np.quantile(sky, cloudy)] = np.nan
    return on_grid(green.astype("float32"), ("time", "y", "x"), time=dates).rename("ndvi")
