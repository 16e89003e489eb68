"""Coding a band into levels of about equal mass, and counting tables of two bands' levels."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.methods.density.combs import cluster_starts
from rsindep.numerics.jit import compiled

MAX_LEVELS = 255  # with one more for a missing pixel, a level is a byte
_HEAVY = 4  # a value with this many levels' share of the pixels gets a level to itself
_OVERFULL = 8  # levels' shares in one level: too coarse to follow the density there
_GUESSES = 2**16  # so many that few straddle an edge, even in skewed radar intensities


def level_count(pixels: int, most: int = MAX_LEVELS) -> int:
    """The power of two that comes nearest to one pixel a cell in a pair's table."""
    return min(max(2 ** round(math.log2(max(pixels, 1)) / 2), 16), most)


class _Coder(ABC):
    def code(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Each value's level. Integers are looked up, if they outnumber their type's values."""
        out = np.empty(len(values), np.uint8) if out is None else out
        if values.dtype.kind not in "iu" or len(values) <= 256**values.itemsize:
            self._fill(values, out)
            return out
        unsigned = np.dtype(f"u{values.itemsize}")
        if values.dtype not in self._tables:
            every = np.arange(256**values.itemsize, dtype=unsigned).view(values.dtype)
            self._tables[values.dtype] = self.code(every)
        _look_up(values.view(unsigned), self._tables[values.dtype], out)
        return out

    @abstractmethod
    def _fill(self, values: np.ndarray, out: np.ndarray) -> None: ...

    @cached_property
    def _tables(self) -> dict[np.dtype, np.ndarray]:
        return {}


@dataclass(frozen=True)
class Levels(_Coder):
    """A value's level is the number of `edges` at or below it.

    The edges are values of the sample, so an increasing transform leaves the codes as they are.
    `shares` are the sample's in each level.

    >>> Levels.of(np.arange(100), 4).code(np.array([0.0, 24.5, 25, 99, 1e9]))
    array([0, 0, 1, 3, 3], dtype=uint8)
    """

    edges: np.ndarray
    count: int
    shares: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray, count: int, merge_combs: bool = True) -> "Levels":
        distinct, counts = np.unique(sample, return_counts=True)
        distinct = distinct.astype(np.float64)
        clusters = cluster_starts(distinct, counts) if merge_combs else np.arange(len(distinct))
        lowest, highest = distinct[clusters], np.maximum.reduceat(distinct, clusters)
        ties = np.add.reduceat(counts, clusters)
        mid_ranks = (np.cumsum(ties) - ties / 2) / len(sample)
        starts = lowest[1:][np.diff(np.floor(mid_ranks * count)) > 0]
        # Fenced off, so that values which the sample missed are not taken for a heavy one.
        heavy = lowest[(ties * count >= _HEAVY * len(sample)) & (lowest == highest)]
        edges = np.unique(np.concatenate([starts, heavy, np.nextafter(heavy, np.inf)]))
        levels = np.searchsorted(edges, distinct, side="right")
        return cls(edges, count, np.bincount(levels, counts, count) / len(sample))

    def _fill(self, values: np.ndarray, out: np.ndarray) -> None:
        if len(values) <= _GUESSES or len(self.edges) <= 2:
            out[:] = np.searchsorted(self.edges, values, side="right")
            return
        low, high = self.edges[0], self.edges[-1]
        fenced = np.concatenate([[-np.inf], self.edges, [np.inf]])
        _search(values, fenced, self._guesses, low, (_GUESSES - 1) / (high - low), out)

    @cached_property
    def _guesses(self) -> np.ndarray:
        return self.code(np.linspace(self.edges[0], self.edges[-1], _GUESSES))

    def suit(self, sample: np.ndarray) -> bool:
        """Whether no level holds far more of another sample than it was meant to."""
        codes = self.code(np.sort(sample))  # a search is far quicker in order
        shares = np.bincount(codes, minlength=self.count) / len(sample)
        return bool(np.all(shares <= np.maximum(_OVERFULL / self.count, 2 * self.shares)))


@dataclass(frozen=True)
class ClassLevels(_Coder):
    """A level for each class code of a sample, from the commonest down, and one for all others.

    >>> ClassLevels.of(np.array([42, 7, 7])).code(np.array([7, 42, 8]))
    array([0, 1, 2], dtype=uint8)
    """

    codes: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "ClassLevels":
        codes, first, counts = np.unique(sample, return_index=True, return_counts=True)
        return cls(codes, np.argsort(np.lexsort((first, -counts))))

    @property
    def count(self) -> int:
        return len(self.codes) + 1

    def _fill(self, values: np.ndarray, out: np.ndarray) -> None:
        at = np.searchsorted(self.codes[:-1], values)
        out[:] = np.where(self.codes[at] == values, self.levels[at], len(self.codes))

    def suit(self, sample: np.ndarray) -> bool:
        """Whether another sample has no class that this one lacks."""
        return bool(np.isin(sample, self.codes).all())


@compiled
def _look_up(values: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = table[values[i]]


@compiled
def _search(
    values: np.ndarray,
    fenced: np.ndarray,
    guesses: np.ndarray,
    low: float,
    scale: float,
    out: np.ndarray,
) -> None:
    """Start from the level of the nearest of evenly spaced values; it is nearly always right."""
    above, steps = fenced[1:], np.empty(len(values), np.uint16)
    for i in range(len(values)):  # by itself, this loop is vectorised
        steps[i] = np.int32(min(max((values[i] - low) * scale, 0.0), _GUESSES - 1.0))
    for i in range(len(values)):
        value, level = np.float64(values[i]), np.uint64(guesses[steps[i]])
        level += np.uint64(value >= above[level])
        if not fenced[level] <= value < above[level]:
            level = np.uint64(np.searchsorted(above, value, side="right"))
        out[i] = level


@compiled
def add_pair_counts(codes: np.ndarray, pairs: np.ndarray, tables: np.ndarray) -> None:
    """Add the pixels of (bands, n) `codes` to the square table of each of the `pairs` of bands."""
    side = np.uint32(tables.shape[1])
    # Bytes, which carry into the table when they overflow, stay in the first-level cache.
    low_bytes = np.zeros(side * side, np.uint8)
    for pair in range(len(pairs)):
        a, b = codes[pairs[pair, 0]], codes[pairs[pair, 1]]
        cells = tables[pair].reshape(-1)
        # Neighbours often fall in one cell, and would wait for each other's count.
        quarter = len(a) // 4
        for i in range(quarter):
            for part in range(4):
                at = np.uint64(i + part * quarter)
                cell = np.uint32(a[at] * side + b[at])
                low_bytes[cell] += np.uint8(1)
                if low_bytes[cell] == 0:
                    cells[cell] += np.uint32(256)
        for i in range(len(cells)):
            cells[i] += low_bytes[i]
            low_bytes[i] = 0
        for i in range(4 * quarter, len(a)):
            cells[np.uint32(a[i] * side + b[i])] += np.uint32(1)


@compiled
def add_cell_values(a: np.ndarray, b: np.ndarray, table: np.ndarray, total: np.ndarray) -> None:
    """Add to each pixel the table's value at its two levels."""
    for i in range(len(total)):
        total[i] += table[a[i], b[i]]
