"""Sums over pairs of points, in blocks that can run anywhere and are merged in a fixed order.

Equal rows are merged into weighted points and sorted by their first band, so the partners of a
point are the run of points after it that lie within reach in that band.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rsindep.numerics.jit import compiled, vectorised

Run = Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], list[Any]]
"""`run(function, shared, items)` gives `function(shared, item)` for each item, in order."""

PointRange = tuple[int, int]

_BLOCKS = 8  # tasks of equal work; fixed, so that the sums do not depend on the workers
TABLE_WIDTH = 32  # float32 entries: two vector registers
_TILE = 1024  # partners handled at once, so that their products stay in the first-level cache


def run_serially(function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list:
    """The `Run` that needs no scheduler."""
    return [function(shared, item) for item in items]


def merge_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows in lexical order, their counts, and each row's place among them."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    place = np.empty(len(rows), np.int64)
    place[order] = np.cumsum(is_new) - 1
    return ordered[is_new], np.bincount(place), place


@dataclass(frozen=True)
class Sweep:
    """Weighted points, band by band. Point i is paired with the points from i + 1 to `ends[i]`."""

    bands: np.ndarray
    weights: np.ndarray
    ends: np.ndarray

    @classmethod
    def within(cls, reach: float, rows: np.ndarray, weights: np.ndarray) -> "Sweep":
        """Pair the sorted `rows` that are at most `reach` apart in the first band."""
        bands = np.ascontiguousarray(rows.T)
        ends = np.searchsorted(bands[0], bands[0] + reach, side="right")
        return cls(bands, weights.astype(np.float64), ends)

    @property
    def partners(self) -> np.ndarray:
        return self.ends - np.arange(1, len(self.ends) + 1)

    def blocks(self) -> list[PointRange]:
        """Ranges of points that hold about equally many pairs."""
        work = np.cumsum(self.partners + 1)
        cuts = np.searchsorted(work, work[-1] * np.arange(1, _BLOCKS) / _BLOCKS)
        return list(pairwise([0, *cuts.tolist(), len(work)]))


def neighbour_sums(
    samples: Sequence[tuple[np.ndarray, np.ndarray]], run: Run = run_serially
) -> list[np.ndarray]:
    """For each (rows, half-widths), each row's sum over the other rows of prod max(1 - u^2, 0).

    u is the difference between two rows in half-widths. All the samples share one set of tasks.

    >>> neighbour_sums([(np.array([[0.0], [0.0], [1.0], [9.0]]), np.array([2.0]))])
    [array([1.75, 1.75, 1.5 , 0.  ])]
    """
    sweeps, places = [], []
    for rows, widths in samples:
        points, counts, place = merge_rows(rows)
        sweeps.append((Sweep.within(widths[0], points, counts), widths))
        places.append(place)
    items = list(zip(*(sweep.blocks() for sweep, _ in sweeps), strict=True))
    parts = zip(*run(_neighbour_blocks, sweeps, items), strict=True)
    return [
        sum(blocks, sweep.weights - 1)[place]
        for blocks, (sweep, _), place in zip(parts, sweeps, places, strict=True)
    ]


def _neighbour_blocks(
    sweeps: list[tuple[Sweep, np.ndarray]], blocks: Sequence[PointRange]
) -> list[np.ndarray]:
    return [
        _add_neighbours(sweep.bands, sweep.weights, sweep.ends, widths, *block)
        for (sweep, widths), block in zip(sweeps, blocks, strict=True)
    ]


@vectorised
def _add_neighbours(
    bands: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    widths: np.ndarray,
    first: int,
    last: int,
) -> np.ndarray:
    sums = np.zeros(len(weights))
    products = np.empty(_TILE)
    for i in range(first, last):
        for start in range(i + 1, ends[i], _TILE):
            stop = min(start + _TILE, ends[i])
            _products(bands, start, stop, bands[:, i], widths, products)
            theirs, their_weights, weight = sums[start:stop], weights[start:stop], weights[i]
            of_row = 0.0
            for j in range(stop - start):
                of_row += products[j] * their_weights[j]
                theirs[j] += products[j] * weight
            sums[i] += of_row
    return sums


@vectorised
def epanechnikov_sums(
    bands: np.ndarray, weights: np.ndarray, widths: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Each query row's weighted sum of prod max(1 - u^2, 0) over points sorted by band 0."""
    sums = np.zeros(len(queries))
    products = np.empty(_TILE)
    for i in range(len(queries)):
        first = np.searchsorted(bands[0], queries[i, 0] - widths[0])
        end = np.searchsorted(bands[0], queries[i, 0] + widths[0], side="right")
        for start in range(first, end, _TILE):
            stop = min(start + _TILE, end)
            _products(bands, start, stop, queries[i], widths, products)
            their_weights = weights[start:stop]
            total = 0.0
            for j in range(stop - start):
                total += products[j] * their_weights[j]
            sums[i] += total
    return sums


@vectorised
def _products(
    bands: np.ndarray, start: int, stop: int, point: np.ndarray, widths: np.ndarray, out: np.ndarray
) -> None:
    for j in range(stop - start):
        out[j] = 1.0
    for band in range(len(widths)):
        values, centre, width = bands[band, start:stop], point[band], widths[band]
        for j in range(stop - start):
            # Factored, so that a partner exactly on the edge of the support gets exactly 0.
            inside = max(width - abs(values[j] - centre), 0.0) / width
            out[j] *= inside * (2.0 - inside)


@vectorised
def nearest_distances(bands: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """From each probed point to its nearest other point, the largest difference in any band."""
    nearest = np.full(len(probes), np.inf)
    distances = np.empty(_TILE)
    for start in range(0, bands.shape[1], _TILE):
        count = min(_TILE, bands.shape[1] - start)
        for at, i in enumerate(probes):
            distances[:] = 0.0
            for band in range(len(bands)):
                values, centre = bands[band, start : start + count], bands[band, i]
                for j in range(count):
                    distances[j] = max(distances[j], abs(values[j] - centre))
            least = nearest[at]
            for j in range(count):
                if distances[j] < least and start + j != i:
                    least = distances[j]
            nearest[at] = least
    return nearest


def distance_counts(shared: tuple[Sweep, tuple[int, int]], block: PointRange) -> np.ndarray:
    """Tabulate a block's pairs by their distances in two integer-coded bands."""
    sweep, shape = shared
    counts = np.zeros(shape)
    _count_distances(sweep.bands[0], sweep.bands[1], sweep.weights, sweep.ends, *block, counts)
    return counts


@compiled
def _count_distances(
    leading: np.ndarray,
    other: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    first: int,
    last: int,
    counts: np.ndarray,
) -> None:
    reach = counts.shape[1]
    for i in range(first, last):
        x, y, weight = leading[i], other[i], weights[i]
        # Unsigned indices spare the loop its checks for negative ones.
        for j in range(np.uint64(i + 1), np.uint64(ends[i])):
            across = abs(other[j] - y)
            if across < reach:
                counts[np.uint64(leading[j] - x), np.uint64(across)] += weight * weights[j]


def table_sums(shared: tuple[Sweep, np.ndarray, int], block: PointRange) -> np.ndarray:
    """Sum over a block's pairs the product over bands of `tables[band, distance]`.

    A table's rows have TABLE_WIDTH entries, and its last row stands for any greater distance. With
    a stride above 1, the sum is estimated from that share of the pairs, evenly spread.
    """
    sweep, tables, stride = shared
    rows = np.ascontiguousarray(sweep.bands.T)
    return stride * _sum_tables(rows, sweep.weights, sweep.ends, tables, stride, *block)


@vectorised
def _sum_tables(
    rows: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    tables: np.ndarray,
    stride: int,
    first: int,
    last: int,
) -> np.ndarray:
    n_bands, beyond = tables.shape[0], tables.shape[1] - 1
    sums = np.zeros(TABLE_WIDTH)
    of_row = np.empty(tables.shape[2], np.float32)
    product = np.empty(tables.shape[2], np.float32)
    width = len(product)
    for i in range(first, last):
        of_row[:] = 0
        for j in range(np.uint64(i + 1 + i % stride), np.uint64(ends[i]), np.uint64(stride)):
            weight = np.float32(weights[j])
            distance = np.uint64(min(abs(rows[j, 0] - rows[i, 0]), beyond))
            for at in range(width):
                product[at] = weight * tables[0, distance, at]
            for band in range(1, n_bands):
                distance = np.uint64(min(abs(rows[j, band] - rows[i, band]), beyond))
                for at in range(width):
                    product[at] *= tables[band, distance, at]
            for at in range(width):
                of_row[at] += product[at]
        for at in range(width):
            sums[at] += weights[i] * of_row[at]
    return sums
