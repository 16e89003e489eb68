"""The scripts that users would write instead, each on two threads: `peers NAME ARGUMENTS`."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window


def _on_two_threads(function, items):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, items))


def _windows(path, pixels=2**20):
    """Whole blocks: a row of tiles in pieces, or a bundle of strips."""
    with rasterio.open(path) as file:
        (height, width), (block_rows, block_cols) = file.shape, file.block_shapes[0]
    cols = min(max(pixels // block_rows // block_cols, 1) * block_cols, width)
    rows = max(pixels // cols // block_rows, 1) * block_rows
    return [
        Window(left, top, min(cols, width - left), min(rows, height - top))
        for top in range(0, height, rows)
        for left in range(0, width, cols)
    ]


def _read(path, window, bands=None):
    with rasterio.open(path) as file:
        return file.read(bands, window=window)


def read(*paths):
    jobs = [(path, window) for path in paths for window in _windows(path)]
    _on_two_threads(lambda job: _read(*job).size, jobs)


def _write_windows(path, output, function, **profile):
    with rasterio.open(path) as source:
        placing = {key: source.profile[key] for key in ("height", "width", "crs", "transform")}
    lock, tiles = threading.Lock(), {"tiled": True, "blockxsize": 512, "blockysize": 512}
    with rasterio.open(output, "w", driver="GTiff", **placing, **tiles, **profile) as file:

        def convert(window):
            values = function(window)
            with lock:
                file.write(values, window=window)

        _on_two_threads(convert, _windows(path))


def copy_two_bands(output, *paths):
    """Read two bands from one file or two, and write them as uncompressed float32."""
    bands = [1, 2] if len(paths) == 1 else [1]

    def convert(window):
        return np.concatenate([_read(path, window, bands) for path in paths], dtype="float32")

    _write_windows(paths[0], output, convert, count=2, dtype="float32", interleave="band")


def kdepy(path):
    from KDEpy import FFTKDE

    bands = _read(path, None)

    def density(pair):
        points = bands[list(pair)].reshape(2, -1).T.astype(float)
        points /= points.std(axis=0)
        return FFTKDE(kernel="gaussian", bw=0.05).fit(points).evaluate(256)[1].max()

    _on_two_threads(density, combinations(range(len(bands)), 2))


def statsmodels(path):
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    pair = _read(path, None)[:2].reshape(2, -1).T.astype(float)
    KDEMultivariate(pair, "cc", bw=0.2 * pair.std(axis=0)).pdf(pair)


def mutual_information(path, count):
    from sklearn.feature_selection import mutual_info_regression

    bands = _read(path, None).astype(float)
    bands = bands.reshape(len(bands), -1)
    pairs = np.random.default_rng(0).integers(0, len(bands), (int(count), 2))
    _on_two_threads(lambda p: mutual_info_regression(bands[p[0], :, None], bands[p[1]]), pairs)


def samples(path, points, field):
    import geopandas

    frame = geopandas.read_file(points)
    with rasterio.open(path) as file:
        rows, cols = rasterio.transform.rowcol(file.transform, frame.geometry.x, frame.geometry.y)
    values = _read(path, Window(0, 0, max(cols) + 1, max(rows) + 1))
    return values[:, rows, cols].T, frame[field].to_numpy()


def train_forest(path, points, model):
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(100, random_state=0).fit(*samples(path, points, "label"))
    Path(model).write_bytes(pickle.dumps(forest))


def validate_forest(path, labels, model):
    """Five folds of whole features on two cores, and then the fit on all."""
    import geopandas
    from rasterio.features import rasterize
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import GroupKFold, cross_val_score

    with rasterio.open(path) as file:
        frame = geopandas.read_file(labels).to_crs(file.crs)
        shapes = zip(frame.geometry, range(len(frame)), strict=True)
        owners = rasterize(shapes, file.shape, -1, transform=file.transform, dtype="int32")
        rows, cols = np.nonzero(owners >= 0)
        values = file.read(window=Window(0, 0, cols.max() + 1, rows.max() + 1))[:, rows, cols].T
    valid = values.all(axis=1)
    x, groups = values[valid], owners[rows, cols][valid]
    y, forest = frame["label"].to_numpy()[groups], RandomForestClassifier(100, n_jobs=2)
    cross_val_score(forest, x, y, groups=groups, cv=GroupKFold(5))
    Path(model).write_bytes(pickle.dumps(forest.fit(x, y)))


def _predict(forest, path, output, dtype):
    def predict(window):
        block = _read(path, window)
        pixels = np.array_split(block.reshape(len(block), -1).T, 16)  # pieces that suit the cache
        values = np.concatenate([forest.predict(piece) for piece in pixels])
        return values.reshape(1, *block.shape[1:]).astype(dtype)

    _write_windows(path, output, predict, count=1, dtype=dtype, compress="deflate")


def apply_forest(path, model, output):
    _predict(pickle.loads(Path(model).read_bytes()), path, output, "uint8")


def regress_forest(path, points, output):
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(100, random_state=0, n_jobs=2).fit(
        *samples(path, points, "value")
    )
    _predict(forest.set_params(n_jobs=1), path, output, "float32")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
