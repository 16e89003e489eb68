"""Regular subsets of a scene's pixels, which are the same for any chunking."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from dask.delayed import Delayed

from rsindep.engine.stack import Block, Stack
from rsindep.geo.chunks import Chunks

Piece = tuple[np.ndarray, np.ndarray]
"""Flat places on a thinned grid, and the (bands, n) values there."""

_GLANCE_WINDOW = 256, 2048
_GLANCE_PIXELS = 2**16


@dataclass(frozen=True)
class Thinning:
    """Every `stride`th row and column within the bounds."""

    stride: int
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        rows, cols = range(self.top, self.bottom), range(self.left, self.right)
        return len(rows[:: self.stride]), len(cols[:: self.stride])

    def of(self, block: Block, inside: np.ndarray) -> Piece:
        """The block's share, at the pixels where `inside` is true."""
        bounds = (self.top, self.bottom), (self.left, self.right)
        rows, cols = (
            np.arange(start + max(0, -((start - span.start) // self.stride)) * self.stride,
                      min(stop, span.stop), self.stride)
            for span, (start, stop) in zip(block.window, bounds, strict=True)
        )  # fmt: skip
        top, left = (span.start for span in block.window)
        kept = np.nonzero(inside[np.ix_(rows - top, cols - left)])
        rows, cols = rows[kept[0]], cols[kept[1]]
        places = (rows - self.top) // self.stride * self.shape[1] + (
            cols - self.left
        ) // self.stride
        return places, block.pixels((rows - top, cols - left))

    def assemble(self, pieces: list[Piece]) -> tuple[np.ndarray, np.ndarray]:
        """The (bands, n) values in row-major order, and the mask of where they lie."""
        places, values = joined(pieces)
        valid = np.zeros(self.shape, bool)
        valid.ravel()[places] = True
        return values, valid


def joined(pieces: list[Piece]) -> Piece:
    places = np.concatenate([place for place, _ in pieces])
    order = np.argsort(places)
    return places[order], np.hstack([values for _, values in pieces])[:, order]


def glance(stack: Stack) -> tuple[list[Delayed], int]:
    """Stored (bands, n) values from nine thinned windows, in pieces; and the pixels looked at.

    A small scene is thinned as a whole.
    """
    spans = []
    for size, side in zip(stack.grid.shape, _GLANCE_WINDOW, strict=True):
        starts = [size * sixths // 6 // side * side for sixths in (1, 3, 5)]
        spans.append([(at, at + side) for at in starts] if size > 4 * side else [(0, size)])
    area = math.prod(sum(stop - start for start, stop in axis) for axis in spans)
    stride = max(math.isqrt(area // _GLANCE_PIXELS), 1)
    windows = [Thinning(stride, y[0], x[0], y[1], x[1]) for y in spans[0] for x in spans[1]]
    touched = chunks_within(stack.chunks, np.array([astuple(window)[1:] for window in windows]))
    pieces = stack.blocks().map(_in_windows, windows).array.to_delayed()[touched]
    return list(pieces), sum(math.prod(window.shape) for window in windows)


def chunks_within(chunks: Chunks, bounds: np.ndarray) -> np.ndarray:
    """Which chunks reach into any of the (top, left, bottom, right) rows of `bounds`."""
    top, left, bottom, right = bounds.T[:, :, None]
    y, x = (np.cumsum([0, *sizes]) for sizes in chunks)
    return ((y[1:] > top) & (y[:-1] < bottom)).T @ ((x[1:] > left) & (x[:-1] < right))


def _in_windows(block: Block, windows: list[Thinning]) -> np.ndarray:
    return np.hstack([window.of(block, block.valid)[1] for window in windows])
