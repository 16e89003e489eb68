"""The full pass of the lattice estimator: every pixel is coded and counted in each pair's table.

A stratum is the whole scene, or one class of it. Its `Plan` comes from a sample that depends on
the scene alone, and counts are integers, so chunks and workers cannot change the result.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import dask.array as da
import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, account_for, blocks_of
from rsindep.engine.execute import KEEP_BYTES, compute
from rsindep.engine.sampling import STRATA, sample_pixels
from rsindep.engine.thinning import Piece, Thinning, chunks_within, sample_in_windows
from rsindep.errors import InputError
from rsindep.methods.density.levels import MAX_LEVELS, Levels, add_pair_counts, level_count
from rsindep.methods.density.moments import Moments
from rsindep.scene.scene import Scene

SAMPLE_PIXELS = 2**16
_THINNED_PIXELS = 70_000
_THINNED_CELLS = 2**20
_GLANCE_ABOVE_PIXELS = 2**25
_TABLE_BYTES = 32 * 2**20

Job = tuple[int, int, int]
"""A stratum and two bands."""


@dataclass(frozen=True)
class Plan:
    """How a stratum is coded, and how it is thinned for the null."""

    levels: list[Levels]
    centre: np.ndarray
    thinning: Thinning

    @classmethod
    def of(
        cls, sample: np.ndarray, pixels: int, bounds: Sequence[int], levels: int, whole_teeth: bool
    ) -> "Plan":
        top, left, bottom, right = map(int, bounds)
        cells = (bottom - top) * (right - left)
        stride = math.ceil(math.sqrt(max(pixels / _THINNED_PIXELS, cells / _THINNED_CELLS)))
        middle = sample.shape[1] // 2
        centre = np.partition(sample, middle, axis=1)[:, middle].astype(np.float64)
        coding = [Levels.of(band, level_count(pixels, levels), whole_teeth) for band in sample]
        return cls(coding, centre, Thinning(stride, top, left, bottom, right))


@dataclass(frozen=True)
class Summary:
    """A stratum's moments, and the pieces of its thinned grid."""

    moments: Moments
    pieces: list[Piece]


@dataclass(frozen=True)
class CodedBlock:
    """Each stratum's (bands, n) levels and summary, and the block's validity, packed into bits."""

    codes: dict[int, np.ndarray]
    summaries: dict[int, Summary]
    valid_bits: np.ndarray
    shape: tuple[int, ...]
    tally: Counter[str]

    @property
    def valid(self) -> np.ndarray:
        return (
            np.unpackbits(self.valid_bits, count=math.prod(self.shape))
            .view(bool)
            .reshape(self.shape)
        )


@dataclass(frozen=True)
class _Counts:
    tables: np.ndarray
    summaries: dict[int, Summary]
    tally: Counter[str]


class Census:
    """Counts the tables of `pairs` in each stratum, in batches that fit a memory budget.

    `plans`, `summaries` and `samples` (random (bands, n) values) are keyed by stratum, and leave
    out the empty ones. `needs_sample` insists on a random sample even where that costs a pass.
    `keeps_codes` holds the `coded` blocks in memory if they are small, which spares a second read.
    """

    def __init__(
        self,
        scene: Scene,
        pairs: Sequence[tuple[int, int]],
        seed: int,
        strata: tuple[da.Array, int] | None = None,
        needs_sample: bool = False,
        keeps_codes: bool = False,
        whole_teeth: bool = True,
    ) -> None:
        self._scene, self._pairs, self._seed = scene, pairs, seed
        self._keeps_codes, self._plan = keeps_codes, partial(Plan.of, whole_teeth=whole_teeth)
        self._n_strata = strata and strata[1]
        self._blocks = blocks_of(scene, {STRATA: strata[0]} if strata else {})
        self.samples: dict[int, np.ndarray] = {}
        self._occupied: np.ndarray | None = None
        large = scene.grid.size > _GLANCE_ABOVE_PIXELS
        if not (large and strata is None and not needs_sample and self._count_from_a_glance()):
            if scene.nbytes <= KEEP_BYTES:
                self._blocks = self._blocks.persist()
            self._count_first_batch(self._plans_from_a_full_sample())

    @property
    def summaries(self) -> dict[int, Summary]:
        return self._first.summaries

    def thinned(self, stratum: int) -> tuple[np.ndarray, np.ndarray]:
        """The (bands, n) values on a stratum's thinned grid, and the mask of where they lie."""
        return self.plans[stratum].thinning.assemble(self.summaries[stratum].pieces)

    def batches(self) -> Iterator[tuple[list[Job], np.ndarray]]:
        """Jobs, and a table for each."""
        yield self.jobs[0], self._first.tables
        for jobs in self.jobs[1:]:
            yield jobs, self._count(jobs, summarise=False).tables

    def _plans_from_a_full_sample(self) -> dict[int, Plan]:
        size = max(min(SAMPLE_PIXELS, 16 * SAMPLE_PIXELS // (self._n_strata or 1)), 4096)
        sample = sample_pixels(self._blocks, size, self._seed, self._n_strata)
        account_for(self._scene, sample.tally)
        if not sample.counts.any():
            raise InputError("no class has a valid pixel in the scene")
        self._occupied = chunks_within(self._blocks.chunks, sample.bounds)
        levels = MAX_LEVELS // 2 if self._n_strata else MAX_LEVELS
        present = np.flatnonzero(sample.counts).tolist()
        self.samples = {at: sample.values[:, sample.strata == at] for at in present}
        return {
            at: self._plan(values, int(sample.counts[at]), sample.bounds[at], levels)
            for at, values in self.samples.items()
        }

    def _count_from_a_glance(self) -> bool:
        """Plan from nine windows, which spares a pass unless the whole scene proves them wrong."""
        pieces, looked_at = sample_in_windows(self._scene)
        sample = np.hstack(compute(pieces, "Sampling pixels"))
        share_valid = sample.shape[1] / looked_at
        if share_valid < 0.2:
            return False
        bounds = (0, 0, *self._scene.grid.shape)
        plan = self._plan(sample, int(share_valid * self._scene.grid.size), bounds, MAX_LEVELS)
        self._count_first_batch({0: plan})
        thinned, pixels = self.thinned(0)[0], self.summaries[0].moments.count
        if thinned.shape[1] < _THINNED_PIXELS / 8:
            return False
        if not all(map(Levels.suit, plan.levels, thinned)):
            self._count_first_batch({0: self._plan(thinned, pixels, bounds, MAX_LEVELS)})
        self.samples = {0: thinned}
        account_for(self._scene, self._first.tally)
        return True

    def _count_first_batch(self, plans: dict[int, Plan]) -> None:
        self.plans = plans
        self._side = max(plan.levels[0].count for plan in plans.values())
        jobs = [(at, a, b) for at in plans for a, b in self._pairs]
        size = _TABLE_BYTES // (4 * self._side**2)
        self.jobs = [jobs[at : at + size] for at in range(0, len(jobs), size)]
        self.coded: Blocks = self._blocks.map(_code_block, plans)
        needed_again = self._keeps_codes or len(self.jobs) > 1
        if needed_again and self._scene.grid.size * len(self._scene.names) <= KEEP_BYTES:
            self.coded = self.coded.persist()
        self._first = self._count(self.jobs[0], summarise=True)

    def _count(self, jobs: list[Job], summarise: bool) -> _Counts:
        work = np.array(jobs, np.int64).reshape(-1, 3), self._side, summarise
        return self.coded.map(_count_block, work).fold(_merge, "Counting pixels", self._occupied)


def _code_block(block: Block, plans: dict[int, Plan]) -> CodedBlock:
    codes, summaries = {}, {}
    for at, plan in plans.items():
        inside = block.valid & (block.layers[STRATA] == at) if block.layers else block.valid
        if not inside.any():
            continue
        pixels = block.pixels(inside if block.layers else None)
        codes[at] = np.empty(pixels.shape, np.uint8)
        for levels, band, out in zip(plan.levels, pixels, codes[at], strict=True):
            levels.code(band, out)
        summaries[at] = Summary(Moments.of(pixels, plan.centre), [plan.thinning.of(block, inside)])
    return CodedBlock(codes, summaries, np.packbits(block.valid), block.valid.shape, block.tally)


def _count_block(coded: CodedBlock, work: tuple[np.ndarray, int, bool]) -> _Counts:
    codes, (jobs, side, summarise) = coded.codes, work
    tables = np.zeros((len(jobs) if codes else 0, side, side), np.uint32)
    for at, own in codes.items():
        start, stop = np.searchsorted(jobs[:, 0], [at, at + 1])
        add_pair_counts(own, np.ascontiguousarray(jobs[start:stop, 1:]), tables[start:stop])
    return _Counts(tables, coded.summaries if summarise else {}, coded.tally)


def _merge(a: _Counts, b: _Counts) -> _Counts:
    tally = a.tally + b.tally
    if not (len(a.tables) and len(b.tables)):
        tables = a.tables if len(a.tables) else b.tables
    else:
        tables = np.add(a.tables, b.tables, dtype=np.uint32 if tally["valid"] < 2**32 else np.int64)
    summaries = a.summaries | b.summaries
    for at in a.summaries.keys() & b.summaries.keys():
        one, other = a.summaries[at], b.summaries[at]
        summaries[at] = replace(
            one, moments=one.moments + other.moments, pieces=one.pieces + other.pieces
        )
    return _Counts(tables, summaries, tally)
