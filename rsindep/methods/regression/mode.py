"""The most likely target given the bands, under the adaptive kernel density of both.

Malugin and Vasilkov (2011), "Nonparametric analysis of stochastic systems with nonlinear
functional heterogeneity".
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import refuse_above
from rsindep.methods.density.adaptive import adaptive_covariances
from rsindep.methods.density.mixture import gaussian_factors, log_mixture
from rsindep.methods.regression.tuning import Problem, search
from rsindep.numerics.jit import compiled, vectorised
from rsindep.numerics.stored import LARGEST, require
from rsindep.numerics.tiles import from_tiles, to_tiles

# A pixel costs kernels times variables squared, which these keep to about a millisecond.
MAX_MODE_VARIABLES, _MOST_KERNELS = 40, 2000
_HELD_OUT = 100  # from each split, enough to tune one number
_NEGLIGIBLE = 12.0  # nats below the highest kernel
# A conditional density rarely has more modes, and a climb seldom takes a tenth of these steps.
_STARTS, _STEPS, _TOLERANCE = 8, 200, 1e-4


@dataclass(frozen=True, eq=False)
class ConditionalMode:
    """argmax over y of sum_i Normal((x, y); point_i, bandwidth^2 covariance_i).

    `points` hold the bands and then the targets. Given x, each kernel is a weight times a Gaussian
    in y. With responsibilities r, means m and precisions P, the step y <- (sum r P)^-1 sum r P m
    climbs to a mode. It is started from the highest kernels that are not yet on a known mode.
    """

    points: np.ndarray
    covariances: np.ndarray
    n_bands: int
    bandwidth: float

    def check(self, n_bands: int, n_targets: int) -> None:
        """Raise InputError unless the arrays fit each other and these counts."""
        size = n_bands + n_targets
        require("points", self.points, None, size)
        require("covariances", self.covariances, len(self.points), size, size)
        if not 1 / LARGEST < self.bandwidth < LARGEST:
            raise InputError("the model is damaged: its bandwidth is impossible")
        try:
            np.linalg.cholesky(self.bandwidth**2 * self.covariances)
        except np.linalg.LinAlgError:
            raise InputError("the model is damaged: a kernel has no volume") from None

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, ...]:
        """The arrays that `_modes` takes after the pixels."""
        p = self.n_bands
        # A triangular whitener of (x, y) whitens x in its first rows, and y given x in the rest.
        whiteners, log_peaks = gaussian_factors(self.bandwidth**2 * self.covariances)
        of_bands, of_targets = whiteners[:, :p, :p], whiteners[:, p:, p:]
        x, y = self.points[:, :p], self.points[:, p:]
        slopes = -np.linalg.solve(of_targets, whiteners[:, p:, :p])
        heights = y - np.einsum("ktp,kp->kt", slopes, x)
        by_band = np.ascontiguousarray(x.T), np.ascontiguousarray(of_bands.transpose(1, 2, 0))
        return *by_band, log_peaks, heights, slopes, of_targets.mT @ of_targets

    def predict_tiles(self, tiles: np.ndarray) -> np.ndarray:
        pixels = from_tiles(tiles, tiles.shape[0] * tiles.shape[2]).T.copy()
        return to_tiles(_modes(pixels, *self._kernels).T)


def fit_mode(
    problem: Problem, bandwidth: float | None, min_neighbours: int | None
) -> ConditionalMode:
    """A `bandwidth` of 1 gives the published kernels, and None the likeliest for held-out targets.

    Squared error cannot tune a mode, since it rewards an answer between two branches.
    """
    points, p = np.hstack([problem.x, problem.y]), problem.x.shape[1]
    refuse_above(MAX_MODE_VARIABLES, points.shape[1], 'bands and targets for the method "mode"')

    def kernels(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kept = points[np.random.default_rng(problem.seed).permutation(rows)[:_MOST_KERNELS]]
        return kept, adaptive_covariances(kept, min_neighbours)

    if bandwidth is None:
        splits = [(points[held[:_HELD_OUT]], *kernels(rows)) for rows, held in problem.splits]

        def loss(factor: float) -> float:
            scores = [
                log_mixture(held[:, :p], centres[:, :p], factor**2 * shapes[:, :p, :p])
                - log_mixture(held, centres, factor**2 * shapes)
                for held, centres, shapes in splits
            ]
            # A few outliers would otherwise widen every kernel.
            return float(np.minimum(np.concatenate(scores), 10 * problem.y.shape[1]).mean())

        bandwidth = search(loss, 0.7, 16)
    return ConditionalMode(*kernels(np.arange(len(points))), p, bandwidth)


@compiled
def _modes(
    pixels: np.ndarray,
    centres: np.ndarray,
    whiteners: np.ndarray,
    log_peaks: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    precisions: np.ndarray,
) -> np.ndarray:
    k, t = heights.shape
    out = np.empty((len(pixels), t))
    peaks, means, near_precisions = np.empty(k), np.empty((k, t)), np.empty((k, t, t))
    for at in range(len(pixels)):
        levels = _levels(pixels[at], centres, whiteners, log_peaks)
        highest, count = levels.max(), 0
        for i in range(k):
            if levels[i] - highest > -_NEGLIGIBLE:
                peaks[count] = levels[i] - highest
                for a in range(t):
                    means[count, a] = heights[i, a]
                    for band in range(pixels.shape[1]):
                        means[count, a] += slopes[i, a, band] * pixels[at, band]
                    for b in range(t):
                        near_precisions[count, a, b] = precisions[i, a, b]
                count += 1
        _highest_mode(peaks[:count], means, near_precisions, out[at])
    return out


@vectorised
def _levels(
    pixel: np.ndarray, centres: np.ndarray, whiteners: np.ndarray, log_peaks: np.ndarray
) -> np.ndarray:
    """Each kernel's greatest log density over the targets, at this pixel."""
    levels, whitened = log_peaks.copy(), np.zeros(len(log_peaks))
    for a in range(len(pixel)):
        for b in range(a + 1):
            row, centre, value = whiteners[a, b], centres[b], pixel[b]
            for i in range(len(levels)):
                whitened[i] += row[i] * (value - centre[i])
        for i in range(len(levels)):
            levels[i] -= 0.5 * whitened[i] * whitened[i]
            whitened[i] = 0.0
    return levels


@compiled
def _highest_mode(
    peaks: np.ndarray, means: np.ndarray, precisions: np.ndarray, out: np.ndarray
) -> None:
    untried, best = peaks.copy(), -1.0
    for _ in range(_STARTS):
        start = untried.argmax()
        if untried[start] == -np.inf:
            break
        y = means[start].copy()
        density = _climb(y, peaks, means, precisions)
        if density > best:
            best = density
            for a in range(len(y)):
                out[a] = y[a]
        for i in range(len(peaks)):
            if i == start or _squared_distance(y, means, precisions, i) < 1:
                untried[i] = -np.inf


@compiled
def _climb(y: np.ndarray, peaks: np.ndarray, means: np.ndarray, precisions: np.ndarray) -> float:
    """Move y to a mode, and return the density there."""
    t, density = len(y), 0.0
    system = np.empty((t, t + 1))
    for _ in range(_STEPS):
        system[:], density = 0.0, 0.0
        for i in range(len(peaks)):
            level = peaks[i] - 0.5 * _squared_distance(y, means, precisions, i)
            if level > -2 * _NEGLIGIBLE:
                weight = np.exp(level)
                density += weight
                for a in range(t):
                    for b in range(t):
                        system[a, b] += weight * precisions[i, a, b]
                        system[a, t] += weight * precisions[i, a, b] * (means[i, b] - y[b])
        for a in range(t):  # Gauss-Jordan needs no pivoting on a positive definite matrix
            for row in range(t):
                ratio = 0.0 if row == a else system[row, a] / system[a, a]
                for b in range(t + 1):
                    system[row, b] -= ratio * system[a, b]
        moved = 0.0
        for a in range(t):
            y[a] += system[a, t] / system[a, a]
            moved = max(moved, abs(system[a, t] / system[a, a]))
        if moved < _TOLERANCE:
            break
    return density


@compiled
def _squared_distance(y: np.ndarray, means: np.ndarray, precisions: np.ndarray, i: int) -> float:
    total = 0.0
    for a in range(len(y)):
        for b in range(len(y)):
            total += (y[a] - means[i, a]) * precisions[i, a, b] * (y[b] - means[i, b])
    return total
