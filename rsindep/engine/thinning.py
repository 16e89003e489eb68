"""Regular subsets of a scene's pixels, which are the same for any chunking."""

import math
from dataclasses import dataclass

import numpy as np
from dask.delayed import Delayed

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.halo import widened
from rsindep.geo.chunks import Chunks
from rsindep.scene.evaluation import Recipe
from rsindep.scene.scene import Scene

Piece = tuple[np.ndarray, np.ndarray]
"""Flat places on a thinned grid, and the (bands, n) values there."""

_WINDOW_SHAPE = 256, 2048  # lies within one chunk, whether the file is in strips or in tiles
_SAMPLED_PIXELS = 2**16  # gives quantiles to about half a percent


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


def sample_in_windows(scene: Scene) -> tuple[list[Delayed], int]:
    """Stored (bands, n) values from nine thinned windows, in pieces; and the pixels looked at.

    A small scene is thinned as a whole.
    """
    spans = []
    for size, side in zip(scene.grid.shape, _WINDOW_SHAPE, strict=True):
        starts = [size * sixths // 6 // side * side for sixths in (1, 3, 5)]
        spans.append([(at, at + side) for at in starts] if size > 4 * side else [(0, size)])
    area = math.prod(sum(stop - start for start, stop in axis) for axis in spans)
    stride = max(math.isqrt(area // _SAMPLED_PIXELS), 1)
    windows = [Thinning(stride, y[0], x[0], y[1], x[1]) for y in spans[0] for x in spans[1]]
    pieces, reach = [], Recipe.of(scene).reach
    for window in windows:
        part = scene.cropped(
            widened((slice(window.top, window.bottom), slice(window.left, window.right)), reach)
        )
        # Its corner in the cropped scene, which has a rim for the features to reach into.
        top, left = (min(at, reach) for at in (window.top, window.left))
        moved = Thinning(
            stride, top, left, top + window.bottom - window.top, left + window.right - window.left
        )
        pieces += list(blocks_of(part).map(_in_window, moved).array.to_delayed().ravel())
    return pieces, sum(math.prod(window.shape) for window in windows)


def chunks_within(chunks: Chunks, bounds: np.ndarray) -> np.ndarray:
    """Which chunks reach into any of the (top, left, bottom, right) rows of `bounds`."""
    top, left, bottom, right = bounds.T[:, :, None]
    y, x = (np.cumsum([0, *sizes]) for sizes in chunks)
    return ((y[1:] > top) & (y[:-1] < bottom)).T @ ((x[1:] > left) & (x[:-1] < right))


def _in_window(block: Block, window: Thinning) -> np.ndarray:
    return window.of(block, block.valid)[1]
