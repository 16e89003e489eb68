"""Gaussian kernels that take their shape from each point's neighbours.

Malugin and Vasilkov (2011), "Nonparametric analysis of stochastic systems with nonlinear
functional heterogeneity".
"""

import numpy as np
from scipy.spatial import KDTree

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled

_SINGULAR = 1e-10  # share of a variable's local variance that the others leave unexplained
_RIDGE = 1e-6  # share of a variable's variance that is added to a singular neighbourhood
_NEIGHBOURS_AT_ONCE = 2**20  # bounds the memory of one step


def reference_bandwidth(n: int | np.ndarray, p: int) -> np.ndarray:
    """Return h0 = [(4p/3) (3/pi)^((p-1)/2) / n]^(1/(p+4)) for n points in p dimensions.

    It minimises the asymptotic squared error for one normal and p - 1 uniform coordinates.

    >>> [round(float(reference_bandwidth(1, p)), 4) for p in (1, 2, 3)]
    [1.0592, 1.1731, 1.211]
    """
    return np.exp((np.log(4 * p / 3) + (p - 1) / 2 * np.log(3 / np.pi) - np.log(n)) / (p + 4))


def adaptive_covariances(
    points: np.ndarray, min_neighbours: int | None = None, max_neighbours: int | None = None
) -> np.ndarray:
    """Return the covariance h0(m)^2 S(m) of the kernel at each of `points`, as (n, p, p).

    S(k) is the covariance of a point's k nearest neighbours, and m is the k that makes them
    flattest: it minimises det S / prod diag S. By default k runs from 2(p + 1) to four times
    that. Distances are Euclidean, so standardise variables that have different units first.

    Every result is positive definite. Repeated points count once as neighbours, a variable
    with ties gains the variance of its rounding, and a singular S gains a small ridge.
    """
    points = np.asarray(points, dtype=np.float64)
    if points.ndim != 2 or points.size == 0 or not np.isfinite(points).all():
        raise InputError("adaptive kernels need a table of finite numbers, one row a point")
    p = points.shape[1]
    fewest = 2 * (p + 1) if min_neighbours is None else min_neighbours
    most = 4 * fewest if max_neighbours is None else max_neighbours
    if min_neighbours is None:
        fewest = min(fewest, most)
    if not 2 <= fewest <= most:
        raise InputError(f"adaptive kernels need 2 or more neighbours, not {fewest} to {most}")

    distinct, copy_of = np.unique(points, axis=0, return_inverse=True)
    variance = distinct.var(axis=0)
    ridge = _RIDGE * np.where(np.ptp(distinct, axis=0) > 0, variance, 1.0)
    rounding = np.array([_rounding_variance(column) for column in distinct.T])
    if len(distinct) < 3:
        return np.tile(np.diag(variance + ridge), (len(points), 1, 1))

    most = min(most, len(distinct) - 1)
    fewest = min(fewest, most)
    tree = KDTree(distinct)
    covariances = np.empty((len(distinct), p, p))
    step = max(1, _NEIGHBOURS_AT_ONCE // most)
    for start in range(0, len(distinct), step):
        rows = slice(start, start + step)
        nearest = np.ascontiguousarray(tree.query(distinct[rows], most + 1)[1][:, 1:])
        sizes = _flattest(distinct, nearest, fewest, rounding, ridge, covariances[rows])
        covariances[rows] *= reference_bandwidth(sizes, p)[:, None, None] ** 2
    return covariances[copy_of.ravel()]


def _rounding_variance(column: np.ndarray) -> float:
    """Variance of a uniform error one step wide, or 0 where no two values are equal."""
    levels = np.unique(column)
    if len(levels) in (1, len(column)):
        return 0.0
    return float(np.median(np.diff(levels)) ** 2 / 12)


@compiled
def _flattest(
    points: np.ndarray,
    nearest: np.ndarray,
    fewest: int,
    rounding: np.ndarray,
    ridge: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Write the flattest S(k) of each row of `nearest` to `out`, and return each k."""
    p = points.shape[1]
    sizes = np.empty(len(nearest), np.int64)
    covariance, factor, offset = np.empty((p, p)), np.empty((p, p)), np.empty(p)
    for i in range(len(nearest)):
        mean, scatter, best = np.zeros(p), np.zeros((p, p)), np.inf
        for k in range(1, nearest.shape[1] + 1):
            for a in range(p):
                offset[a] = points[nearest[i, k - 1], a] - mean[a]
                mean[a] += offset[a] / k
                for b in range(a + 1):
                    scatter[a, b] += offset[a] * offset[b] * (k - 1) / k
            if k < fewest:
                continue
            for a in range(p):
                for b in range(a + 1):
                    covariance[a, b] = scatter[a, b] / (k - 1)
                covariance[a, a] += rounding[a]
            flatness = _log_flatness(covariance, factor)
            if flatness == -np.inf:
                for a in range(p):
                    covariance[a, a] += ridge[a]
                flatness = _log_flatness(covariance, factor)
            if k == fewest or flatness < best:
                best, sizes[i] = flatness, k
                for a in range(p):
                    for b in range(a + 1):
                        out[i, a, b] = out[i, b, a] = covariance[a, b]
    return sizes


@compiled
def _log_flatness(covariance: np.ndarray, factor: np.ndarray) -> float:
    """ln(det S / prod diag S) from the lower triangle by Cholesky, or -inf if S is singular."""
    total = 0.0
    for a in range(len(covariance)):
        for b in range(a + 1):
            rest = covariance[a, b]
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = rest / factor[b, b]
            elif rest <= _SINGULAR * covariance[a, a]:
                return -np.inf
            else:
                factor[a, a] = np.sqrt(rest)
                total += np.log(rest / covariance[a, a])
    return total
