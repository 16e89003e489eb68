"""Gaussian means of images with gaps. A pixel's result does not depend on the block around it."""

from collections.abc import Sequence

import numpy as np

from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH, filled, load, load_from, store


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
    tiles = width // WIDTH + 2  # lanes that start at the last column still find values
    recent = np.zeros((size, tiles, WIDTH), np.float32)  # the last rows, with 0 in their gaps
    sums = np.zeros((2, tiles, WIDTH), np.float32)
    rows, down, along = recent.reshape(size, -1), sums[0].reshape(-1), sums[1].reshape(-1)
    for row in range(len(image)):
        values, counts, kept = image[row], valid[row], rows[row % size]
        for col in range(width):
            value = np.float32(values[col])
            kept[col] = value if counts[col] else np.float32(0)
        top = row - size + 1
        if top < 0:
            continue
        oldest = top % size
        for tile in range((width + WIDTH - 1) // WIDTH):
            total = filled(sums, 0)
            for tap in range(size):
                at = oldest + tap
                total += load(recent, at if at < size else at - size, tile) * taps[tap]
            store(sums, 0, tile, total)
        for tile in range((cols + WIDTH - 1) // WIDTH):
            total = filled(sums, 0)
            for tap in range(size):
                total += load_from(down, tile * WIDTH + tap) * taps[tap]
            store(sums, 1, tile, total)
        result, scale = out[top], scales[top]
        for col in range(cols):
            result[col] = along[col] * scale[col]
