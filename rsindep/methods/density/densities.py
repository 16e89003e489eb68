"""The three kernel density estimates on plain arrays. Each can be evaluated and sampled."""

import numpy as np

from rsindep.methods.density.adaptive import adaptive_covariances
from rsindep.methods.density.bandwidth import cross_validated_bandwidth, standard_deviations
from rsindep.methods.density.kernels import EPANECHNIKOV, GAUSSIAN, Kernel
from rsindep.methods.density.mixture import log_mixture
from rsindep.methods.density.pair_sums import epanechnikov_sums, merge_rows
from rsindep.numerics.jit import vectorised
from rsindep.numerics.search import best_bandwidth

_TERMS_AT_ONCE = 2**16  # half a megabyte, which stays in the cache
_LEAST_EXPONENT = -700  # below, the exponential underflows, which is slow
_HELD_OUT, _TUNED_ON = 400, 4000  # the most points that tune the adaptive kernels; bounds the time
_WIDEST_FACTOR = 256.0  # by then a kernel of a few neighbours covers all the points
_OUTLIER_NATS = 20  # below the typical score; a few such points would widen every kernel


class _ProductDensity:
    kernel: Kernel

    def __init__(self, points: np.ndarray, widths: np.ndarray | None) -> None:
        if widths is None:
            widths = cross_validated_bandwidth(points, self.kernel) * standard_deviations(points)
        rows, counts, _ = merge_rows(points)
        self.widths = widths
        self._bands = np.ascontiguousarray(rows.T)
        self._shares = counts / len(points)

    def _centres(self, count: int, generator: np.random.Generator) -> np.ndarray:
        return generator.choice(self._bands.T, count, p=self._shares)


class EpanechnikovDensity(_ProductDensity):
    """The mean over the points of prod 0.75 max(1 - u^2, 0) / h."""

    kernel = EPANECHNIKOV

    def log_density(self, queries: np.ndarray) -> np.ndarray:
        sums = epanechnikov_sums(self._bands, self._shares, self.widths, queries)
        with np.errstate(divide="ignore"):
            return np.log(sums) + np.log(0.75 / self.widths).sum()

    def sample(self, count: int, generator: np.random.Generator) -> np.ndarray:
        offsets = 2 * generator.beta(2, 2, (count, len(self.widths))) - 1
        return self._centres(count, generator) + offsets * self.widths


class GaussianDensity(_ProductDensity):
    """The mean over the points of prod Normal(u) / h, summed in the log domain."""

    kernel = GAUSSIAN

    def log_density(self, queries: np.ndarray) -> np.ndarray:
        # Blocks of terms go through numpy, whose exponential is vectorised where numba's is not.
        step = max(_TERMS_AT_ONCE // len(self._shares), 1)
        buffer = np.empty((step, len(self._shares)))
        out = np.empty(len(queries))
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            terms = buffer[: len(block)]
            _gaussian_exponents(self._bands, self.widths, block, terms)
            largest = terms.max(axis=1)
            terms -= largest[:, None]
            np.exp(np.maximum(terms, _LEAST_EXPONENT, out=terms), out=terms)
            out[start : start + step] = largest + np.log(terms @ self._shares)
        return out - np.log(np.sqrt(2 * np.pi) * self.widths).sum()

    def sample(self, count: int, generator: np.random.Generator) -> np.ndarray:
        return generator.normal(self._centres(count, generator), self.widths)


@vectorised
def _gaussian_exponents(
    bands: np.ndarray, widths: np.ndarray, queries: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(queries)):
        row = out[i]
        row[:] = 0.0
        for band in range(len(bands)):
            values, centre, inverse = bands[band], queries[i, band], 1 / widths[band]
            for j in range(len(row)):
                u = (values[j] - centre) * inverse
                row[j] = max(row[j] - 0.5 * u * u, -1e308)


class AdaptiveDensity:
    """A Gaussian at each point, shaped by its neighbours in standardised features.

    A `factor` of 1 gives the published widths, which suit points near a thin surface and are too
    narrow elsewhere. None chooses it by held-out likelihood.
    """

    def __init__(self, points: np.ndarray, factor: float | None, fewest: int | None) -> None:
        self._middle, self._scale = points.mean(axis=0), points.std(axis=0)
        self._points = (points - self._middle) / self._scale
        self.factor = self._likeliest_factor(fewest) if factor is None else factor
        self._covariances = self.factor**2 * adaptive_covariances(self._points, fewest)

    def log_density(self, queries: np.ndarray) -> np.ndarray:
        standardised = (queries - self._middle) / self._scale
        return (
            log_mixture(standardised, self._points, self._covariances) - np.log(self._scale).sum()
        )

    def sample(self, count: int, generator: np.random.Generator) -> np.ndarray:
        chosen = generator.integers(len(self._points), size=count)
        noise = generator.normal(size=(count, len(self._scale), 1))
        offsets = (np.linalg.cholesky(self._covariances)[chosen] @ noise)[..., 0]
        return (self._points[chosen] + offsets) * self._scale + self._middle

    def _likeliest_factor(self, fewest: int | None) -> float:
        # Copies of a held-out point would reward the narrowest kernels, so each row counts once.
        rows = np.random.default_rng(0).permutation(merge_rows(self._points)[0])
        held_out, rest = np.split(rows, [min(len(rows) // 4, _HELD_OUT)])
        if len(held_out) == 0:
            return 1.0
        rest = rest[:_TUNED_ON]
        covariances = adaptive_covariances(rest, fewest)

        def loss(factors: np.ndarray) -> np.ndarray:
            scores = np.array([log_mixture(held_out, rest, f * f * covariances) for f in factors])
            floor = np.median(scores, axis=1).max() - _OUTLIER_NATS
            return -np.maximum(scores, floor).mean(axis=1)

        return best_bandwidth(loss, 1.0, _WIDEST_FACTOR, points=9)
