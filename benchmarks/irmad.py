"""Iteratively reweighted multivariate alteration detection (Nielsen 2007), in plain NumPy.

python -m benchmarks.irmad BEFORE.tif AFTER.tif OUT.tif
"""

import sys

import numpy as np
import rasterio
import scipy.linalg
from scipy import ndimage, special

SAMPLE = 100_000


def fit(before, after, rounds=30):
    """The means and the matrix that turn stacked dates into standardised MAD variates."""
    both, p = np.vstack([before, after]).astype(float), len(before)
    weights, last = np.ones(both.shape[1]), 0
    for _ in range(rounds):
        mean, covariance = np.average(both, axis=1, weights=weights), np.cov(both, aweights=weights)
        first, second = (
            scipy.linalg.inv(np.linalg.cholesky(block))
            for block in (covariance[:p, :p], covariance[p:, p:])
        )
        u, correlations, vt = np.linalg.svd(first @ covariance[:p, p:] @ second.T, False)
        spreads = np.sqrt(np.maximum(2 - 2 * correlations, 1e-9))
        matrix = np.hstack([u.T @ first, -vt @ second]) / spreads[:, None]
        weights = special.chdtrc(len(matrix), ((matrix @ (both - mean[:, None])) ** 2).sum(axis=0))
        if np.abs(correlations - last).max() < 1e-3:
            break
        if weights.sum() < 1e-3 * len(weights):  # it is collapsing onto a few pixels
            break
        last = correlations
    return mean, matrix


def score(before, after):
    """The root of chi-squared for (bands, rows, cols) dates, smoothed over one pixel."""
    shape = before.shape[1:]
    before, after = before.reshape(len(before), -1), after.reshape(len(after), -1)
    drawn = np.random.default_rng(0).integers(before.shape[1], size=SAMPLE)
    mean, matrix = (array.astype(np.float32) for array in fit(before[:, drawn], after[:, drawn]))
    variates = matrix @ (np.vstack([before, after]) - mean[:, None])
    return ndimage.gaussian_filter(np.sqrt((variates**2).sum(axis=0)).reshape(shape), 1)


def otsu(scores):
    counts, edges = np.histogram(scores, 1024)
    below, sums = np.cumsum(counts)[:-1], np.cumsum(counts * edges[1:])
    between = (sums[:-1] - below * sums[-1] / scores.size) ** 2 / (below * (scores.size - below))
    return edges[1 + between.argmax()]


if __name__ == "__main__":
    with rasterio.open(sys.argv[1]) as first, rasterio.open(sys.argv[2]) as second:
        scores, profile = score(first.read(), second.read()), first.profile
    profile |= {"count": 2, "dtype": "float32", "nodata": None, "compress": None}
    with rasterio.open(sys.argv[3], "w", **profile) as out:
        out.write(np.array([scores, scores > otsu(scores)], np.float32))
