"""The pixels that a test counts: each band's own, within a class, and evenly over the sphere."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.sampling import STRATA
from rsindep.geo.grid import Grid
from rsindep.methods.independence.equal_area import equal_area_rows

Group = tuple[list[int], np.ndarray]
"""Bands, and the pixels that are valid in each of them alike."""


@dataclass(frozen=True)
class Ground:
    """A stratum is one class, or the whole scene if there are no `classes`.

    `row_numbers` is -1 for the rows that are left out. A pixel counts only where all the `given`
    bands are valid.
    """

    row_numbers: np.ndarray
    classes: int = 0
    given: Sequence[int] = ()

    def rows_of(self, block: Block) -> np.ndarray:
        return self.row_numbers[block.window[0]]

    def strata(self, block: Block) -> Iterator[tuple[int, list[Group]]]:
        """Each stratum with pixels in the block, and its bands by their valid pixels."""
        groups = _alike(block.band_validity)
        if self.given and len(groups) > 1:
            needed = reduce(np.logical_and, [block.band_validity[band] for band in self.given])
            groups = _alike([valid & needed for valid in block.band_validity])
        if not self.classes:
            yield 0, groups
            return
        for stratum in np.flatnonzero(np.bincount(block.layers[STRATA].ravel() + 1)[1:]).tolist():
            inside = block.layers[STRATA] == stratum
            yield stratum, [(bands, valid & inside) for bands, valid in groups]


def equal_area_row_numbers(grid: Grid) -> np.ndarray:
    """Number the rows, skipping some towards the poles of a grid in degrees."""
    kept = np.ones(grid.height, bool)
    if grid.in_degrees:
        rows = np.arange(grid.height) + 0.5
        latitudes = grid.to_ground(np.full(grid.height, grid.width / 2), rows)[1]
        kept = equal_area_rows(np.abs(np.cos(np.radians(latitudes))))
    return np.where(kept, np.cumsum(kept) - 1, -1)


def tally_of_any(block: Block) -> Counter[str]:
    """The block's tally, in which a pixel is "valid" if it is so in any band."""
    tally = block.tally.copy()
    if tally["valid"] < block.valid.size:
        tally["valid"] = int(np.count_nonzero(in_any(_alike(block.band_validity))))
    return tally


def in_any(groups: list[Group]) -> np.ndarray:
    return reduce(np.logical_or, [valid for _, valid in groups])


def _alike(validity: Sequence[np.ndarray]) -> list[Group]:
    """Most often all the bands have the same gaps, and one step serves them all."""
    if all(valid is validity[0] for valid in validity):
        return [(list(range(len(validity))), validity[0])]
    groups: dict[bytes, Group] = {}
    for band, valid in enumerate(validity):
        groups.setdefault(np.packbits(valid).tobytes(), ([], valid))[0].append(band)
    return list(groups.values())
