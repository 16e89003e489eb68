"""A band's variation octave by octave, for asking at which scale two bands depend on each other.

The octave of scale w is a - b - c + d, for the means of the four w x w boxes of a square. Finer
variation averages out in the boxes, and coarser variation is nearly a plane, which cancels.
"""

from collections.abc import Iterator

import numpy as np

_LEAST_COVER = 0.75  # of a box; with less, its mean stands for another place than its middle
_BOXES_ACROSS = 8  # of the largest scale; with fewer, the shifts could decide nothing


def scales_of(shape: tuple[int, ...]) -> list[int]:
    """The scales that a grid has room for, in pixels.

    >>> scales_of((117, 300))
    [1, 2, 4, 8]
    """
    return [2**octave for octave in range((min(shape) // _BOXES_ACROSS).bit_length())]


def fine_octaves(image: np.ndarray, cell: int) -> np.ndarray:
    """For each whole cell of an image with NaN in gaps: its octaves below `cell`, and its mean.

    `cell` is a power of two, and each octave is taken once, in the cell's corner.

    >>> fine_octaves(np.array([[1.0, 0], [0, 3]]), 2).ravel()
    array([4., 1.])
    """
    rows, columns = (size // cell for size in image.shape)
    image = image[: rows * cell, : columns * cell]
    cover = np.isfinite(image).astype(np.float32)
    sums, layers = np.where(cover, image, 0), []
    for octave in range(cell.bit_length() - 1):
        step = cell >> octave
        corners = [(slice(y, None, step), slice(x, None, step)) for y in (0, 1) for x in (0, 1)]
        a, b, c, d = (_means(sums[at], cover[at], 4**octave) for at in corners)
        layers.append(a - b - c + d)
        sums, cover = _halved(sums), _halved(cover)
    return np.stack([*layers, _means(sums, cover, cell**2)])


def coarse_octaves(means: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The octaves of scales 1, 2, 4 and so on of a small image, each after the step of its grid.

    Squares overlap, a quarter of their side apart, which loses nothing of so smooth an image.
    """
    cover = np.isfinite(means).astype(float)
    sums = np.where(cover, means, 0.0)
    for scale in scales_of(means.shape):
        boxes, step = _means(sums, cover, scale**2), max(scale // 2, 1)
        down = boxes[scale:] - boxes[:-scale]
        yield step, (down[:, scale:] - down[:, :-scale])[::step, ::step]
        sums, cover = _doubled(sums, scale), _doubled(cover, scale)


def _means(sums: np.ndarray, cover: np.ndarray, pixels: int) -> np.ndarray:
    return sums / np.where(cover >= _LEAST_COVER * pixels, cover, np.nan)


def _halved(sums: np.ndarray) -> np.ndarray:
    down = sums[::2] + sums[1::2]
    return down[:, ::2] + down[:, 1::2]


def _doubled(sums: np.ndarray, side: int) -> np.ndarray:
    """From the sums of all boxes of one side to those of twice the side."""
    down = sums[side:] + sums[:-side]
    return down[:, side:] + down[:, :-side]
