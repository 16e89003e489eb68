"""Gaussian means of images with gaps. A pixel's result does not depend on the block around it."""

from collections.abc import Sequence

import numpy as np

from rsindep.numerics.jit import compiled


def gaussian_taps(sigma: float, reach: int) -> np.ndarray:
    """The weights of the pixels from `reach` before a pixel to `reach` after it."""
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)


def local_means(
    images: Sequence[np.ndarray] | np.ndarray, valid: np.ndarray, taps: np.ndarray
) -> np.ndarray:
    """Return each image's weighted means over the valid pixels nearby, as float32.

    The result lacks the taps' reach on each side, and is 0 where no valid pixel is in reach.

    >>> image = np.array([[1, 2, 9]] * 3)
    >>> local_means([image], image < 9, np.ones(3, np.float32)).tolist()
    [[[1.5]]]
    """
    rows, cols = (size - len(taps) + 1 for size in valid.shape)
    out = np.empty((len(images), rows, cols), np.float32)
    valid = np.ascontiguousarray(valid)
    weights = np.empty((rows, cols), np.float32)
    _weighted_sums(valid.view(np.uint8), valid, taps, np.ones_like(weights), weights)
    scales = np.divide(1, weights, out=weights, where=weights > 0)
    for image, means in zip(images, out, strict=True):
        _weighted_sums(np.ascontiguousarray(image), valid, taps, scales, means)
    return out


@compiled
def _weighted_sums(
    image: np.ndarray, valid: np.ndarray, taps: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """Filter down the columns and then along the rows, and multiply by `scales`."""
    size, width, cols = len(taps), image.shape[1], scales.shape[1]
    recent = np.empty((size, width), np.float32)  # the last rows, with 0 in their gaps
    down, along = np.empty(width, np.float32), np.empty(cols, np.float32)
    for row in range(len(image)):
        values, counts, kept = image[row], valid[row], recent[row % size]
        for col in range(width):
            value = np.float32(values[col])
            kept[col] = value if counts[col] else np.float32(0)
        top = row - size + 1
        if top < 0:
            continue
        down[:], along[:] = 0, 0
        for tap in range(size):
            _add_scaled(down, recent[(top + tap) % size], taps[tap])
        for tap in range(size):
            _add_scaled(along, down[tap : tap + cols], taps[tap])
        result, scale = out[top], scales[top]
        for col in range(cols):
            result[col] = along[col] * scale[col]


@compiled
def _add_scaled(total: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]
