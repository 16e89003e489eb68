"""Sums of Gaussian kernels, in the log domain."""

import numpy as np

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, filled, load, log, maximum, minimum, store, where_positive
from rsindep.numerics.tiles import empty_tiles, from_tiles, to_tiles


def log_mixture(
    queries: np.ndarray,
    centres: np.ndarray,
    covariances: np.ndarray,
    log_weights: np.ndarray | None = None,
) -> np.ndarray:
    """Return ln sum_i w_i Normal(query; centre_i, covariance_i) for each row of `queries`.

    `covariances` is (n, p, p), or one (p, p) for all. The weights are 1/n unless given. The sum
    is taken in the log domain and in float64, so it stays exact far out in the tails.

    >>> log_mixture(np.array([[100.0]]), np.zeros((1, 1)), np.eye(1)).round(3)
    array([-5000.919])
    """
    queries, centres = np.asarray(queries, np.float64), np.asarray(centres, np.float64)
    n, p = centres.shape
    if not n or queries.shape[1:] != (p,) or np.shape(covariances) not in ((p, p), (n, p, p)):
        raise InputError(f"queries and covariances must fit {n} centres in {p} dimensions")
    whiteners, log_peaks = gaussian_factors(np.reshape(covariances, (-1, p, p)))
    shapes = np.arange(n) % len(whiteners)
    log_weights = np.broadcast_to(-np.log(n) if log_weights is None else log_weights, n)
    origin = np.median(centres, axis=0)
    sums = log_sums(
        to_tiles((queries - origin).T),
        whiten_centres(centres - origin, whiteners, shapes),
        whiteners,
        shapes,
        np.maximum(log_peaks[shapes] + log_weights, -np.finfo(float).max / 2),
        np.array([0, n]),
    )
    return from_tiles(sums, len(queries))[0]


def gaussian_factors(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return lower triangular W and c such that ln Normal(x; m, S) = c - |W (x - m)|^2 / 2."""
    factors = np.linalg.cholesky(np.asarray(covariances, dtype=np.float64))
    log_roots = np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1)
    return np.tril(np.linalg.inv(factors)), -log_roots - factors.shape[-1] / 2 * np.log(2 * np.pi)


def whiten_centres(centres: np.ndarray, whiteners: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Multiply each centre by its own whitener, `whiteners[shapes[i]]`."""
    rows = [
        (whiteners[shapes, a, : a + 1] * centres[:, : a + 1]).sum(axis=1)
        for a in range(centres.shape[1])
    ]
    return np.column_stack(rows)


def log_sums(
    tiles: np.ndarray,
    whitened_centres: np.ndarray,
    whiteners: np.ndarray,
    shapes: np.ndarray,
    log_peaks: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Return tiles of ln sum_i exp(log_peak_i - |W_i x - whitened_centre_i|^2 / 2).

    There is one row for each run of kernels, `starts[r] <= i < starts[r + 1]`, and no run may be
    empty. W_i is `whiteners[shapes[i]]`. The arithmetic has the precision of `tiles`. The caller
    answers for the shapes.
    """
    sums = empty_tiles(len(tiles), len(starts) - 1, tiles.dtype)
    whitened = empty_tiles(1, tiles.shape[1], tiles.dtype)
    _log_sums(tiles, whitened_centres, whiteners, shapes, log_peaks, starts, whitened, sums)
    return sums


@compiled
def _log_sums(
    tiles: np.ndarray,
    centres: np.ndarray,
    whiteners: np.ndarray,
    shapes: np.ndarray,
    log_peaks: np.ndarray,
    starts: np.ndarray,
    whitened: np.ndarray,
    sums: np.ndarray,
) -> None:
    zero, p = filled(tiles, 0), tiles.shape[1]
    for tile in range(len(tiles)):
        shape = -1
        for run in range(len(starts) - 1):
            largest, total = zero, zero + 1
            for i in range(starts[run], starts[run + 1]):
                distance = zero
                is_shared = i + 1 < len(shapes) and shapes[i + 1] == shapes[i]
                if is_shared and shapes[i] != shape:  # whiten once for all the kernels of a shape
                    shape = shapes[i]
                    for a in range(p):
                        row = zero
                        for b in range(a + 1):
                            row += load(tiles, tile, b) * whiteners[shape, a, b]
                        store(whitened, 0, a, row)
                if shapes[i] == shape:
                    for a in range(p):
                        offset = load(whitened, 0, a) - centres[i, a]
                        distance += offset * offset
                else:
                    at = np.uintp(shapes[i])
                    if p % 2:
                        offset = load(tiles, tile, 0) * whiteners[at, 0, 0] - centres[i, 0]
                        distance = offset * offset
                    for a in range(p % 2, p, 2):  # two rows share each load
                        first, second = np.uintp(a), np.uintp(a + 1)
                        upper = filled(tiles, -centres[i, first])
                        lower = load(tiles, tile, a + 1) * whiteners[at, second, second]
                        lower -= centres[i, second]
                        for b in range(a + 1):
                            value = load(tiles, tile, b)
                            upper += value * whiteners[at, first, b]
                            lower += value * whiteners[at, second, b]
                        distance += upper * upper
                        distance += lower * lower
                term = log_peaks[i] - distance * 0.5
                if i == starts[run]:
                    largest = term
                else:
                    gap = term - largest
                    smaller = exp(minimum(gap, zero - gap))
                    total = where_positive(gap, total * smaller + 1, total + smaller)
                    largest = maximum(largest, term)
            is_alone = starts[run + 1] == starts[run] + 1
            store(sums, tile, run, largest if is_alone else largest + log(total))
