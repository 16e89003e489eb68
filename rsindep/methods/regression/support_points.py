"""Planes through chosen support points, each fitted to the whole sample, blended by kernels.

From "The generalized nonparametric regression and its properties", attributed to Lapko.
"""

from dataclasses import replace

import numpy as np

from rsindep.methods.regression.blend import Blend
from rsindep.methods.regression.tuning import LEAST_EXPONENT, Problem, Tuned

_GREEDY_BANDWIDTHS = np.geomspace(0.05, 5, 25)[:, None]  # from one neighbour to the whole sample
_EFFICIENCY_WIDTHS = (np.inf, 2, 1, 0.5, 0.25)  # in median misfits
_CANDIDATES = 1000  # the greedy choice looks at no more points than this


class Planes:
    """Through each point i, the plane y_i + a_i (x - x_i) of least squared error over all points.

    Forcing the least-squares plane through a point is a rank-one change to it, so all n planes
    cost little more than one. `misfits` are W_i, the mean squared errors at the other points.

    >>> planes = Planes(np.arange(4.0)[:, None], np.array([[1.0], [2], [5], [10]]))
    >>> (planes.slopes[:2].ravel() * 21).round(9), (planes.misfits[:2] * 63).round(9)
    (array([54., 70.]), array([114., 154.]))
    """

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y, n = x, y, len(x)
        offsets, rises = x - x.mean(axis=0), y - y.mean(axis=0)
        levers = offsets @ np.linalg.pinv(offsets.T @ offsets, 1e-12, hermitian=True)
        overall = rises.T @ levers
        residuals = rises - offsets @ overall.T
        pulls = residuals / (1 / n + (levers * offsets).sum(axis=1, keepdims=True))
        self.slopes = overall + pulls[:, :, None] * levers[:, None]
        self.heights = y - np.einsum("itp,ip->it", self.slopes, x)
        self.misfits = ((residuals**2).sum(axis=0) + pulls * residuals).mean(axis=1) / max(n - 1, 1)

    def blend(self, supports: np.ndarray, bandwidth: float, efficiency_width: float) -> Blend:
        """Each support's weight is multiplied by exp(-(W_i / efficiency_width)^2 / 2)."""
        return Blend(
            axes=np.eye(self.x.shape[1]),
            centres=self.x[supports],
            bandwidth=bandwidth,
            log_weights=-((self.misfits[supports] / efficiency_width) ** 2) / 2,
            heights=self.heights[supports],
            slopes=self.slopes[supports],
            trend=np.zeros(self.slopes.shape[1:]),
        )

    def choose(self, most: int, tolerance: float, sizes: np.ndarray, seed: int) -> np.ndarray:
        """Start at the best plane, and keep adding the point that is predicted worst.

        Errors are divided by `sizes`. Each step retunes the bandwidth on the mean error at the
        other points, and the choice ends when that is below `tolerance`.
        """
        if most >= len(self.x) and tolerance == 0:
            return np.arange(len(self.x))
        supports = [int(self.misfits.argmin())]
        rows = np.random.default_rng(seed).permutation(len(self.x))[: max(_CANDIDATES, 2 * most)]
        x, y, sizes, is_free = self.x[rows], self.y[rows], sizes[rows], rows != supports[0]
        # Running sums for every bandwidth at once, with weights relative to the nearest support's.
        nearest, rates = np.full(len(rows), np.inf), -0.5 / _GREEDY_BANDWIDTHS**2
        totals = np.zeros((len(rates), len(rows)))
        sums = np.zeros((*totals.shape, y.shape[1]))
        while len(supports) < most and is_free.any():
            new = supports[-1]
            squares = ((x - self.x[new]) ** 2).sum(axis=1)
            # A nearer support gets the weight 1, and fades the earlier ones.
            exponents, is_nearer = rates * np.abs(squares - nearest), squares < nearest
            ratios = np.exp(np.maximum(exponents, LEAST_EXPONENT))
            weights = np.where(is_nearer, 1, ratios)
            fades = np.where(is_nearer, ratios, 1)
            nearest, totals = np.minimum(nearest, squares), totals * fades + weights
            plane = self.heights[new] + x @ self.slopes[new].T
            sums = sums * fades[..., None] + weights[..., None] * plane
            errors = (np.abs(sums / totals[..., None] - y) / sizes).sum(axis=2) / y.shape[1]
            errors = errors[(errors @ is_free).argmin(), is_free]
            if errors.mean() < tolerance:
                break
            worst = np.flatnonzero(is_free)[errors.argmax()]
            is_free[worst] = False
            supports.append(int(rows[worst]))
        return np.array(supports)


def fit_support_points(
    problem: Problem, bandwidth: float | None, most: int, tolerance: float, sizes: np.ndarray
) -> Tuned:
    """`sizes`, shaped like the targets, divide errors."""

    def chosen(rows: np.ndarray) -> Blend:
        planes = Planes(problem.x[rows], problem.y[rows])
        supports = planes.choose(most, tolerance, sizes[rows], problem.seed)
        return planes.blend(supports, 1.0, max(float(np.median(planes.misfits)), 1e-12))

    def widened(blend: Blend, width: float, bandwidth: float = 1.0) -> Blend:
        return replace(blend, bandwidth=bandwidth, log_weights=blend.log_weights / width**2)

    blends = [chosen(rows) for rows, _ in problem.splits]
    _, bandwidth = problem.tune_bandwidth([widened(b, np.inf) for b in blends], bandwidth)
    error, width = min(
        (problem.error([widened(blend, width, bandwidth) for blend in blends]), width)
        for width in _EFFICIENCY_WIDTHS
    )
    return Tuned(error, lambda: widened(chosen(np.arange(len(problem.x))), width, bandwidth))
