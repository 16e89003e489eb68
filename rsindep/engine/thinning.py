"""Regular subsets of a scene's pixels, which are the same for any chunking."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from dask.delayed import Delayed

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, blocks_of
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

    def within(self, block: Block) -> tuple[np.ndarray, ...]:
        """An index of the block's rows and columns among these."""
        bounds = (self.top, self.bottom), (self.left, self.right)
        rows, cols = (
            np.arange(start + max(0, -((start - span.start) // self.stride)) * self.stride,
                      min(stop, span.stop), self.stride) - span.start
            for span, (start, stop) in zip(block.window, bounds, strict=True)
        )  # fmt: skip
        return np.ix_(rows, cols)

    def of(self, block: Block, inside: np.ndarray) -> Piece:
        """The block's share, at the pixels where `inside` is true."""
        lattice = self.within(block)
        kept = np.nonzero(inside[lattice])
        rows, cols = (at.ravel()[which] for at, which in zip(lattice, kept, strict=True))
        down = (rows + block.window[0].start - self.top) // self.stride
        across = (cols + block.window[1].start - self.left) // self.stride
        return down * self.shape[1] + across, block.pixels((rows, cols))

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
    pieces, pixels = [], 0
    for blocks, window in blocks_in_windows(scene):
        pieces += list(blocks.map(partial(_in_window, window=window)).array.to_delayed().ravel())
        pixels += math.prod(window.shape)
    return pieces, pixels


def blocks_in_windows(scene: Scene, by_band: bool = False) -> Iterator[tuple[Blocks, Thinning]]:
    """The blocks of each of those windows, and which of their pixels to take."""
    spans = []
    for size, side in zip(scene.grid.shape, _WINDOW_SHAPE, strict=True):
        starts = [size * sixths // 6 // side * side for sixths in (1, 3, 5)]
        spans.append([(at, at + side) for at in starts] if size > 4 * side else [(0, size)])
    area = math.prod(sum(stop - start for start, stop in axis) for axis in spans)
    stride = max(math.isqrt(area // _SAMPLED_PIXELS), 1)
    windows = [Thinning(stride, y[0], x[0], y[1], x[1]) for y in spans[0] for x in spans[1]]
    reach = Recipe.of(scene).reach
    for window in windows:
        part = scene.cropped(
            widened((slice(window.top, window.bottom), slice(window.left, window.right)), reach)
        )
        # Its corner in the cropped scene, which has a rim for the features to reach into.
        top, left = (min(at, reach) for at in (window.top, window.left))
        moved = Thinning(
            stride, top, left, top + window.bottom - window.top, left + window.right - window.left
        )
        yield blocks_of(part, by_band=by_band), moved


def chunks_within(chunks: Chunks, bounds: np.ndarray) -> np.ndarray:
    """Which chunks reach into any of the (top, left, bottom, right) rows of `bounds`."""
    top, left, bottom, right = bounds.T[:, :, None]
    y, x = (np.cumsum([0, *sizes]) for sizes in chunks)
    return ((y[1:] > top) & (y[:-1] < bottom)).T @ ((x[1:] > left) & (x[:-1] < right))


def _in_window(block: Block, window: Thinning) -> np.ndarray:
    return window.of(block, block.valid)[1]
