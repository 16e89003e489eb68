"""Local means and spreads of a scene's bands, at two scales."""

from collections.abc import Sequence

import numpy as np

from rsindep.numerics.jit import compiled
from rsindep.numerics.smoothing import LocalMean, gaussian_taps

SIGMAS = (1.5, 5.0)
"""In pixels. The first averages out noise, and the second spans a small field or a town block."""
REACH = 10
"""The Gaussians end at twice their sigma."""

MOST_MEANS = 10
"""More bands than this are averaged as their leading principal components, which hold the rest."""
SPREADS = 2
"""The components whose local spread is measured: roughly brightness and greenness."""

_LEAST_VARIANCE = 1e-4  # of a component's own; it is above what single precision gets wrong
_FARTHEST = 1e3  # in a component's deviations, so that squares of wild values stay finite


def n_axes(bands: int) -> int:
    return min(MOST_MEANS if bands > MOST_MEANS else SPREADS, bands)


def n_images(bands: int) -> int:
    return len(SIGMAS) * (min(bands, MOST_MEANS) + min(bands, SPREADS))


def principal_axes(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The origin and the (k, bands) axes that take (n, bands) samples to unit components."""
    origin, deviations = samples.mean(axis=0), samples.std(axis=0)
    deviations[deviations == 0] = 1
    standard = (samples - origin) / deviations
    variances, directions = np.linalg.eigh(standard.T @ standard / len(samples))
    axes = directions / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return origin, axes.T[::-1][: n_axes(len(origin))] / deviations


def neighbourhood_images(
    images: Sequence[np.ndarray], origin: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    """For each sigma, the local means and then the logarithms of the local spreads.

    Pixels that are NaN in any image do not count, and are NaN in the float32 result, as is the rim
    that a Gaussian cannot fill. Many images are averaged as their components.
    """
    components = np.zeros((len(axes), *images[0].shape), np.float32)
    for image, level, weights in zip(images, origin, axes.T, strict=True):
        _add_band(np.ravel(image), level, weights.copy(), components.reshape(len(axes), -1))
    valid = np.isfinite(components[0])
    np.clip(components, -_FARTHEST, _FARTHEST, out=components)
    averaged = components if len(images) > MOST_MEANS else images
    spread = components[:SPREADS]

    out = np.empty((len(SIGMAS), len(averaged) + len(spread), *valid.shape), np.float32)
    out[..., :REACH, :] = out[..., -REACH:, :] = out[..., :REACH] = out[..., -REACH:] = np.nan
    if min(valid.shape) <= 2 * REACH:
        return out.reshape(-1, *valid.shape)
    sources, centre = [*averaged, *spread**2], np.full(valid.shape, np.nan, np.float32)
    for sigma, of_sigma in zip(SIGMAS, out, strict=True):
        mean = LocalMean(valid, gaussian_taps(sigma, round(2 * sigma)), keep_gaps=True)
        for image, means in zip(sources, of_sigma, strict=True):
            mean.write(image, means)
        for component, mean_square in zip(spread, of_sigma[len(averaged) :], strict=True):
            mean.write(component, centre)
            variance = np.maximum(mean_square - centre**2, 0, out=mean_square)
            variance += _LEAST_VARIANCE
            np.multiply(np.log(variance, out=variance), 0.5, out=variance)
    return out.reshape(-1, *valid.shape)


@compiled
def _add_band(band: np.ndarray, centre: float, weights: np.ndarray, components: np.ndarray) -> None:
    """Unlike BLAS, this rounds a pixel alike wherever it stands in a block."""
    for axis in range(len(weights)):
        component, weight = components[axis], weights[axis]
        for i in range(len(band)):
            component[i] += np.float32((band[i] - centre) * weight)
