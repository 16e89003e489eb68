"""The first pass of a test: each band thinned, and how many pixels each two bands share."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from rsindep.dependence.ground import Ground, Group, tally_of_any
from rsindep.dependence.thinned import Places, Thinned, meeting, thin
from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks

MOST_PIXELS = 70_000  # 256 x 256 stays whole; more would add time and hardly any power
_PIXELS_OF_ALL_CLASSES = 2**20  # bounds the memory with many classes
_LEAST_PIXELS_A_CLASS = 2**13  # still eight for each cell of the null's table
_SPARSE = 8  # thinning keeps over a quarter of the most; under an eighth, it was too coarse

Sampled = dict[tuple[int, ...], Thinned]
"""Thinned values, by the bands that they are of."""


@dataclass(frozen=True)
class Stratum:
    """`overlaps[a, b]` counts the pixels valid in two bands, and `complete` those valid in all.

    `finer` holds bands and pairs that were thinned anew, on only the pixels that they have.
    """

    sampled: Sampled
    overlaps: np.ndarray
    complete: int
    finer: Sampled = field(default_factory=dict)

    @classmethod
    def empty(cls, bands: int) -> "Stratum":
        nowhere = Places(1, np.empty(0, np.int32), np.empty(0, np.int32))
        sampled = {tuple(range(bands)): Thinned(nowhere, np.empty((bands, 1, 0)))}
        return cls(sampled, np.zeros((bands, bands), int), 0)

    @property
    def is_thinned(self) -> bool:
        return any(thinned.places.stride > 1 for thinned in self.sampled.values())

    def places(self, band: int) -> Places:
        return self._thinned(band)[0].places

    def values(self, band: int) -> np.ndarray:
        """(corners, n), at the band's places."""
        thinned, at = self._thinned(band)
        return thinned.values[at]

    def common(self, bands: Sequence[int]) -> tuple[Places, list[np.ndarray]]:
        """The places that some bands share, and each band's (corners, n) values there."""
        if finer := self.finer.get(tuple(bands)):
            return finer.places, list(finer.values)
        places, numbers = meeting([self.places(band) for band in bands])
        return places, [self.values(band)[:, at] for band, at in zip(bands, numbers, strict=True)]

    def _thinned(self, band: int) -> tuple[Thinned, int]:
        if (band,) in self.finer:
            return self.finer[band,], 0
        return next((x, bands.index(band)) for bands, x in self.sampled.items() if band in bands)


@dataclass(frozen=True)
class BandSurvey:
    strata: dict[int, Stratum]
    tally: Counter[str]


@dataclass(frozen=True)
class SurveyPlan:
    """Thinning starts at `stride`, and keeps at most `most` pixels of a band in a stratum."""

    ground: Ground
    stride: int
    most: int
    corners: bool

    @classmethod
    def of(cls, ground: Ground, shape: tuple[int, int], spatial: bool) -> "SurveyPlan":
        most = min(MOST_PIXELS, _PIXELS_OF_ALL_CLASSES // max(ground.classes, 1))
        most, stride = max(most, _LEAST_PIXELS_A_CLASS), 1
        # One step finer than a grid without gaps needs, which spares most of the gathering.
        while not ground.classes and (shape[0] // stride) * (shape[1] // stride) > 4 * most:
            stride *= 2
        return cls(ground, stride, most, spatial and shape[0] * shape[1] > most)


def survey_block(block: Block, plan: SurveyPlan) -> BandSurvey:
    rows, strata = plan.ground.rows_of(block), {}
    for at, groups in plan.ground.strata(block):
        sampled = {
            tuple(bands): thin(block, bands, valid, rows, plan.stride, plan.most, plan.corners)
            for bands, valid in groups
        }
        strata[at] = Stratum(sampled, *_overlaps(groups))
    return BandSurvey(strata, tally_of_any(block))


def merged_surveys(most: int, a: BandSurvey, b: BandSurvey) -> BandSurvey:
    strata = a.strata | b.strata
    for at in a.strata.keys() & b.strata.keys():
        one, other = a.strata[at], b.strata[at]
        sampled = _merged_samples(most, one.sampled, other.sampled)
        strata[at] = Stratum(sampled, one.overlaps + other.overlaps, one.complete + other.complete)
    return BandSurvey(strata, a.tally + b.tally)


def refined(survey: BandSurvey, blocks: Blocks, plan: SurveyPlan, tested: int) -> BandSurvey:
    """Thin anew each band, and then each pair, that has too few of its pixels left."""
    for size in (1, 2):
        sets = {at: _sparse_sets(x, plan.most, size, tested) for at, x in survey.strata.items()}
        if any(sets.values()):
            merge = partial(_merged_sets, plan.most)
            found = blocks.map(_thin_sets, plan, sets).fold(merge, "Sampling sparse bands")
            strata = {
                at: replace(stratum, finer=stratum.finer | found.get(at, {}))
                for at, stratum in survey.strata.items()
            }
            survey = BandSurvey(strata, survey.tally)
    return survey


def _sparse_sets(stratum: Stratum, most: int, size: int, tested: int) -> list[tuple[int, ...]]:
    def is_sparse(places: Places, pixels: int) -> bool:
        return len(places) < min(most / _SPARSE, pixels / 2) and places.stride > 1

    places = [stratum.places(band) for band in range(len(stratum.overlaps))]
    if size == 1:
        return [(a,) for a, x in enumerate(places) if is_sparse(x, stratum.overlaps[a, a])]
    return [
        (a, b)
        for b in range(tested)
        for a in range(b)
        if places[a].key != places[b].key
        and is_sparse(meeting([places[a], places[b]])[0], stratum.overlaps[a, b])
    ]


def _thin_sets(
    block: Block, plan: SurveyPlan, sets: Mapping[int, list[tuple[int, ...]]]
) -> dict[int, Sampled]:
    """A pair's values are followed by those of the given bands."""
    rows, found = plan.ground.rows_of(block), defaultdict[int, Sampled](dict)
    for at, groups in plan.ground.strata(block):
        validity = {band: valid for bands, valid in groups for band in bands}
        for bands in sets[at]:
            valid = reduce(np.logical_and, [validity[band] for band in bands])
            if len(bands) > 1:
                bands += tuple(band for band in plan.ground.given if band not in bands)
            found[at][bands] = thin(block, bands, valid, rows, 1, plan.most, plan.corners)
    return dict(found)


def _merged_sets(most: int, a: dict[int, Sampled], b: dict[int, Sampled]) -> dict[int, Sampled]:
    both = a.keys() & b.keys()
    return a | b | {at: {x: a[at][x].joined(b[at][x], most) for x in a[at]} for at in both}


def _merged_samples(most: int, a: Sampled, b: Sampled) -> Sampled:
    """Bands stay together only if they are so on both sides."""
    in_b = {band: bands for bands in b for band in bands}
    merged = {}
    for of_a in a:
        for of_b in dict.fromkeys(in_b[band] for band in of_a):
            bands = tuple(band for band in of_a if in_b[band] is of_b)
            one, other = _only(a[of_a], of_a, bands), _only(b[of_b], of_b, bands)
            merged[bands] = one.joined(other, most)
    return merged


def _only(thinned: Thinned, held: tuple[int, ...], wanted: tuple[int, ...]) -> Thinned:
    if held == wanted:
        return thinned
    return Thinned(thinned.places, thinned.values[[held.index(band) for band in wanted]])


def _overlaps(groups: list[Group]) -> tuple[np.ndarray, int]:
    bits = np.array([np.packbits(valid) for _, valid in groups])
    of_groups = np.array([np.bitwise_count(bits & row).sum(axis=1, dtype=np.int64) for row in bits])
    group_of = np.empty(sum(len(bands) for bands, _ in groups), int)
    for at, (bands, _) in enumerate(groups):
        group_of[bands] = at
    complete = np.bitwise_count(np.bitwise_and.reduce(bits)).sum(dtype=np.int64)
    return of_groups[np.ix_(group_of, group_of)], int(complete)
