"""Malugin and Vasilkov's three rules, with a Gaussian kernel at every sample."""

import numpy as np

from rsindep.methods.classification.terms import Mixture
from rsindep.methods.classification.training import Training
from rsindep.methods.density.adaptive import adaptive_covariances
from rsindep.methods.density.mixture import gaussian_factors
from rsindep.notices import logger

# A pixel costs kernels times axes squared. Past these, a scene would take days.
MAX_AXES, MAX_KERNELS = 40, 20_000
_RIDGE = 1e-6  # of each variance: it gives a flat class a volume, and changes no other
# Local kernels are narrow, so they take only as much of the ridge as outweighs rounding.
_LOCAL_SHARE = 1e-3


def published_mixture(
    training: Training,
    kernel: str,
    bandwidth: float | None,
    neighbours: tuple[int | None, int | None],
    standardise: bool,
    seed: int,
) -> Mixture:
    """Return the class densities of rule A1 ("identity"), A2 ("class") or A3 ("local")."""
    axes = _axes(training, standardise)
    if len(training) > MAX_KERNELS:
        logger.warning(
            f"The {kernel} kernel uses a sample of at most {MAX_KERNELS:,} training pixels."
        )
    variance = training.coordinates(axes).var(axis=0)
    variance[variance == 0] = 1
    training = training.thinned(MAX_KERNELS, np.random.default_rng(seed))
    points = training.coordinates(axes)
    residuals = points - training.class_means(points)[training.classes]
    freedom = len(points) - len(training.counts) + 1
    pooled = (residuals.T @ residuals + np.diag(variance)) / freedom

    # Taken from all classes, as one class may not vary at all along an axis.
    ridge = _RIDGE * np.diag(variance)
    covariances = []
    for rows in training.members:
        n, p = len(rows), len(axes)
        if kernel == "identity":
            shape = np.eye(p)
        else:
            # Too few samples span no volume, so they borrow from the other classes.
            missing = max(p + 2 - n, 0)
            shape = (residuals[rows].T @ residuals[rows] + missing * pooled) / (n - 1 + missing)
            shape += ridge
        if kernel == "local" and len(np.unique(points[rows], axis=0)) > p + 1:
            covariances.append(
                adaptive_covariances(points[rows], *neighbours) + _LOCAL_SHARE * ridge
            )
        else:
            covariances.append(shape[None] * (bandwidth or n**-0.3) ** 2)

    firsts = np.cumsum([0, *map(len, covariances)])
    shapes = np.concatenate(
        [firsts[c] + np.arange(n) % len(covariances[c]) for c, n in enumerate(training.counts)]
    )
    whiteners, log_peaks = gaussian_factors(np.concatenate(covariances))
    return Mixture(
        training.bands,
        training.knees,
        training.origin,
        axes,
        points[np.concatenate(training.members)],
        whiteners,
        shapes,
        log_peaks[shapes] - np.repeat(np.log(training.counts), training.counts),
        starts=np.r_[0, np.cumsum(training.counts)],
        power=np.array(1.0),
        tail=np.array(0.0),
    )


def _axes(training: Training, standardise: bool) -> np.ndarray:
    """The bands themselves, or their principal axes if they are too many or are collinear."""
    varying = training.per_deviation > 0
    if not varying.any():
        return np.zeros((1, len(varying)))
    axes = np.diag(training.per_deviation if standardise else np.ones(len(varying)))[varying]
    directions = np.linalg.eigh(np.atleast_2d(np.cov(training.coordinates(axes).T)))[1]
    standard = np.atleast_2d(np.corrcoef(training.coordinates(axes).T))
    rank = int((np.linalg.eigvalsh(standard) > 1e-10).sum())
    if rank > MAX_AXES:
        logger.warning(
            f"The published kernels use the first {MAX_AXES} principal axes of {len(axes)} bands."
        )
    kept = min(rank, MAX_AXES)
    return axes if kept == len(axes) else directions[:, ::-1][:, :kept].T @ axes
