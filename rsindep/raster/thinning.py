"""Regular subsets of a scene's pixels, which are the same for any chunking."""

import math
from dataclasses import dataclass

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from rsindep.raster.stack import Block, Stack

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
    rows, cols = ([slice(*span, stride) for span in axis] for axis in spans)

    def windows(array: da.Array) -> da.Array:
        return da.block([[array[row, col] for col in cols] for row in rows])

    pieces = stack.with_arrays(windows, stack.grid).blocks().map(Block.pixels).array
    return list(pieces.to_delayed(optimize_graph=False).ravel()), pieces.size
