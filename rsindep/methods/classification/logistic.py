"""Kernel logistic regression on a fixed number of round kernels."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from rsindep.methods.classification.condense import class_clusters
from rsindep.methods.classification.expansions import CauchyExpansion
from rsindep.methods.classification.training import Training
from rsindep.numerics.descent import descend

# Each penalty starts from the last one's weights, so a few steps bring it near enough.
_MOST_STEPS, _TOLERANCE = 15, 1e-3
_LEAST_LOSS = 0.1  # nats a sample, added so that a loss near 0 need not fall by a share of itself
_RIDGE = 1e-3  # on the weights themselves; it keeps them small enough for single precision
_USUAL_VARIANCE = 0.03  # p (1 - p) of a typical sample and class, which sets the curvature
_JITTER = 1e-6  # of the trace: more than single precision can have taken from an eigenvalue
_LEAST_SCORE = -30  # keeps products of probabilities clear of subnormal numbers, which are slow

# The pilot of `learned_axes` only has to point the way, so it is small.
_PILOT_SAMPLES, _PILOT_KERNELS, _PROBES = 3000, 128, 500
_PILOT_SHARPNESS, _PILOT_PENALTIES = 1.5, (0.03,)


def fit_expansions(
    training: Training,
    axes: np.ndarray,
    sharpness: float,
    penalties: Sequence[float],
    budget: int,
    seed: int,
) -> Iterator[tuple[CauchyExpansion, np.ndarray]]:
    """Yield an expansion and its class offsets for each of the falling `penalties`.

    The kernels 1 / (1 + |z - centre|^2) sit at cluster means, and z is scaled to a total variance
    of `sharpness`. With K their values at each other's centres, the weights w minimise the summed
    log loss plus penalty/2 * w'Kw, which does not depend on how many kernels stand for the samples.
    The scores are log likelihood ratios: the training shares of the classes are taken out.
    """
    points = training.coordinates(axes)
    scale = np.sqrt(sharpness / max(points.var(axis=0).sum(), 1e-12))
    axes, points = axes * scale, points * scale
    centres = class_clusters(training, points, budget, 1, seed)[0]

    # A last row of ones carries the offsets. The other rows are centred, to be independent of it.
    m = len(centres)
    values = np.ones((m + 1, len(points)), np.float32)
    kernel_values(centres, points, out=values[:m])
    levels = values[:m].mean(axis=1)
    values[:m] -= levels[:, None]
    roughness = np.eye(m + 1, dtype=np.float32)
    roughness[:m, :m] = kernel_values(centres, centres) + _RIDGE * roughness[:m, :m]
    curvature = _USUAL_VARIANCE * (values @ values.T)

    weights = np.zeros((len(training.counts), m + 1), np.float32)
    for penalty in penalties:
        loss = _PenalisedLogLoss(training, values, penalty * roughness)
        inverse = _inverse(curvature + penalty * roughness)
        weights = descend(loss, weights, inverse, _MOST_STEPS, _TOLERANCE)
        at_centres = weights[:, :m].astype(np.float64)
        expansion = CauchyExpansion(
            training.bands, training.knees, training.origin, axes, centres, at_centres
        )
        yield expansion, weights[:, m] - at_centres @ levels


def kernel_values(
    centres: np.ndarray, points: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """1 / (1 + |point - centre|^2) in single precision, with a row for each centre."""
    left = np.column_stack([-2 * centres, 1 + (centres**2).sum(axis=1), np.ones(len(centres))])
    right = np.column_stack([points, np.ones(len(points)), (points**2).sum(axis=1)])
    out = np.matmul(left.astype(np.float32), right.astype(np.float32).T, out=out)
    return np.reciprocal(np.maximum(out, 1, out=out), out=out)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a matrix that is positive definite but for rounding."""
    matrix[np.diag_indices_from(matrix)] += _JITTER * matrix.trace()
    factor = lapack.strtri(lapack.spotrf(matrix.T, lower=True)[0], lower=True)[0]
    return factor.T @ factor


class _PenalisedLogLoss:
    """The loss of (classes, m) weights on (m, n) kernel values, and its slope."""

    def __init__(self, training: Training, values: np.ndarray, penalty: np.ndarray) -> None:
        self._values, self._penalty = values, penalty
        self._log_shares = np.log(training.counts / len(training)).astype(np.float32)[:, None]
        self._true_cells = training.classes * len(training) + np.arange(len(training))
        self._sample_weights = training.weights.astype(np.float32)

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights @ self._values
        scores += self._log_shares
        scores -= scores.max(axis=0)
        true_scores = scores.ravel()[self._true_cells]
        errors = np.exp(np.maximum(scores, _LEAST_SCORE, out=scores), out=scores)
        totals = errors.sum(axis=0)
        errors *= self._sample_weights / totals
        errors.ravel()[self._true_cells] -= self._sample_weights
        pull = weights @ self._penalty
        loss = (
            np.vdot(np.log(totals) - true_scores, self._sample_weights) + np.vdot(pull, weights) / 2
        )
        return float(loss) + _LEAST_LOSS * len(totals), errors @ self._values.T + pull


def learned_axes(training: Training, axes: np.ndarray, rounds: int, seed: int) -> np.ndarray:
    """Stretch `axes` along the directions in which the posteriors change, and shrink the rest.

    Each round fits a small expansion, and multiplies the metric by the square root of its mean
    Fisher information, sum_c p_c (g_c - mean g)(g_c - mean g)' with g_c the gradient of class c's
    score. Unlike discriminant axes, this finds inputs that matter only in combination.
    """
    rng = np.random.default_rng(seed)
    training = training.thinned(_PILOT_SAMPLES, rng)
    probes = training.centred[rng.permutation(len(training))[:_PROBES]]
    for _ in range(rounds):
        *_, (pilot, offsets) = fit_expansions(
            training, axes, _PILOT_SHARPNESS, _PILOT_PENALTIES, _PILOT_KERNELS, seed
        )
        points = probes @ pilot.axes.T
        values = kernel_values(pilot.centres, points).astype(np.float64)
        scores = pilot.weights @ values + (offsets + np.log(training.counts))[:, None]
        posteriors = softmax(scores, axis=0)

        # The expectation over classes is a sum over the pairs of probe and class that are likely.
        classes, at = np.nonzero(posteriors > 0.01 * posteriors.max(axis=0))
        departures = pilot.weights[classes] - (posteriors.T @ pilot.weights)[at]
        pulls = departures * (values.T**2)[at]
        gradients = pulls @ pilot.centres - pulls.sum(axis=1)[:, None] * points[at]
        information = (gradients.T * posteriors[classes, at]) @ gradients
        strength, directions = np.linalg.eigh(information)
        axes = (directions * np.maximum(strength, 1e-12) ** 0.25).T @ pilot.axes
    return axes
