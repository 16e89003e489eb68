"""Statistics for several bands that are each shifted on their own.

One table of k bands has too many cells to notice a few related bands among the rest. So every pair
and every triple gets its own table, beside one of all the bands split at their medians.
"""

import math
from itertools import combinations

import numpy as np

from rsindep.methods.independence.ranks import CLASSES
from rsindep.methods.independence.shifts import NO_PIXEL, Moves
from rsindep.methods.independence.tables import PAIR_STATISTICS, pair_statistics
from rsindep.numerics.jit import compiled

MAX_JOINT_BANDS = 32  # 4,960 triples
MAX_JOINT_SHIFTS = 1999  # each counts up to two million pixels
_MAX_WHOLE_TABLE_BANDS = 12  # 4,096 cells
_COUNTS_PER_SHIFT = 1_000_000  # for each size of subset; past it, a sample of the cells is counted
_LEAST_OVERLAP = 50  # pixels; a table of fewer is noise


class JointMeasure:
    """Measures three or more bands, each at its own offset.

    In a pair only the second band moves. Two mirrored bands can share a mirror line, and among
    many pairs some always would, which would count their pixels twice and blunt the test.
    """

    def __init__(self, classes: list[np.ndarray], moves: Moves, rng: np.random.Generator) -> None:
        self._extended = [moves.extend(band) for band in classes]
        bands, cells = len(classes), moves.cells
        cover = len(moves.positions) / len(cells)

        def counted(size: int) -> int:
            return min(
                len(cells), int(_COUNTS_PER_SHIFT / max(cover, 0.25)) // math.comb(bands, size)
            )

        def subsets(size: int) -> np.ndarray:
            return np.array(list(combinations(range(bands), size)))

        self._pairs = subsets(2), counted(2)
        self._larger = [
            (subsets(size), levels, counted(size))
            for size, levels in ((3, 4), (bands, 2))
            if size <= _MAX_WHOLE_TABLE_BANDS and counted(size) * cover**size >= _LEAST_OVERLAP
        ]
        most = max(group[-1] for group in (self._pairs, *self._larger))
        self._cells = rng.permutation(cells)[:most].astype(np.intp)
        self._unmoved = self._moved(np.zeros(bands, int))
        self.subsets = subsets(2).repeat(PAIR_STATISTICS, axis=0).tolist()
        self.subsets += [subset for group, *_ in self._larger for subset in group.tolist()]

    def __call__(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        statistics, overlaps = zip(*map(self._measure, offsets), strict=True)
        return np.array(statistics), np.array(overlaps)

    def _moved(self, offsets: np.ndarray) -> np.ndarray:
        bands = zip(self._extended, offsets, strict=True)
        return np.stack([band[offset:].take(self._cells) for band, offset in bands])

    def _measure(self, offsets: np.ndarray) -> tuple[np.ndarray, float]:
        moved = self._moved(offsets)
        pairs, counted = self._pairs
        both = np.concatenate([self._unmoved[:, :counted], moved[:, :counted]])
        tables = subset_tables(both, pairs + np.array([0, len(moved)]), CLASSES)
        of_pairs, overlaps = pair_statistics(tables.astype(np.float32))
        of_larger = [
            total_correlation(subset_tables(moved[:, :counted], subsets, levels))
            for subsets, levels, counted in self._larger
        ]
        return np.concatenate([of_pairs.ravel(), *of_larger]), overlaps.mean()


def subset_tables(classes: np.ndarray, subsets: np.ndarray, levels: int) -> np.ndarray:
    """For each row of `subsets`, the table of those bands with their classes merged into levels."""
    size = subsets.shape[1]
    cells = levels**size
    codes = (classes // (CLASSES // levels)).astype(np.uint32)
    codes[classes == NO_PIXEL] = cells
    tables = np.zeros((len(subsets), cells + 1), np.uint32)
    _count_subsets(codes, subsets, levels, tables)
    return tables[:, :cells].reshape(-1, *[levels] * size)


@compiled
def _count_subsets(codes: np.ndarray, subsets: np.ndarray, levels: int, tables: np.ndarray) -> None:
    """A missing pixel has a code that sends it past the table, to the spare last cell."""
    spare = np.uint32(tables.shape[1] - 1)
    cells = np.empty(codes.shape[1], np.uint32)
    for subset in range(len(subsets)):
        cells[:] = 0
        for band in subsets[subset]:
            code = codes[band]
            for pixel in range(len(cells)):
                cells[pixel] = min(np.uint32(cells[pixel] * np.uint32(levels) + code[pixel]), spare)
        table = tables[subset]
        for cell in cells:
            table[cell] += 1


def total_correlation(tables: np.ndarray) -> np.ndarray:
    """For each table, sqrt(n) times the excess of its margins' entropies over its own."""
    counts = np.maximum(tables.reshape(len(tables), -1).sum(axis=1), 1)
    axes = list(range(tables.ndim))
    margins = sum(_entropy(np.einsum(tables, axes, [0, axis]), counts) for axis in axes[1:])
    return np.sqrt(counts) * (margins - _entropy(tables, counts))


def _entropy(tables: np.ndarray, counts: np.ndarray) -> np.ndarray:
    cells = tables.reshape(len(tables), -1)
    return np.log(counts) - np.einsum("tc,tc->t", cells, np.log(np.maximum(cells, 1))) / counts
