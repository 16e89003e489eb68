"""Kernel logistic regression on a fixed number of round kernels."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import softmax

from rsindep.methods.classification.condense import class_clusters, squared_distances
from rsindep.methods.classification.terms import Expansion
from rsindep.methods.classification.training import Training

_STEPS = 15
_PILOT_SAMPLES = 4000
_PILOT_KERNELS = 128
_PILOT_ROUNDS = 3
_PROBES = 600
_RIDGE = 1e-3  # on the weights themselves; it keeps them small enough for single precision


def fit_expansions(
    training: Training,
    axes: np.ndarray,
    sharpness: float,
    penalties: Sequence[float],
    budget: int,
    seed: int,
) -> Iterator[tuple[Expansion, np.ndarray]]:
    """Yield an expansion and its class offsets for each of the falling `penalties`.

    The kernels exp(-|z - centre|^2) sit at cluster means, and z is scaled to a total variance of
    `sharpness`. With K their values at each other's centres, the weights w minimise the summed log
    loss plus penalty/2 * w'Kw, which does not depend on how many kernels stand for the samples.
    The scores are log likelihood ratios: the training shares of the classes are taken out.
    """
    axes = axes * np.sqrt(sharpness / max(training.coordinates(axes).var(axis=0).sum(), 1e-12))
    points = training.coordinates(axes)
    clusters = class_clusters(training, points, budget, 1, seed)
    centres = np.array([points[rows].mean(axis=0) for own in clusters for rows in own])
    values = kernel_values(points, centres)
    level = values.mean(axis=0)
    values -= level

    # In this basis the penalty is a plain sum of squares and the features are uncorrelated.
    roughness = kernel_values(centres, centres) + _RIDGE * np.eye(len(centres))
    energy, basis = eigh((values.T @ values).astype(float), roughness)
    features = np.column_stack([values @ basis.astype(np.float32), np.ones(len(points), "f4")])
    energy = np.append(np.maximum(energy, 0), len(points))
    log_shares = np.log(training.counts / len(training))
    weights = np.zeros((len(log_shares), len(energy)))
    for penalty in penalties:
        weights = _descend(features, training.classes, log_shares, energy, penalty, weights)
        at_centres = weights[:, :-1] @ basis.T
        expansion = Expansion(
            training.bands, training.knees, training.origin, axes, centres, at_centres
        )
        yield expansion, weights[:, -1] - at_centres @ level


def kernel_values(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    # The cap keeps products of values clear of subnormal numbers, which are slow.
    return np.exp(-np.minimum(squared_distances(points, centres), 30, dtype=np.float32))


def _descend(
    features: np.ndarray,
    classes: np.ndarray,
    log_shares: np.ndarray,
    energy: np.ndarray,
    penalty: float,
    start: np.ndarray,
) -> np.ndarray:
    """Take some L-BFGS steps, in units that give each weight about the same curvature."""
    unit = 1 / np.sqrt(0.03 * energy + penalty)
    truth = (classes, np.arange(len(classes)))
    base = log_shares.astype(np.float32)[:, None]

    def loss_and_slope(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.reshape(start.shape) * unit
        scores = np.ascontiguousarray((features @ weights.T.astype(np.float32)).T) + base
        scores -= scores.max(axis=0)
        errors = np.exp(np.maximum(scores, -30))
        total = errors.sum(axis=0)
        loss = (np.log(total) - scores[truth]).sum(dtype=float) + penalty / 2 * (weights**2).sum()
        errors /= total
        errors[truth] -= 1
        return loss, ((errors @ features + penalty * weights) * unit).ravel()

    options = {"maxiter": _STEPS, "maxcor": 6, "ftol": 1e-5}
    found = minimize(
        loss_and_slope, (start / unit).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return found.x.reshape(start.shape) * unit


def learned_axes(training: Training, axes: np.ndarray, seed: int) -> np.ndarray:
    """Stretch `axes` along the directions in which the posteriors change, and shrink the rest.

    Each round fits a small expansion, and multiplies the metric by the square root of its mean
    Fisher information, sum_c p_c (g_c - mean g)(g_c - mean g)' with g_c the gradient of class c's
    score. Unlike discriminant axes, this finds inputs that matter only in combination.
    """
    rng = np.random.default_rng(seed)
    training = training.thinned(_PILOT_SAMPLES, rng)
    probes = training.centred[rng.permutation(len(training))[:_PROBES]]
    for _ in range(_PILOT_ROUNDS):
        *_, (pilot, offsets) = fit_expansions(
            training, axes, 1.5, (0.1, 0.02), _PILOT_KERNELS, seed
        )
        points = probes @ pilot.axes.T
        values = kernel_values(points, pilot.centres)
        scores = pilot.weights @ values.T
        posteriors = softmax(scores + (offsets + np.log(training.counts))[:, None], axis=0)
        information, mean = np.zeros((len(axes), len(axes))), np.zeros_like(points)
        for weights, score, posterior in zip(pilot.weights, scores, posteriors, strict=True):
            gradient = (values * weights) @ pilot.centres - score[:, None] * points
            information += (gradient.T * posterior) @ gradient
            mean += posterior[:, None] * gradient
        strength, directions = np.linalg.eigh(information - mean.T @ mean)
        axes = (directions * np.maximum(strength, 1e-12) ** 0.25).T @ pilot.axes
    return axes
