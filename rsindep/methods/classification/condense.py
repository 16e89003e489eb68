"""A few Gaussian kernels that stand for many samples."""

import numpy as np

from rsindep.methods.classification.terms import Mixture
from rsindep.methods.classification.training import Training
from rsindep.methods.density.mixture import gaussian_factors
from rsindep.numerics.kmeans import cluster_members, k_means_by_class

_ROUNDS = 3  # of k-means: the centres only have to cover the class
_SAMPLES_PER_KERNEL = 8  # fewer would say nothing of a covariance
_TAIL = 40.0  # nats below its peak, where a density turns from Gaussian to a power law

# So many clusters give far more directions than are kept, each from a fairly steady mean.
_SUBCLASSES, _SAMPLES_PER_SUBCLASS = 160, 10
_PILOT_AXES, _PILOT_SHRINK = 32, 0.3


def class_clusters(
    training: Training, points: np.ndarray, budget: int, smallest: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster each class's `points`, and return about `budget` centres and each point's cluster.

    Classes share the budget by the square root of their size, and their clusters average at least
    `smallest` points.
    """
    quotas = training.counts // smallest
    if quotas.sum() > budget:
        roots = np.sqrt(training.counts)
        quotas = np.minimum(np.round(budget * roots / roots.sum()), quotas)
    rng, rounds = np.random.default_rng(seed), _ROUNDS if budget else 1
    return k_means_by_class(points, training.classes, np.maximum(quotas, 1), rng, rounds)


def subclass_axes(training: Training, shrink: float, limit: int, seed: int) -> np.ndarray:
    """Return discriminant axes that separate the clusters of each class as well as the classes.

    Class means alone give one axis fewer than there are classes, and count the differences between
    a class's own kinds of cover as noise. A class too small to split stays whole.
    """
    pilot = training.coordinates(training.axes(_PILOT_SHRINK, discriminant=True, limit=_PILOT_AXES))
    clusters = class_clusters(training, pilot, _SUBCLASSES, _SAMPLES_PER_SUBCLASS, seed)[1]
    return training.relabelled(clusters).axes(shrink, discriminant=True, limit=limit)


def condensed_mixture(
    training: Training, axes: np.ndarray, budget: int, seed: int, prior_samples: float = 5
) -> Mixture:
    """Give each cluster a kernel with its mean, its share of the class and its own covariance.

    The covariance is shrunk towards the pooled covariance of all clusters, as if that had been
    seen in `prior_samples` further samples. A budget of 0 gives one kernel a class.
    """
    points = training.coordinates(axes)
    centres, clusters = class_clusters(training, points, budget, _SAMPLES_PER_KERNEL, seed)
    sizes, class_of = np.bincount(clusters), np.empty(len(centres), np.int64)
    class_of[clusters] = training.classes
    offsets = points - centres[clusters]
    scatters = np.array([offsets[rows].T @ offsets[rows] for rows in cluster_members(clusters)])
    # The axes make classes about unit spheres, which serves where there is little to pool.
    sphere = np.diag(np.maximum(points.var(axis=0).clip(max=1), 1e-3))
    pooled = (scatters.sum(axis=0) + sphere) / (len(training) - len(centres) + 1) + 1e-3 * sphere
    covariances = (scatters + prior_samples * pooled) / (sizes - 1 + prior_samples)[:, None, None]
    whiteners, log_peaks = gaussian_factors(covariances)
    return Mixture(
        training.bands,
        training.knees,
        training.origin,
        axes,
        centres,
        whiteners,
        shapes=np.arange(len(centres)),
        log_peaks=log_peaks + np.log(sizes / training.counts[class_of]),
        starts=np.r_[0, np.cumsum(np.bincount(class_of))],
        power=np.array(1.0),
        tail=np.array(_TAIL),
    )
