"""Gaussian means of images with gaps. A pixel's result does not depend on the block around it."""

from collections.abc import Sequence

import numpy as np

from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH, filled, load, load_from, store
from rsindep.numerics.tiles import empty_tiles


def gaussian_taps(sigma: float, reach: int) -> np.ndarray:
    """The weights of the pixels from `reach` before a pixel to `reach` after it."""
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)


def inner_part(images: np.ndarray, rim: int) -> np.ndarray:
    """A view of one or several images without `rim` pixels on each side."""
    rows, cols = images.shape[-2:]
    return images[..., rim : rows - rim, rim : cols - rim]


def local_means(
    images: Sequence[np.ndarray] | np.ndarray, valid: np.ndarray, taps: np.ndarray
) -> np.ndarray:
    """Return each image's weighted means over the valid pixels nearby, as float32.

    The result lacks the taps' reach on each side, and is 0 where no valid pixel is in reach.

    >>> image = np.array([[1, 2, 9]] * 3)
    >>> local_means([image], image < 9, np.ones(3, np.float32)).tolist()
    [[[1.5]]]
    """
    mean = LocalMean(valid, taps)
    out = np.empty((len(images), *mean.shape), np.float32)
    for image, means in zip(images, out, strict=True):
        mean.write(image, means)
    return out


class LocalMean:
    """`local_means` for one image at a time. With `keep_gaps`, a pixel that is not valid is NaN."""

    def __init__(self, valid: np.ndarray, taps: np.ndarray, keep_gaps: bool = False) -> None:
        self._valid, self._taps = np.ascontiguousarray(valid), taps
        self.shape = tuple(size - len(taps) + 1 for size in valid.shape)
        tiles = valid.shape[1] // WIDTH + 2  # lanes that start at the last column still find values
        self._scratch = empty_tiles(len(taps) + 2, tiles, np.float32)
        self._scratch[:] = 0
        self._scales, weights = np.ones(self.shape, np.float32), np.empty(self.shape, np.float32)
        self.write(self._valid.view(np.uint8), weights)
        np.divide(1, weights, out=self._scales, where=weights > 0)
        if keep_gaps:
            self._scales[~inner_part(valid, len(taps) // 2)] = np.nan

    def write(self, image: np.ndarray, out: np.ndarray) -> None:
        """`out` is contiguous float32, of this `shape` or of the image's, whose rim then stays."""
        if image.shape != self._valid.shape or out.shape not in (self.shape, image.shape):
            raise ValueError("an image of another shape than its mask")
        image = np.ascontiguousarray(image)
        _weighted_sums(image, self._valid, self._taps, self._scales, self._scratch, out)


@compiled
def _weighted_sums(
    image: np.ndarray,
    valid: np.ndarray,
    taps: np.ndarray,
    scales: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filter down the columns and then along the rows, and multiply by `scales`.

    `scratch` holds the last rows, with 0 in their gaps, and then a row of each of the two sums.
    """
    size, width, cols = len(taps), image.shape[1], scales.shape[1]
    rows, rim = scratch.reshape(size + 2, -1), (out.shape[1] - cols) // 2
    down, along = rows[size], rows[size + 1]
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
            total = filled(scratch, 0)
            for tap in range(size):
                at = oldest + tap
                total += load(scratch, at if at < size else at - size, tile) * taps[tap]
            store(scratch, size, tile, total)
        for tile in range((cols + WIDTH - 1) // WIDTH):
            total = filled(scratch, 0)
            for tap in range(size):
                total += load_from(down, tile * WIDTH + tap) * taps[tap]
            store(scratch, size + 1, tile, total)
        result, scale = out[top + rim][rim:], scales[top]
        for col in range(cols):
            result[col] = along[col] * scale[col]
