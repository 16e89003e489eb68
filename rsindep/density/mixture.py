"""The log density of a mixture of Gaussians, in float64."""

import numpy as np

from rsindep.density.jit import compiled
from rsindep.errors import InputError

_TILE = 64
_NEGLIGIBLE = -50.0  # a term this far below the largest, in nats, cannot change a float64 sum


def log_mixture(
    queries: np.ndarray,
    centres: np.ndarray,
    covariances: np.ndarray,
    log_weights: np.ndarray | None = None,
) -> np.ndarray:
    """Return ln sum_i w_i Normal(query; centre_i, covariance_i) for each row of `queries`.

    `covariances` is (n, p, p), or one (p, p) for all. The weights are 1/n unless given. The sum
    is taken in the log domain, so it stays exact far out in the tails.

    >>> log_mixture(np.array([[100.0]]), np.zeros((1, 1)), np.eye(1)).round(3)
    array([-5000.919])
    """
    queries, centres = (np.ascontiguousarray(a, dtype=np.float64) for a in (queries, centres))
    n, p = centres.shape
    if queries.shape[1:] != (p,) or np.shape(covariances) not in ((p, p), (n, p, p)):
        raise InputError(f"queries and covariances must fit {n} centres in {p} dimensions")
    whiteners, log_peaks = gaussian_factors(np.reshape(covariances, (-1, p, p)))
    log_peaks = np.broadcast_to(log_peaks, n) + (-np.log(n) if log_weights is None else log_weights)
    return _log_sums(queries, centres, whiteners, log_peaks)


def gaussian_factors(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return lower triangular W and c such that ln Normal(x; m, S) = c - |W (x - m)|^2 / 2."""
    factors = np.linalg.cholesky(np.asarray(covariances, dtype=np.float64))
    log_roots = np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1)
    return np.tril(np.linalg.inv(factors)), -log_roots - factors.shape[-1] / 2 * np.log(2 * np.pi)


@compiled
def _log_sums(
    queries: np.ndarray, centres: np.ndarray, whiteners: np.ndarray, log_peaks: np.ndarray
) -> np.ndarray:
    m, p = queries.shape
    out = np.empty(m)
    tile, whitened, term = np.empty((p, _TILE)), np.empty(_TILE), np.empty(_TILE)
    for start in range(0, m, _TILE):
        width = min(_TILE, m - start)
        for a in range(p):
            for t in range(width):
                tile[a, t] = queries[start + t, a]
        largest, total = np.full(width, -np.inf), np.zeros(width)
        for i in range(len(centres)):
            whitener = whiteners[i % len(whiteners)]
            term[:] = log_peaks[i]
            for a in range(p):
                whitened[:] = 0.0
                for b in range(a + 1):
                    weight, centre = whitener[a, b], centres[i, b]
                    for t in range(width):
                        whitened[t] += weight * (tile[b, t] - centre)
                for t in range(width):
                    term[t] -= 0.5 * whitened[t] * whitened[t]
            for t in range(width):
                gap = term[t] - largest[t]
                if gap > 0:
                    largest[t], total[t] = term[t], total[t] * np.exp(-gap) + 1
                elif gap > _NEGLIGIBLE:
                    total[t] += np.exp(gap)
        for t in range(width):
            out[start + t] = largest[t] + np.log(total[t])
    return out
