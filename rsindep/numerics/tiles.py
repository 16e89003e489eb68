"""Pixels laid out for lanes: C-contiguous arrays of shape (tiles, rows, WIDTH)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH

_CACHE_LINE = 64
_PIXELS_AT_ONCE = 4096  # keeps the intermediate tiles in the second-level cache


def empty_tiles(count: int, rows: int, dtype: DTypeLike) -> np.ndarray:
    """Allocate tiles that start on a cache line, so that no load straddles two."""
    raw = np.empty(count * rows * WIDTH * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    skip = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return np.ndarray((count, rows, WIDTH), dtype, raw, skip)


def to_tiles(columns: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Cut (rows, n) into tiles, and pad the last one with zeros."""
    return _tiles_of(np.ascontiguousarray(columns, dtype), 0, columns.shape[1])


def from_tiles(tiles: np.ndarray, n: int) -> np.ndarray:
    """Undo `to_tiles`.

    >>> from_tiles(to_tiles(np.eye(2)), 2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    columns = np.empty((tiles.shape[1], n), tiles.dtype)
    _scatter(tiles, 0, columns)
    return columns


def by_tiles(
    function: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Fill (rows, n) `out` with a function of the float64 tiles of (bands, n) pixels."""
    pixels, n = np.ascontiguousarray(pixels, np.float64), out.shape[1]
    for start in range(0, n, _PIXELS_AT_ONCE):
        _scatter(function(_tiles_of(pixels, start, min(_PIXELS_AT_ONCE, n - start))), start, out)
    return out


def _tiles_of(columns: np.ndarray, start: int, count: int) -> np.ndarray:
    tiles = empty_tiles(-(-count // WIDTH), len(columns), columns.dtype)
    _gather(columns, start, tiles)
    return tiles


@compiled
def _gather(columns: np.ndarray, start: int, tiles: np.ndarray) -> None:
    for row in range(len(columns)):
        for tile in range(len(tiles)):
            values, lanes = columns[row][start + tile * WIDTH :], tiles[tile, row]
            if len(values) >= WIDTH:  # a fixed count needs no loop
                for lane in range(WIDTH):
                    lanes[lane] = values[lane]
            else:
                for lane in range(WIDTH):
                    lanes[lane] = values[lane] if lane < len(values) else 0


@compiled
def _scatter(tiles: np.ndarray, start: int, columns: np.ndarray) -> None:
    for row in range(len(columns)):
        for tile in range(len(tiles)):
            values, lanes = columns[row][start + tile * WIDTH :], tiles[tile, row]
            for lane in range(min(WIDTH, len(values))):
                values[lane] = lanes[lane]
