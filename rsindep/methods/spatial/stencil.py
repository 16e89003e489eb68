"""A few pixels around a sample that stand for all those that smoothing would average.

Held-out accuracy needs the posteriors around each sample. The widest Gaussian covers 361 pixels,
and posteriors vary slowly enough for 49 of them to give its mean.
"""

import numpy as np

from rsindep.methods.spatial.smoothing import REACHES, taps
from rsindep.numerics.jit import vectorised

_STEPS = np.array([-6, -3, -1, 0, 1, 3, 6])  # closer together where the narrow Gaussians are

OFFSETS = np.stack(np.meshgrid(_STEPS, _STEPS, indexing="ij"), axis=-1).reshape(-1, 2)
"""(49, 2) steps in rows and columns."""
CENTRE = len(OFFSETS) // 2


def stencil_weights(sigma: int) -> np.ndarray:
    """The weight of each of the `OFFSETS`: a pixel's weight is shared by the nearest of them.

    >>> stencil_weights(0)[CENTRE], stencil_weights(2).sum().round(6)
    (np.float64(1.0), np.float64(1.0))
    """
    places = np.arange(-REACHES[sigma], REACHES[sigma] + 1)
    shares = np.array([np.interp(places, _STEPS, unit) for unit in np.eye(len(_STEPS))])
    along = shares @ taps(sigma)
    return np.outer(along, along).ravel() / along.sum() ** 2


def stencil_means(posteriors: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The (sigmas, classes, n) local means of (classes, pixels) posteriors, for all `REACHES`.

    `neighbours` is (n, 49), and holds each sample's pixels at the `OFFSETS`, or -1 for a gap.
    """
    weights = np.array([stencil_weights(sigma) for sigma in REACHES], np.float32)
    means = np.zeros((len(weights), len(neighbours), len(posteriors)), np.float32)
    _add_means(np.ascontiguousarray(posteriors.T, np.float32), neighbours, weights, means)
    return means.swapaxes(1, 2)


@vectorised
def _add_means(
    posteriors: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, means: np.ndarray
) -> None:
    for sample in range(len(neighbours)):
        for sigma in range(len(weights)):
            mean, total = means[sigma, sample], np.float32(0)
            for place in range(weights.shape[1]):
                pixel, weight = neighbours[sample, place], weights[sigma, place]
                if pixel >= 0 and weight > 0:
                    total += weight
                    for c in range(len(mean)):
                        mean[c] += weight * posteriors[pixel, c]
            for c in range(len(mean)):
                mean[c] /= total
