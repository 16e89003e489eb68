"""Pixels laid out for lanes: C-contiguous arrays of shape (tiles, rows, WIDTH)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH, filled, load, load_from, store, store_to

_CACHE_LINE = 64
_PIXELS_AT_ONCE = 8192  # fewer cost more in calls, and more no longer stay in the cache


def empty_tiles(count: int, rows: int, dtype: DTypeLike) -> np.ndarray:
    """Allocate tiles that start on a cache line, so that no load straddles two."""
    raw = np.empty(count * rows * WIDTH * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    skip = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return np.ndarray((count, rows, WIDTH), dtype, raw, skip)


def to_tiles(columns: np.ndarray) -> np.ndarray:
    """Cut (rows, n) into float64 tiles, and pad the last one with zeros."""
    return _tiles_of(_as_floats(columns), 0, columns.shape[1], np.float64)


def from_tiles(tiles: np.ndarray, n: int) -> np.ndarray:
    """Undo `to_tiles`.

    >>> from_tiles(to_tiles(np.eye(2)), 2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    columns = np.empty((tiles.shape[1], n), tiles.dtype)
    _scatter(tiles, 0, columns)
    return columns


def by_tiles(
    function: Callable[..., np.ndarray], out: np.ndarray, *given: np.ndarray, dtype: DTypeLike
) -> np.ndarray:
    """Fill (rows, n) `out` with a function of tiles of the `given` (rows, n) arrays."""
    arrays, n = list(map(_as_floats, given)), out.shape[1]
    for start in range(0, n, _PIXELS_AT_ONCE):
        tiles = [_tiles_of(x, start, min(_PIXELS_AT_ONCE, n - start), dtype) for x in arrays]
        result = function(*tiles)
        assert result.shape[:2] == (len(tiles[0]), len(out)), "the compiled loop checks nothing"
        _scatter(result, start, out)
    return out


def project(tiles: np.ndarray, matrix: np.ndarray, precision: DTypeLike = np.float64) -> np.ndarray:
    """Tiles of matrix @ pixel. Unlike BLAS, this rounds every pixel alike wherever it stands."""
    out = empty_tiles(len(tiles), len(matrix), precision)
    _project(tiles, np.ascontiguousarray(matrix), out)
    return out


@compiled
def four_from(first: int) -> tuple[np.uintp, np.uintp, np.uintp, np.uintp]:
    """Unsigned, so that indexing with them needs no check for a negative index."""
    return np.uintp(first), np.uintp(first + 1), np.uintp(first + 2), np.uintp(first + 3)


def _as_floats(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32 if array.dtype == np.float32 else np.float64)


def _tiles_of(columns: np.ndarray, start: int, count: int, dtype: DTypeLike) -> np.ndarray:
    tiles = empty_tiles(-(-count // WIDTH), len(columns), dtype)
    _gather(columns, start, tiles)
    return tiles


@compiled
def _project(tiles: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    zero, last = filled(tiles, 0), len(matrix) - 1
    for tile in range(len(tiles)):
        for row in range(0, len(matrix), 2):  # two rows share each load
            other, total, other_total = min(row + 1, last), zero, zero
            for band in range(matrix.shape[1]):
                value = load(tiles, tile, band)
                total += value * matrix[row, band]
                other_total += value * matrix[other, band]
            store(out, tile, row, total)
            store(out, tile, other, other_total)


@compiled
def _gather(columns: np.ndarray, start: int, tiles: np.ndarray) -> None:
    rows, n = columns.shape
    for tile in range(len(tiles)):
        first = start + tile * WIDTH
        for row in range(rows):
            if first + WIDTH <= n:
                store(tiles, tile, row, load_from(columns, row * n + first))
            else:
                for lane in range(WIDTH):
                    tiles[tile, row, lane] = columns[row, first + lane] if first + lane < n else 0


@compiled
def _scatter(tiles: np.ndarray, start: int, columns: np.ndarray) -> None:
    rows, n = columns.shape
    for row in range(rows):
        for tile in range(len(tiles)):
            first = start + tile * WIDTH
            if first + WIDTH <= n:
                store_to(columns, row * n + first, load(tiles, tile, row))
            else:
                for lane in range(n - first):
                    columns[row, first + lane] = tiles[tile, row, lane]
