"""One round of the sieve, over blocks that are never in memory together.

Each patch below the unit points to its largest neighbour, and takes the class at which that chain
ends. A chain ends at a patch of the unit's size, or at two small patches that point to each other.
GDAL's sieve leaves the second kind alone, and so does our first round, which equals it. Later
rounds give such chains the class of the larger of the two, until no small patch has a neighbour.

A round has three steps. `outline` keeps what other blocks need to know of a block: the patches at
its edge, and the chains that start there. `settle` joins the outlines, and decides those patches.
`sieved` then decides a block's other patches. So memory grows only with the blocks' perimeters.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rsindep.methods.sieve.patches import ClassPatches, connected_groups, scan_order
from rsindep.numerics.jit import compiled

Corner = tuple[int, int]
_NO_CLASS = np.iinfo(np.int64).min  # the outcome of a chain that is left alone


@dataclass(frozen=True, eq=False)
class Outline:
    """Some of a block's patches, numbered anew, of which the first `n_at_edge` touch its edge.

    `small_inside` counts the block's other patches that are small and have a neighbour.
    """

    n_at_edge: int
    codes: np.ndarray
    sizes: np.ndarray
    contacts: np.ndarray
    sides: list[np.ndarray]
    small_inside: int


@dataclass(frozen=True, eq=False)
class EdgePatches:
    """The whole sizes of the patches at a block's edge, and the classes that their chains reach."""

    sizes: np.ndarray
    outcomes: np.ndarray
    join_small: bool


def outline(patches: ClassPatches, unit: int) -> Outline:
    at_edge = np.zeros(len(patches.codes), bool)
    at_edge[patches.at_edge] = True
    is_small = patches.sizes < unit
    # Only an inner patch's size is known here, so all neighbours at the edge stay candidates.
    largest = _largest_neighbours(np.where(at_edge, -1, patches.sizes), is_small, patches.contacts)
    on_chain, contacts = _chains_from(at_edge, is_small, largest, patches.contacts)
    kept = np.r_[patches.at_edge, np.flatnonzero(on_chain & ~at_edge)]
    numbers = np.full(len(at_edge) + 1, -1)  # the last serves the gaps, which are -1
    numbers[kept] = np.arange(len(kept))
    contacts[:, :2] = numbers[contacts[:, :2]]
    return Outline(
        len(patches.at_edge),
        patches.codes[kept],
        patches.sizes[kept],
        _first_of_each_pair(contacts),
        [numbers[side] for side in patches.sides],
        int(((largest >= 0) & ~at_edge).sum()),
    )


def settle(
    outlines: Mapping[Corner, Outline], unit: int, join_small: bool
) -> tuple[dict[Corner, EdgePatches], int]:
    """Decide each block's edge patches, and count the map's small patches that have a neighbour."""
    counts = [len(block.codes) for block in outlines.values()]
    firsts = dict(zip(outlines, np.cumsum([0, *counts[:-1]]), strict=True))
    part_codes = np.concatenate([block.codes for block in outlines.values()])
    seams = _seams(outlines, firsts)
    same_class = part_codes[seams[:, 0]] == part_codes[seams[:, 1]]
    patch_of = connected_groups(len(part_codes), seams[same_class, :2])

    codes = np.empty(patch_of.max(initial=-1) + 1, np.int64)
    codes[patch_of] = part_codes
    sizes = np.zeros_like(codes)
    np.add.at(sizes, patch_of, np.concatenate([block.sizes for block in outlines.values()]))
    within = [block.contacts + np.array([1, 1, 0]) * firsts[at] for at, block in outlines.items()]
    contacts = np.vstack([*within, seams[~same_class]])
    contacts[:, :2] = patch_of[contacts[:, :2]]
    largest = _largest_neighbours(sizes, sizes < unit, contacts)
    outcomes = _outcomes(codes, sizes, largest, join_small)

    edges = {at: patch_of[firsts[at] :][: block.n_at_edge] for at, block in outlines.items()}
    small = (largest[np.unique(np.concatenate(list(edges.values())))] >= 0).sum()
    small += sum(block.small_inside for block in outlines.values())
    decided = {at: EdgePatches(sizes[n], outcomes[n], join_small) for at, n in edges.items()}
    return decided, int(small)


def sieved(patches: ClassPatches, edge: EdgePatches, unit: int) -> np.ndarray:
    """Each patch's class after the round."""
    sizes, ends = patches.sizes.copy(), patches.codes.copy()
    sizes[patches.at_edge], ends[patches.at_edge] = edge.sizes, edge.outcomes
    is_open = sizes < unit
    is_open[patches.at_edge] = False
    largest = _largest_neighbours(sizes, is_open, patches.contacts)
    outcomes = _outcomes(ends, sizes, largest, edge.join_small)
    return np.where(outcomes == _NO_CLASS, patches.codes, outcomes)


def _seams(outlines: Mapping[Corner, Outline], firsts: Mapping[Corner, int]) -> np.ndarray:
    """The contacts between the patches of neighbouring blocks, numbered through all outlines."""
    seams = [np.empty((0, 3), np.int64)]
    for (top, left), block in outlines.items():
        _, bottom, _, right = block.sides
        below, beside = (top + len(right), left), (top, left + len(bottom))
        for leftwards, (side, corner) in enumerate([(bottom, below), (right, beside)]):
            if corner not in outlines:
                continue
            facing = outlines[corner].sides[2 * leftwards]
            along = np.flatnonzero((side >= 0) & (facing >= 0))
            rows, cols = corner[0] + along * leftwards, corner[1] + along * (1 - leftwards)
            pairs = side[along] + firsts[top, left], facing[along] + firsts[corner]
            seam = np.column_stack([*pairs, scan_order(rows, cols, leftwards)])
            seams.append(_first_of_each_pair(seam))
    return np.vstack(seams)


def _first_of_each_pair(contacts: np.ndarray) -> np.ndarray:
    """Drop the repeats from contacts that are listed in scan order for each pair."""
    return contacts[np.unique(contacts[:, 0] << 32 | contacts[:, 1], return_index=True)[1]]


@compiled
def _largest_neighbours(sizes: np.ndarray, wanted: np.ndarray, contacts: np.ndarray) -> np.ndarray:
    """The largest neighbour of each `wanted` patch, or -1. Of equals, the first to be met wins."""
    largest, met = np.full(len(sizes), -1), np.zeros(len(sizes), np.int64)
    for i in range(len(contacts)):
        for end in range(2):
            patch, other, order = contacts[i, end], contacts[i, 1 - end], contacts[i, 2]
            if wanted[patch]:
                best = largest[patch]
                if best < 0 or (sizes[other], -order) > (sizes[best], -met[patch]):
                    largest[patch], met[patch] = other, order
    return largest


@compiled
def _chains_from(
    at_edge: np.ndarray, is_small: np.ndarray, largest: np.ndarray, contacts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The patches that a chain from the edge may reach, and the contacts that it may follow."""
    reached = at_edge.copy()
    for start in np.flatnonzero(at_edge):
        patch = largest[start]
        while patch >= 0 and not reached[patch]:
            reached[patch] = True
            patch = largest[patch]
    followed = np.zeros(len(contacts), np.bool_)
    for i in range(len(contacts)):
        for end in range(2):
            patch, other = contacts[i, end], contacts[i, 1 - end]
            if reached[patch] and is_small[patch] and (at_edge[other] or other == largest[patch]):
                followed[i] = True
    return reached, contacts[followed]


@compiled
def _outcomes(
    codes: np.ndarray, sizes: np.ndarray, largest: np.ndarray, join_small: bool
) -> np.ndarray:
    """The class at the end of each patch's chain. No circle is longer than two patches."""
    outcomes, known = codes.copy(), largest < 0
    for start in range(len(codes)):
        end = start
        while not known[end]:
            other = largest[end]
            if largest[other] == end:
                winner = end if (sizes[end], codes[other]) > (sizes[other], codes[end]) else other
                outcomes[end] = outcomes[other] = codes[winner] if join_small else _NO_CLASS
                known[end] = known[other] = True
            end = other
        patch = start
        while not known[patch]:
            outcomes[patch], known[patch] = outcomes[end], True
            patch = largest[patch]
    return outcomes
