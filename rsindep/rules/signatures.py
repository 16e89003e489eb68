"""A pixel's signature has one bit for each rule that covers it. Equal signatures are one cell.

Signatures are (words, n) uint32, with rule i in bit i % 32 of word i // 32.
"""

from dataclasses import dataclass

import numpy as np

from rsindep.methods.pooling.statements import refuse_too_many_cells
from rsindep.numerics.jit import compiled

# Pooling works cell by cell, and should take about a minute at most.
MAX_CELLS = 500_000
WORD = 32
# A table that is at most a quarter full finds nearly every cell in its first slot.
_SLOTS_A_CELL = 4


def all_rules(n_rules: int, n: int) -> np.ndarray:
    """Signatures of `n` pixels that every rule covers."""
    words = [2 ** min(n_rules - first, WORD) - 1 for first in range(0, n_rules, WORD)]
    signatures = np.empty((len(words), n), np.uint32)
    signatures[:] = np.array(words, np.uint32)[:, None]
    return signatures


def as_flags(signatures: np.ndarray, n_rules: int) -> np.ndarray:
    """Boolean (n, rules).

    >>> as_flags(np.array([[1, 6]], np.uint32), 3).astype(int).tolist()
    [[1, 0, 0], [0, 1, 1]]
    """
    octets = np.ascontiguousarray(signatures.T, "<u4").view(np.uint8)
    return np.unpackbits(octets, axis=1, count=n_rules, bitorder="little").view(bool)


class CellTable:
    """A hash table that numbers signatures as they first come.

    `pandas.factorize` keeps no table between calls, and takes 3 to 18 times as long here.
    """

    def __init__(self, words: int, capacity: int) -> None:
        capacity = min(capacity, MAX_CELLS)
        self._slots = np.zeros(1 << max(_SLOTS_A_CELL * capacity, 2**16).bit_length(), np.int32)
        self._keys = np.zeros((capacity, words), np.uint32)
        self.size = 0

    @property
    def signatures(self) -> np.ndarray:
        return self._keys[: self.size].T.copy()

    def add(self, signatures: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """The cell of each `wanted` signature."""
        cells, self.size = self._numbered(signatures, wanted, self._keys)
        refuse_too_many_cells(self.size, len(self._keys))  # a full table leaves `cells` unset
        return cells

    def find(self, signatures: np.ndarray, wanted: np.ndarray) -> np.ndarray | None:
        """The same without adding, so threads may share it. None if any signature is new."""
        cells, size = self._numbered(signatures, wanted, self._keys[: self.size])
        return cells if size == self.size else None

    def _numbered(
        self, signatures: np.ndarray, wanted: np.ndarray | None, keys: np.ndarray
    ) -> tuple[np.ndarray, int]:
        wanted = np.ones(signatures.shape[1], bool) if wanted is None else wanted
        cells = np.empty(np.count_nonzero(wanted), np.int32)
        # The kernel can write, so numba refuses the read-only arrays that a worker may receive.
        slots, keys = (np.require(array, requirements="W") for array in (self._slots, keys))
        return cells, _number(signatures, wanted, slots, keys, self.size, cells)


@dataclass(frozen=True)
class CellSizes:
    """Distinct signatures, and how many pixels have each."""

    signatures: np.ndarray
    pixels: np.ndarray

    def __add__(self, other: "CellSizes") -> "CellSizes":
        both = np.hstack([self.signatures, other.signatures])
        table = CellTable(*both.shape)
        pixels = np.bincount(table.add(both), np.concatenate([self.pixels, other.pixels]))
        return CellSizes(table.signatures, pixels.astype(np.int64))

    def in_order(self) -> "CellSizes":
        """Sorted, so that chunks leave no trace. The first is always the cell that has no rule."""
        uncovered = CellSizes(np.zeros((len(self.signatures), 1), np.uint32), np.zeros(1, np.int64))
        cells = self + uncovered
        order = np.lexsort(cells.signatures)
        return CellSizes(np.ascontiguousarray(cells.signatures[:, order]), cells.pixels[order])


@compiled
def _number(
    signatures: np.ndarray,
    wanted: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    size: int,
    cells: np.ndarray,
) -> int:
    """Open addressing; a slot holds its cell plus 1. Returns the new size, or more if full."""
    words, last = len(signatures), np.uint64(len(slots) - 1)
    done = 0
    for i in range(len(wanted)):
        if not wanted[i]:
            continue
        mixed = np.uint64(0)
        for word in range(words):
            mixed = (mixed ^ np.uint64(signatures[word, i])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(40)
        slot = mixed & last
        while True:
            cell = slots[slot] - 1
            if cell < 0:
                if size == len(keys):
                    return size + 1
                for word in range(words):
                    keys[size, word] = signatures[word, i]
                cell, size = size, size + 1
                slots[slot] = size
                break
            word = 0
            while word < words and keys[np.uint32(cell), word] == signatures[word, i]:
                word += 1
            if word == words:
                break
            slot = (slot + np.uint64(1)) & last
        cells[np.uint64(done)] = cell
        done += 1
    return size


@compiled
def count_cells(cells: np.ndarray, pixels: np.ndarray) -> None:
    for cell in cells:
        pixels[np.uint32(cell)] += 1
