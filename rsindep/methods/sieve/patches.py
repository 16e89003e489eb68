"""The patches of a block of a class map: pixels of one class that are joined by their sides.

The work is done on runs, the stretches of one class along a row, which are far fewer than pixels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.numerics.jit import compiled


@dataclass(frozen=True, eq=False)
class ClassPatches:
    """A block's patches, numbered from 0, with each one's class code and size.

    A row of `runs` holds a run's row, first column and end. A row of `contacts` holds two patches
    that touch, and the `scan_order` of the place where they do. A pair may be listed many times.
    """

    shape: tuple[int, int]
    runs: np.ndarray
    patch_of_run: np.ndarray
    codes: np.ndarray
    sizes: np.ndarray
    contacts: np.ndarray

    @classmethod
    def of(
        cls, codes: np.ndarray, valid: np.ndarray, corner: tuple[int, int], row_sizes: np.ndarray
    ) -> "ClassPatches":
        """`corner` places the block in its map. `row_sizes` is a pixel's size in each map row."""
        top, left = corner
        runs, run_codes = _find_runs(np.ascontiguousarray(codes), np.ascontiguousarray(valid))
        patch_of_run, patch_codes, sizes, contacts = _join_runs(
            runs, run_codes, top, left, row_sizes
        )
        return cls(codes.shape, runs, patch_of_run, patch_codes, sizes, contacts)

    @cached_property
    def sides(self) -> list[np.ndarray]:
        """The patch at each pixel of the top, bottom, left and right side, or -1 in a gap."""
        height, width = self.shape
        rows, starts, ends = self.runs.T
        sides = [np.full(size, -1) for size in (width, width, height, height)]
        for side, in_row in zip(sides[:2], (rows == 0, rows == height - 1), strict=True):
            runs = self.runs[in_row] * np.array([0, 1, 1], np.int32)
            _paint(runs, self.patch_of_run[in_row], side[None])
        for side, at_end in zip(sides[2:], (starts == 0, ends == width), strict=True):
            side[rows[at_end]] = self.patch_of_run[at_end]
        return sides

    @cached_property
    def at_edge(self) -> np.ndarray:
        """The numbers of the patches that may go on in another block, in ascending order."""
        patches = np.unique(np.concatenate(self.sides))
        return patches[patches >= 0]

    def paint(self, patch_codes: np.ndarray, image: np.ndarray) -> None:
        """Write a code for each patch into an image of the block."""
        _paint(self.runs, patch_codes[self.patch_of_run], image)


@compiled
def scan_order(row: int | np.ndarray, col: int | np.ndarray, leftwards: int) -> int | np.ndarray:
    """When GDAL's sieve meets a pixel's upper (0) or left (1) neighbour. That settles ties."""
    return (row * 2**31 + col) * 2 + leftwards


@compiled
def connected_groups(count: int, links: np.ndarray) -> np.ndarray:
    """Number the groups that (n, 2) links make of `count` things, in order of their first members.

    >>> connected_groups(4, np.array([[3, 1]])).tolist()
    [0, 1, 2, 1]
    """
    parents = np.arange(count)
    for link in range(len(links)):
        a, b = _root(parents, links[link, 0]), _root(parents, links[link, 1])
        parents[max(a, b)] = min(a, b)
    groups = 0
    for i in range(count):  # a parent comes before its children, so it has its number by then
        if parents[i] == i:
            parents[i] = groups
            groups += 1
        else:
            parents[i] = parents[parents[i]]
    return parents


@compiled
def _root(parents: np.ndarray, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@compiled
def _find_runs(codes: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = codes.shape
    runs, run_codes = np.empty((codes.size, 3), np.int32), np.empty(codes.size, np.int64)
    breaks = np.zeros(width + 1, np.int32)
    count = 0
    for row in range(height):
        line, counts = codes[row], valid[row]
        found = 1
        for col in range(1, width):  # without a branch, which noisy maps would mispredict
            breaks[found] = col
            found += (line[col] != line[col - 1]) | (counts[col] != counts[col - 1])
        breaks[found] = width
        for i in range(found):
            start = breaks[i]
            if counts[start]:
                runs[count, 0], runs[count, 1], runs[count, 2] = row, start, breaks[i + 1]
                run_codes[count] = line[start]
                count += 1
    return runs[:count], run_codes[:count]


@compiled
def _join_runs(
    runs: np.ndarray, run_codes: np.ndarray, top: int, left: int, row_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    # Two rows of n and m runs overlap in fewer than n + m places.
    links, contacts = np.empty((2 * len(runs), 2), np.int32), np.empty((3 * len(runs), 3), np.int64)
    n_links = n_contacts = first_above = 0
    for run in range(len(runs)):
        row, start, end = runs[run, 0], runs[run, 1], runs[run, 2]
        while runs[first_above, 0] < row - 1 or (
            runs[first_above, 0] == row - 1 and runs[first_above, 2] <= start
        ):
            first_above += 1
        above = first_above
        while runs[above, 0] == row - 1 and runs[above, 1] < end:
            if run_codes[above] == run_codes[run]:
                links[n_links, 0], links[n_links, 1] = run, above
                n_links += 1
            else:
                contacts[n_contacts, 0], contacts[n_contacts, 1] = run, above
                col = left + max(start, runs[above, 1])
                contacts[n_contacts, 2] = scan_order(top + row, col, 0)
                n_contacts += 1
            above += 1
        if run > 0 and runs[run - 1, 0] == row and runs[run - 1, 2] == start:
            contacts[n_contacts, 0], contacts[n_contacts, 1] = run, run - 1
            contacts[n_contacts, 2] = scan_order(top + row, left + start, 1)
            n_contacts += 1

    patch_of_run = connected_groups(len(runs), links[:n_links])
    count = patch_of_run.max() + 1 if len(runs) else 0
    codes, sizes = np.empty(count, np.int64), np.zeros(count, np.int64)
    for run, patch in enumerate(patch_of_run):
        codes[patch] = run_codes[run]
        sizes[patch] += (runs[run, 2] - runs[run, 1]) * row_sizes[top + runs[run, 0]]
    for i in range(n_contacts):
        contacts[i, 0], contacts[i, 1] = patch_of_run[contacts[i, 0]], patch_of_run[contacts[i, 1]]
    return patch_of_run, codes, sizes, contacts[:n_contacts]


@compiled
def _paint(runs: np.ndarray, values: np.ndarray, image: np.ndarray) -> None:
    for run in range(len(runs)):
        line = image[runs[run, 0]]
        for col in range(runs[run, 1], runs[run, 2]):
            line[col] = values[run]
