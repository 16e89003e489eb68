"""A few Gaussian kernels that stand for many samples."""

from dataclasses import replace
from itertools import chain

import numpy as np

from rsindep.methods.classification.terms import Mixture
from rsindep.methods.classification.training import Training
from rsindep.methods.density.mixture import gaussian_factors
from rsindep.numerics.kmeans import cluster_members, k_means

_ROUNDS = 4
_SAMPLES_PER_KERNEL = 8
_TAIL = 40.0
_PILOT_AXES = 32
_SUBCLASSES = 96
_SAMPLES_PER_SUBCLASS = 16


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def class_clusters(
    training: Training, points: np.ndarray, budget: int, smallest: int, seed: int
) -> list[list[np.ndarray]]:
    """Split each class's rows into about `budget` clusters in all, by k-means on `points`.

    Classes share the budget by the square root of their size, and their clusters average at least
    `smallest` points.
    """
    rng = np.random.default_rng(seed)
    roots = np.sqrt(training.counts)
    quotas = np.minimum(np.round(budget * roots / roots.sum()), training.counts // smallest)
    if training.counts.sum() // smallest <= budget:
        quotas = training.counts // smallest
    return [
        _clusters(points, rows, max(int(quota), 1), rng)
        for rows, quota in zip(training.members, quotas, strict=True)
    ]


def _clusters(
    points: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    clusters = k_means(points[rows], count, rng, _ROUNDS)[1]
    return [rows[members] for members in cluster_members(clusters)]


def subclass_axes(training: Training, shrink: float, limit: int, seed: int) -> np.ndarray:
    """Return discriminant axes that separate the clusters of each class as well as the classes.

    Class means alone give one axis fewer than there are classes, and count the differences between
    a class's own kinds of cover as noise. A class too small to split stays whole.
    """
    pilot = training.coordinates(training.axes(0.3, discriminant=True, limit=_PILOT_AXES))
    by_class = class_clusters(training, pilot, _SUBCLASSES, _SAMPLES_PER_SUBCLASS, seed)
    labels = np.empty_like(training.classes)
    for label, rows in enumerate(chain.from_iterable(by_class)):
        labels[rows] = label
    return replace(training, classes=labels).axes(shrink, discriminant=True, limit=limit)


def condensed_mixture(
    training: Training, axes: np.ndarray, budget: int, seed: int, prior_samples: float = 5
) -> Mixture:
    """Give each cluster a kernel with its mean, its share of the class and its own covariance.

    The covariance is shrunk towards the pooled covariance of all clusters, as if that had been
    seen in `prior_samples` further samples. A budget of 0 gives one kernel a class.
    """
    points = training.coordinates(axes)
    by_class = class_clusters(training, points, budget, _SAMPLES_PER_KERNEL, seed)
    clusters = [points[rows] for own in by_class for rows in own]
    kernels = np.array([len(own) for own in by_class])
    sizes = np.array([len(cluster) for cluster in clusters])
    centres = np.array([cluster.mean(axis=0) for cluster in clusters])
    offsets = (cluster - centre for cluster, centre in zip(clusters, centres, strict=True))
    scatters = np.array([offset.T @ offset for offset in offsets])
    # The axes make classes about unit spheres, which serves where there is little to pool.
    sphere = np.diag(np.maximum(points.var(axis=0).clip(max=1), 1e-3))
    pooled = (scatters.sum(axis=0) + sphere) / (len(training) - len(clusters) + 1) + 1e-3 * sphere
    covariances = (scatters + prior_samples * pooled) / (sizes - 1 + prior_samples)[:, None, None]
    whiteners, log_peaks = gaussian_factors(covariances)
    return Mixture(
        training.bands,
        training.knees,
        training.origin,
        axes,
        centres,
        whiteners,
        shapes=np.arange(len(clusters)),
        log_peaks=log_peaks + np.log(sizes / np.repeat(training.counts, kernels)),
        starts=np.r_[0, np.cumsum(kernels)],
        power=np.array(1.0),
        tail=np.array(_TAIL),
    )
