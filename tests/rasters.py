"""Small rasters for tests."""

import numpy as np
import rasterio
import xarray as xr
from affine import Affine

from rsindep.engine.blocks import blocks_of
from rsindep.engine.sampling import sample_pixels
from rsindep.scene.parsing import parse_scene

UTM = "EPSG:32617"


def origin(size=10, west=500_000, north=4_000_000):
    return Affine(size, 0, west, 0, -size, north)


def write(path, values, names=(), mask=None, settings=None, **profile):
    """Write (bands, rows, cols) or (rows, cols). `settings` are attributes of the open file."""
    values = np.asarray(values)
    values = values[None] if values.ndim == 2 else values
    count, height, width = values.shape
    profile = {"driver": "GTiff", "crs": UTM, "transform": origin()} | profile
    size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", **size, **profile) as file:
        for name, value in (settings or {}).items():
            setattr(file, name, value)
        file.write(values)
        if names:
            file.descriptions = tuple(names)
        if mask is not None:
            file.write_mask(mask)
    return str(path)


def noise(bands=3, rows=40, cols=50, dtype="uint16", seed=0):
    """Correlated bands with values from 1 to 250."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, cols)) + rng.normal(size=(bands, rows, cols))
    return np.clip(125 + 25 * values, 1, 250).astype(dtype)


def in_memory(*bands, **named):
    named |= {f"b{at}": band for at, band in enumerate(bands, 1)}
    return xr.Dataset({name: (("y", "x"), band) for name, band in named.items()})


def valid_mask(scene, **options):
    parsed = parse_scene(scene, options)
    sample = sample_pixels(blocks_of(parsed), parsed.grid.size, seed=0)
    valid = np.zeros(parsed.grid.shape, bool)
    valid[sample.rows, sample.cols] = True
    return valid


def two_covers(rows=60, cols=80, bands=3, seed=0):
    """Values of a dark left half and a bright right half, and a label raster of 1 and 2."""
    labels = np.broadcast_to(1 + (np.arange(cols) >= cols // 2), (rows, cols)).astype("uint8")
    means = 1000 * np.arange(1, bands + 1)[:, None, None] + 300 * labels.astype(int)
    return np.random.default_rng(seed).normal(means, 60).astype("uint16"), labels


class CountingScheduler:
    def __init__(self):
        self.computes = 0

    def __call__(self, graph, keys, **options):
        import dask

        self.computes += 1
        return dask.get(graph, keys)
