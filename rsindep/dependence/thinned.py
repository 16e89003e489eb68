"""Each band on a regular subset of its own valid pixels, small enough for the null.

A band keeps every 2^k-th row and column, counted from the grid's corner, for the least k that
leaves few enough pixels. Such subsets are nested, so any two bands meet on the coarser of theirs,
and neither chunks nor other bands can change which pixels that is.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.engine.block import Block

_MOST_CELLS = 2**20  # in the pixels' bounding box, which the null lays out nine times over


@dataclass(frozen=True, eq=False)
class Places:
    """Rows and columns, in row-major order, that are all multiples of `stride`."""

    stride: int
    rows: np.ndarray
    columns: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def key(self) -> bytes:
        """Equal for equal places."""
        return hashlib.sha256(np.append(self.flat, self.stride).tobytes()).digest()

    @property
    def flat(self) -> np.ndarray:
        return self.rows.astype(np.int64) << 32 | self.columns

    def mask(self) -> np.ndarray:
        """Where the places lie on the thinned grid, within their bounds."""
        if not len(self):
            return np.zeros((1, 1), bool)
        rows, columns = ((at - at.min()) // self.stride for at in (self.rows, self.columns))
        mask = np.zeros((rows.max() + 1, columns.max() + 1), bool)
        mask[rows, columns] = True
        return mask

    def fewer(self, most: int, least_stride: int) -> tuple["Places", np.ndarray]:
        """At most `most` of the places, in row-major order, and their numbers among these."""
        stride = least_stride
        while True:
            kept = np.flatnonzero((self.rows | self.columns) & (stride - 1) == 0)
            rows, columns = self.rows[kept], self.columns[kept]
            if len(kept) <= most and _cells(rows, columns, stride) <= _MOST_CELLS:
                order = np.argsort(Places(stride, rows, columns).flat, kind="stable")
                return Places(stride, rows[order], columns[order]), kept[order]
            stride *= 2


@dataclass(frozen=True)
class Thinned:
    """Bands with the same valid pixels: (bands, corners, n) stored values at their `places`.

    The first corner is the place itself. If there are four, the others are its neighbours in an
    aligned square of the full grid, or NaN, and show the finest detail.
    """

    places: Places
    values: np.ndarray

    def joined(self, other: "Thinned", most: int) -> "Thinned":
        stride = max(self.places.stride, other.places.stride)
        rows = np.concatenate([self.places.rows, other.places.rows])
        columns = np.concatenate([self.places.columns, other.places.columns])
        places, kept = Places(1, rows, columns).fewer(most, stride)
        return Thinned(places, np.concatenate([self.values, other.values], -1).take(kept, -1))


def thin(
    block: Block,
    bands: Sequence[int],
    valid: np.ndarray,
    row_numbers: np.ndarray,
    stride: int,
    most: int,
    corners: bool,
) -> Thinned:
    """A block's share. `row_numbers` says which row each of its rows counts as, or -1 for none."""
    left = block.window[1].start
    while True:
        rows = np.flatnonzero((row_numbers >= 0) & (row_numbers % stride == 0))
        first = -left % stride
        on_lattice = valid[rows, first::stride]
        if np.count_nonzero(on_lattice) <= most:
            break
        stride *= 2
    at_row, at_column = np.nonzero(on_lattice)
    rows, columns = rows[at_row], first + at_column * stride
    numbers = row_numbers[rows].astype(np.int32), (left + columns).astype(np.int32)
    places, kept = Places(1, *numbers).fewer(most, stride)
    rows, columns = rows[kept], columns[kept]
    # Blocks start at even rows and columns, so a square leaves its block only at the grid's edge.
    steps = np.array([(0, 0), (0, 1), (1, 0), (1, 1)] if corners else [(0, 0)])
    rows, columns = rows ^ steps[:, :1], columns ^ steps[:, 1:]
    inside = (rows < valid.shape[0]) & (columns < valid.shape[1])
    square = rows * inside, columns * inside
    dtype = np.result_type(np.float32, *(block.bands[band].dtype for band in bands))
    values = np.array([block.bands[band][square] for band in bands], dtype)
    values[:, ~(inside & valid[square])] = np.nan
    return Thinned(places, values)


def meeting(places: Sequence[Places]) -> tuple[Places, list[np.ndarray | slice]]:
    """The places that all have, and their numbers in each."""
    if len({each.key for each in places}) == 1:
        return places[0], [slice(None)] * len(places)
    flats = [each.flat for each in places]
    common = flats[0]
    for flat in flats[1:]:
        common = np.intersect1d(common, flat, assume_unique=True)
    numbers = [np.searchsorted(flat, common) for flat in flats]
    stride = max(each.stride for each in places)
    return Places(stride, places[0].rows[numbers[0]], places[0].columns[numbers[0]]), [*numbers]


def _cells(rows: np.ndarray, columns: np.ndarray, stride: int) -> int:
    if not len(rows):
        return 0
    return (int(np.ptp(rows)) // stride + 1) * (int(np.ptp(columns)) // stride + 1)
