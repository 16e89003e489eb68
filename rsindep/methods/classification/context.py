"""Spatial context: each pixel's posteriors become a Gaussian average of its neighbours'."""

import numpy as np

from rsindep.numerics.jit import compiled

SIGMA = 2.0
REACH = 5
_PRIOR_DISCOUNT = 1 / 3
_WEIGHTS = np.exp(-0.5 * (np.arange(-REACH, REACH + 1) / SIGMA) ** 2).astype(np.float32)


def class_weights(priors: np.ndarray, priors_are_frequencies: bool) -> np.ndarray:
    """Neighbours add evidence, so the priors should count for less than at a single pixel.

    The shares of drawn polygons are no class frequencies, and discounting those does harm.
    """
    return np.maximum(priors, 1e-6) ** (-_PRIOR_DISCOUNT * priors_are_frequencies)


def smoothed(posteriors: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Smooth (classes, rows, cols) posteriors that are 0 at invalid pixels, and weigh them.

    The result lacks `REACH` pixels on each side, and sums to 1 over classes where any neighbour is
    valid. Each sum runs in a fixed order, so a pixel's result does not depend on its block.
    """
    classes, rows, cols = posteriors.shape
    result = np.zeros((classes, rows - 2 * REACH, cols - 2 * REACH), np.float32)
    _smooth(posteriors, _WEIGHTS, class_weights.astype(np.float32), result)
    return result


@compiled
def _smooth(
    posteriors: np.ndarray, weights: np.ndarray, class_weights: np.ndarray, result: np.ndarray
) -> None:
    classes, rows, cols = result.shape
    column_sums = np.empty(posteriors.shape[2], np.float32)
    total = np.empty(cols, np.float32)
    for row in range(rows):
        total[:] = 1e-30
        for c in range(classes):
            column_sums[:] = 0
            out = result[c, row]
            for tap in range(len(weights)):
                _add_scaled(column_sums, posteriors[c, row + tap], weights[tap] * class_weights[c])
            for tap in range(len(weights)):
                _add_scaled(out, column_sums[tap : tap + cols], weights[tap])
            _add_scaled(total, out, np.float32(1))
        for c in range(classes):
            out = result[c, row]
            for col in range(cols):
                out[col] /= total[col]


@compiled
def _add_scaled(total: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]
