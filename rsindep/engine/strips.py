"""A block's valid pixels in runs of rows, each small enough to stay in the processor's cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

_VALUES = 2**19  # 4 MB as float64
_FEWEST_PIXELS = 1024  # with fewer, the calls would cost more than the arithmetic


@dataclass(frozen=True)
class Strip:
    """The `part` of all valid pixels that lies in some `rows`, and their index within those."""

    part: slice
    rows: slice
    where: np.ndarray | tuple[slice, slice]
    shape: tuple[int, ...]

    def take(self, images: Sequence[np.ndarray] | np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """The strip's pixels as (images, n)."""
        values = np.empty((len(images), *self.shape), dtype)
        for of_image, image in zip(values, images, strict=True):
            of_image[...] = image[self.rows][self.where]
        return values.reshape(len(images), -1)

    def put(self, values: np.ndarray, images: np.ndarray) -> None:
        """Undo `take`."""
        for of_image, image in zip(values, images, strict=True):
            image[self.rows][self.where] = of_image.reshape(self.shape)


def strips_of(valid: np.ndarray, values_a_pixel: int) -> Iterator[Strip]:
    """Cover the valid pixels, in row-major order."""
    counts = np.count_nonzero(valid, axis=1)
    starts, used = np.cumsum(counts) - counts, np.flatnonzero(counts)
    numbers = starts[used] // max(_VALUES // values_a_pixel, _FEWEST_PIXELS)
    for members in np.split(used, np.flatnonzero(np.diff(numbers)) + 1) if len(used) else ():
        rows = slice(members[0], members[-1] + 1)
        start, count = int(starts[rows.start]), int(counts[rows].sum())
        part = slice(start, start + count)
        left, right = np.flatnonzero(valid[rows].any(axis=0))[[0, -1]]
        box = rows.stop - rows.start, right + 1 - left
        if count == box[0] * box[1]:  # a rectangle is copied several times faster than a mask
            yield Strip(part, rows, np.s_[:, left : right + 1], box)
        else:
            yield Strip(part, rows, valid[rows], (count,))
