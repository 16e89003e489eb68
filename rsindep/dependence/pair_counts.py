"""The full pass: every pixel is coded by level, and counted in each pair's table.

A band's levels come from a sample of that band alone, and counts are integers, so neither chunks,
workers nor other bands can change a table. A missing pixel has a level of its own, the last.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rsindep.dependence.ground import Ground, Group, in_any
from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks
from rsindep.methods.density.levels import ClassLevels, Levels, add_pair_counts
from rsindep.methods.density.moments import PairMoments

_TABLE_BYTES = 32 * 2**20  # of one batch, which every thread and every merge holds a copy of

Job = tuple[int, int, int]
"""A stratum and two bands."""


@dataclass(frozen=True)
class Coding:
    """A band's levels, and one of its values, about which its moments keep their digits."""

    levels: Levels | ClassLevels
    centre: float


@dataclass(frozen=True)
class CountPlan:
    """Each stratum's `codings`, one a band, and the pairs to count in every stratum."""

    ground: Ground
    codings: Mapping[int, Sequence[Coding]]
    pairs: Sequence[tuple[int, int]]

    @property
    def missing(self) -> int:
        return max(coding.levels.count for of_bands in self.codings.values() for coding in of_bands)

    @property
    def batches(self) -> list[list[Job]]:
        jobs = [(at, a, b) for at in sorted(self.codings) for a, b in self.pairs]
        size = _TABLE_BYTES // (4 * (self.missing + 1) ** 2) or 1
        return [jobs[at : at + size] for at in range(0, len(jobs), size)]


@dataclass(frozen=True)
class CodedPixels:
    """The (bands, n) levels of a stratum's pixels in one block, and where they lie, as bits.

    `counted` says which of them count, unless all do.
    """

    codes: np.ndarray
    inside_bits: np.ndarray
    counted: np.ndarray | None
    moments: PairMoments


@dataclass(frozen=True)
class CodedBlock:
    strata: dict[int, CodedPixels]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Counts:
    """A table for each job of a batch, or none if no pixel was seen; and each stratum's moments."""

    tables: np.ndarray
    moments: dict[int, PairMoments]
    pixels: int


@dataclass(frozen=True)
class PairTables:
    """The `first` batch is counted, and the others will be from the `coded` blocks."""

    plan: CountPlan
    coded: Blocks
    first: Counts

    def batches(self) -> Iterator[tuple[list[Job], np.ndarray]]:
        """Jobs, and a table for each of the pixels that are valid in both its bands."""
        side = self.plan.missing + 1
        for number, jobs in enumerate(self.plan.batches):
            counts = count_batch(self.coded, jobs, side, False) if number else self.first
            tables = counts.tables if len(counts.tables) else np.zeros((len(jobs), side, side), int)
            yield jobs, tables[:, :-1, :-1]


def code_block(block: Block, plan: CountPlan) -> CodedBlock:
    kept_rows, strata = plan.ground.rows_of(block) >= 0, {}
    for at, groups in plan.ground.strata(block):
        if at in plan.codings and (inside := in_any(groups)).any():
            counted = None if kept_rows.all() else np.repeat(kept_rows, inside.sum(axis=1))
            codes, moments = _coded(block, groups, inside, counted, plan.codings[at], plan.missing)
            strata[at] = CodedPixels(codes, np.packbits(inside), counted, moments)
    return CodedBlock(strata, block.valid.shape)


def _coded(
    block: Block,
    groups: list[Group],
    inside: np.ndarray,
    counted: np.ndarray | None,
    codings: Sequence[Coding],
    missing: int,
) -> tuple[np.ndarray, PairMoments]:
    everywhere = inside.all()
    pixels = [band.ravel() if everywhere else band[inside] for band in block.bands]
    codes = np.empty((len(pixels), len(pixels[0])), np.uint8)
    known = None if len(groups) == 1 else np.empty(codes.shape, bool)
    for bands, valid in groups:
        if known is not None:
            known[bands] = valid[inside]
        for band in bands:
            if known is None:
                codings[band].levels.code(pixels[band], codes[band])
            else:
                codes[band] = missing
                codes[band, known[band]] = codings[band].levels.code(pixels[band][known[band]])
    if counted is not None:
        pixels = [band[counted] for band in pixels]
        known = None if known is None else known[:, counted]
    return codes, PairMoments.of(pixels, known, np.array([coding.centre for coding in codings]))


def count_batch(coded: Blocks, jobs: list[Job], side: int, with_moments: bool) -> Counts:
    counts = coded.map(count_block, np.array(jobs), side, with_moments)
    return counts.fold(merged_counts, "Counting pixels")


def count_block(coded: CodedBlock, jobs: np.ndarray, side: int, with_moments: bool) -> Counts:
    """`jobs` are in the order of their strata."""
    tables = np.zeros((len(jobs) if coded.strata else 0, side, side), np.uint32)
    for at, pixels in coded.strata.items():
        start, stop = np.searchsorted(jobs[:, 0], [at, at + 1])
        codes = pixels.codes if pixels.counted is None else pixels.codes.compress(pixels.counted, 1)
        add_pair_counts(codes, np.ascontiguousarray(jobs[start:stop, 1:]), tables[start:stop])
    moments = {at: pixels.moments for at, pixels in coded.strata.items() if with_moments}
    return Counts(tables, moments, sum(pixels.codes.shape[1] for pixels in coded.strata.values()))


def merged_counts(a: Counts, b: Counts) -> Counts:
    pixels = a.pixels + b.pixels
    if len(a.tables) and len(b.tables):
        tables = np.add(a.tables, b.tables, dtype=np.uint32 if pixels < 2**32 else np.int64)
    else:
        tables = a.tables if len(a.tables) else b.tables
    both = {at: a.moments[at] + b.moments[at] for at in a.moments.keys() & b.moments.keys()}
    return Counts(tables, a.moments | b.moments | both, pixels)
