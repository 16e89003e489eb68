"""Local linear regression with a ridge, in a metric that is learnt from its own slopes.

Planes are fitted at a bounded number of centres and blended, so a prediction costs the same for
any number of samples.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsindep.methods.regression.blend import Blend
from rsindep.methods.regression.trend import ridge_trend
from rsindep.methods.regression.tuning import LEAST_EXPONENT, Problem, Tuned, condense

# These set the cost of a pixel. A plane in more axes would need more samples than a kernel has.
MOST_KERNELS, _FEWEST_KERNELS, _MOST_AXES = 256, 96, 16
_PILOT_KERNELS = 48  # these learn the metric as well as all would, in a fraction of the time
_MOST_SAMPLES = 20_000  # bounds memory; the trend uses them all
_ROUNDS = 4  # of learning the metric, which has settled by then
# The held-out error is flat between these steps.
_FIRST_BANDWIDTHS = (0.04, 0.08, 0.15, 0.25, 0.4, 0.65, 1, 2)
_NEXT_BANDWIDTHS = (0.45, 0.67, 1, 1.5)  # times the last round's best
_RIDGES = (0.01, 0.1, 1, 10)
_BLENDING = 0.7  # of the bandwidth: planes are mixed more narrowly than they are fitted


class _PlaneData(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    trend: np.ndarray
    seed: int


class LocalPlanes:
    """One sample in one metric, ready to be fitted with any bandwidth and ridge.

    The plane at centre c minimises sum_j w_j (r_j - a - b (z_j - c))^2 + ridge h^2 |b|^2, where r
    is what the trend leaves, w_j = exp(-|z_j - c|^2 / (2 h^2)), and h is the bandwidth, widened
    where samples are sparse.
    """

    def __init__(
        self, sample: _PlaneData, metric: np.ndarray, kernels: int = _PILOT_KERNELS
    ) -> None:
        self._sample, self._metric = sample, metric
        x, y, trend, seed = sample
        self._axes = _principal_axes(x, metric)
        z = x @ self._axes.T
        self._centres, cells = condense(z, kernels, seed)
        self._shares = np.bincount(cells) / len(z)

        squares = (self._centres**2).sum(axis=1)[:, None] - 2 * self._centres @ z.T
        squares += (z**2).sum(axis=1)
        some = squares[:, :: -(-len(z) // 1000)]
        rank = min(max(10, some.shape[1] // 20), some.shape[1] - 1)
        sparseness = np.maximum(np.partition(some, rank, axis=1)[:, rank], 1e-6)
        self._stretch = np.maximum(sparseness / np.median(sparseness), 0.01)
        # Relative to the nearest sample, so that no centre is left without weight.
        squares -= squares.min(axis=1, keepdims=True)
        self._exponents = np.divide(squares, -2 * self._stretch[:, None], out=squares)

        # Every weighted sum that a fit needs is then one matrix product.
        terms = np.vstack([np.ones(len(z)), z.T, (y - x @ trend.T).T])
        self._pairs = np.triu_indices(1 + len(self._axes), m=len(terms))
        self._products = terms[self._pairs[0]] * terms[self._pairs[1]]

    def fit(self, bandwidth: float, ridges: Sequence[float]) -> list[Blend]:
        """One blend for each ridge."""
        weights = self._exponents / bandwidth**2
        np.exp(np.maximum(weights, LEAST_EXPONENT, out=weights), out=weights)
        (k, d), (rows, columns) = self._centres.shape, self._pairs
        sums = np.zeros((k, columns[-1] + 1, columns[-1] + 1))
        sums[:, rows, columns] = sums[:, columns, rows] = weights @ self._products.T
        means = sums[:, 0, 1:] / sums[:, 0, :1]
        scatter = sums[:, 1 : d + 1, 1:] - sums[:, 1 : d + 1, :1] * means[:, None]
        penalty = bandwidth**2 * self._stretch[:, None, None] * np.eye(d)
        blends = []
        for ridge in ridges:
            slopes = np.linalg.solve(scatter[..., :d] + ridge * penalty, scatter[..., d:]).mT
            heights = means[:, d:] - np.einsum("ktd,kd->kt", slopes, means[:, :d])
            width, equal, trend = _BLENDING * bandwidth, np.zeros(k), self._sample.trend
            blends.append(Blend(self._axes, self._centres, width, equal, heights, slopes, trend))
        return blends

    def in_metric_of(self, blend: Blend) -> "LocalPlanes":
        """Stretch the directions in which the fit changes, above all those in which it bends."""
        gradients = blend.slopes @ self._axes + self._sample.trend
        gradients -= 0.8 * np.einsum("k,ktp->tp", self._shares, gradients)
        rows = (gradients * np.sqrt(self._shares)[:, None, None]).reshape(-1, len(self._metric))
        outer = rows.T @ rows
        # The diagonal tempers noisy directions, and the floor lets a dropped band return.
        floor = 0.003 * np.trace(outer) / len(outer) + 1e-30
        metric = 0.6 * outer + np.diag(0.4 * np.diag(outer) + floor)
        return LocalPlanes(self._sample, metric)

    def in_full(self) -> "LocalPlanes":
        """A plane is fitted to ten samples or more, so one for every second sample is plenty."""
        kernels = min(max(len(self._sample.x) // 2, _FEWEST_KERNELS), MOST_KERNELS)
        return LocalPlanes(self._sample, self._metric, kernels)


class _Round(NamedTuple):
    """The best bandwidth and ridge for each split's `planes`, with their blends and error."""

    error: float
    bandwidth: float
    ridge: float
    planes: Sequence[LocalPlanes]
    blends: Sequence[Blend]


def fit_local_linear(problem: Problem, bandwidth: float | None) -> Tuned:
    """Learn the metric in rounds with few kernels, and tune all the kernels in the best one.

    Each split learns its own metric, so that held-out targets never shape the model they judge.
    """

    def tuned(planes: Sequence[LocalPlanes], last: _Round | None) -> _Round:
        widths = [last.bandwidth * step for step in _NEXT_BANDWIDTHS] if last else _FIRST_BANDWIDTHS
        tried = []
        for width in widths if bandwidth is None else [bandwidth]:
            by_ridge = zip(*(split.fit(width, _RIDGES) for split in planes), strict=True)
            for ridge, blends in zip(_RIDGES, by_ridge, strict=True):
                tried.append(_Round(problem.error(blends), width, ridge, planes, blends))
        return min(tried, key=lambda found: found.error)

    rounds = [tuned([_start(x, y, problem.seed) for x, y in problem.training_sets], None)]
    while len(rounds) < _ROUNDS and problem.x.shape[1] > 1:
        last = rounds[-1]
        rounds.append(tuned(list(map(LocalPlanes.in_metric_of, last.planes, last.blends)), last))
    best = int(np.argmin([found.error for found in rounds]))
    final = tuned([split.in_full() for split in rounds[best].planes], rounds[best])

    def fit_all() -> Blend:
        whole = _start(problem.x, problem.y, problem.seed)
        for earlier in rounds[:best]:
            whole = whole.in_metric_of(*whole.fit(earlier.bandwidth, [earlier.ridge]))
        return _in_fitting_units(*whole.in_full().fit(final.bandwidth, [final.ridge]))

    return Tuned(final.error, fit_all)


def _in_fitting_units(blend: Blend) -> Blend:
    """The same function, rescaled so that its bandwidth is the one it was fitted with."""
    return replace(
        blend,
        axes=blend.axes / _BLENDING,
        centres=blend.centres / _BLENDING,
        bandwidth=blend.bandwidth / _BLENDING,
        slopes=blend.slopes * _BLENDING,
    )


def _start(x: np.ndarray, y: np.ndarray, seed: int) -> LocalPlanes:
    trend = ridge_trend(x, y)[1]
    relevance = np.ones(x.shape[1])
    if x.shape[1] > _MOST_AXES:
        # Not every band can have an axis, so favour those that show a slope or a curve.
        curves = x**2 - (x**2).mean(axis=0)
        curvature = ((y - x @ trend.T).T @ curves) ** 2 / ((curves**2).sum(axis=0) + 1e-9) / len(x)
        effect = (trend**2 + 4 * curvature).sum(axis=0)
        relevance += effect / (effect.mean() + 1e-30)
    kept = np.sort(np.random.default_rng(seed).permutation(len(x))[:_MOST_SAMPLES])
    return LocalPlanes(_PlaneData(x[kept], y[kept], trend, seed), np.diag(relevance))


def _principal_axes(x: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """The leading principal axes of x in the metric, scaled to a total variance of 1."""
    root = np.linalg.cholesky(metric / np.trace(metric))
    centred = x - x.mean(axis=0)
    variances, directions = np.linalg.eigh(root.T @ (centred.T @ centred / len(x)) @ root)
    total = max(variances[-_MOST_AXES:].sum(), 1e-6)
    return (root @ directions[:, -_MOST_AXES:]).T / np.sqrt(total)
