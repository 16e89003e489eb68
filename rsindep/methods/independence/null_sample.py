"""The verdict: is the bands' dependence more than their own spatial structure gives by chance?"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, starmap

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import refuse_above
from rsindep.methods.independence import texture
from rsindep.methods.independence.band import RankedBand
from rsindep.methods.independence.detail import detail_test, local_ranks
from rsindep.methods.independence.edges import edge_p_value
from rsindep.methods.independence.joint import MAX_JOINT_BANDS, MAX_JOINT_SHIFTS, JointMeasure
from rsindep.methods.independence.ranks import rank_classes
from rsindep.methods.independence.shifts import (
    DEFAULT_SHIFTS,
    MAX_SHIFTS,
    AllShifts,
    Measure,
    Moves,
    Permutations,
    Shifts,
    largest_z,
    rank_observed,
    shifts_for,
)
from rsindep.methods.independence.tables import PairMeasure, equivalent_correlation
from rsindep.methods.independence.texture import Texture
from rsindep.methods.independence.verdict import (
    ALPHA_TOO_SMALL,
    CONSTANT_BAND,
    NO_PIXELS,
    SHARED_PATTERN,
    TOO_FEW_PIXELS,
    TOO_SCATTERED,
    Verdict,
    undecided,
)

_CLEARLY_NOT_REJECTED = 0.2  # a second null could only raise such a p, which changes no verdict
_LEAST_MEAN_OVERLAP = 150  # pixels: one or two training polygons
_STREAK_HANDICAP = 2  # both nulls cut oblique streaks at their seams, which can halve a statistic
_PATTERN_PENALTY = 2  # rates count decided cases, and chance leaves half of the patterns undecided
_ERRORS_OF_A_FIT = 0.002  # nats, as from r = 0.06; a large scene would detect them
_CANDIDATES_PER_SHIFT = 3  # up to half of the shifts may overlap too little


class NullSample:
    """Bands on common pixels, to be tested in any pairs and sets, from any number of threads.

    `values[band]` holds the valid pixels of the (H, W) mask `valid`, in row-major order. The null
    shifts the bands against each other, which keeps the spatial structure of each. If `valid` is
    None, the values are independent samples and the null permutes them.

    `categorical` lists the bands that hold class codes, and `squares[band]` is as `RankedBand`
    takes it. `residuals` says that the bands are what a fit to their values left. The fit's errors
    relate them a little, most of all in their detail, which then gives no verdict.

    >>> x = np.random.default_rng(0).normal(size=500)
    >>> NullSample(np.stack([x, x**2]), None).test_pair(0, 1).p_value
    0.005
    """

    def __init__(
        self,
        values: np.ndarray | Sequence[np.ndarray],
        valid: np.ndarray | None,
        seed: int = 0,
        categorical: Collection[int] = (),
        squares: Sequence[np.ndarray] | None = None,
        residuals: bool = False,
    ) -> None:
        self.values, self.pixels = values, len(values[0])
        self.valid = _trimmed(valid) if valid is not None and self.pixels else valid
        self._seed, self._categorical, self._residuals = seed, categorical, residuals
        self._squares = squares
        self._bands: dict[int, RankedBand] = {}
        self._coarser: dict[tuple[int, int], NullSample] = {}
        self._drawn: dict[tuple[int, int, int], np.ndarray] = {}

    def band(self, index: int) -> RankedBand:
        if index not in self._bands:
            squares = None if self._squares is None else self._squares[index]
            categorical = index in self._categorical
            self._bands[index] = RankedBand(self.values[index], self.valid, categorical, squares)
        return self._bands[index]

    def test_pair(self, a: int, b: int, alpha: float = 0.05, shifts: int | None = None) -> Verdict:
        """Test two bands. By default there are 199 shifts, or 10 / alpha if that is more."""
        return self._test([a, b], alpha, min(shifts or shifts_for(alpha), MAX_SHIFTS))

    def test_joint(
        self, bands: Sequence[int], alpha: float = 0.05, shifts: int | None = None
    ) -> Verdict:
        """Test for any dependence among the bands, also one that no pair of them shows."""
        if len(bands) < 2:
            raise InputError("a joint test needs at least two bands")
        refuse_above(MAX_JOINT_BANDS, len(bands), "bands in the joint test")
        return self._test(bands, alpha, min(shifts or shifts_for(alpha), MAX_JOINT_SHIFTS))

    def _test(self, indices: Sequence[int], alpha: float, shifts: int) -> Verdict:
        if 1 / (shifts + 1) > alpha:
            return undecided(ALPHA_TOO_SMALL)
        if not self.pixels:
            return undecided(NO_PIXELS)
        bands = [self.band(index) for index in indices]
        if any(band.constant for band in bands):
            return undecided(CONSTANT_BAND)
        if self.valid is None:
            return self._on_values(indices, alpha, shifts)[0]
        if _too_scattered(self.pixels, self.valid.size):
            return undecided(TOO_SCATTERED)
        repeats = starmap(texture.repeat_steps, self._textures(indices))
        row_step, column_step = map(max, zip(*repeats, strict=True))
        sample = self._thinned(row_step, column_step)
        if not sample.pixels or any(sample.band(index).constant for index in indices):
            return undecided(TOO_FEW_PIXELS)
        return sample._on_grid(indices, alpha, shifts)

    def _on_grid(self, indices: Sequence[int], alpha: float, shifts: int) -> Verdict:
        """The detail or the values may show dependence, but one shared pattern settles nothing."""
        detail = self._on_detail(indices, alpha, shifts)
        if detail.unbeaten:
            return detail
        values, strongest = self._on_values(indices, alpha, shifts)
        if values.dependent:
            values = self._beyond_patterns(values, strongest, alpha, shifts)
        if detail.dependent:
            return min(values, detail, key=Verdict.doubt)
        if values.dependent is False and any(starmap(texture.look_alike, self._textures(indices))):
            return _shared_pattern(values)
        return values

    def _beyond_patterns(
        self, verdict: Verdict, suspects: list[int], alpha: float, shifts: int
    ) -> Verdict:
        """A dependence that a few waves could explain must show in local ranks or edges too."""
        for a, b in combinations(map(self.band, suspects), 2):
            reach = texture.reach_of_lines(a.texture, b.texture)
            if reach and equivalent_correlation(*(rank_classes(x.ranks) for x in (a, b))) < reach:
                return _shared_pattern(verdict)
        if not any(starmap(texture.share_few_waves, self._textures(suspects))):
            return verdict
        local = self._local_ranks
        p_value = local._on_values(suspects, alpha, shifts)[0].doubt() if local.pixels else 1.0
        if _PATTERN_PENALTY * p_value > alpha:
            assert self.valid is not None
            ranks = combinations([self.band(index).ranks for index in suspects], 2)
            edges = [edge_p_value(a, b, self.valid, self._all_shifts) for a, b in ranks]
            p_value = len(edges) * min(edges)
        if _PATTERN_PENALTY * p_value > alpha:
            return _shared_pattern(verdict)
        unbeaten = verdict.unbeaten and p_value <= 1 / (shifts + 1)
        p_value = max(verdict.doubt(), _PATTERN_PENALTY * p_value)
        return replace(verdict, p_value=p_value, unbeaten=unbeaten)

    def _on_detail(self, indices: Sequence[int], alpha: float, shifts: int) -> Verdict:
        """The verdict on the pair whose detail is most alike. Class codes have no detail."""
        bands = [] if self._residuals else map(self.band, self._in_order(indices))
        details = [band.detail for band in bands if not band.categorical]
        tests = [detail_test(a, b, self._all_shifts) for a, b in combinations(details, 2)]
        if not tests:
            return Verdict(1.0, False, None)
        p_value, observed, null = min(tests, key=lambda test: test[0])
        finest = 1 / (shifts + 1)  # as for the values, so that p means the same for both
        p_value = min(max(p_value * len(tests), finest), 1.0)
        if p_value > alpha:
            return Verdict(p_value, False, None)
        shown = np.append(observed, null[:: len(null) // DEFAULT_SHIFTS + 1])[:, None]
        scores, _ = largest_z(shown, shown[1:])
        unbeaten = p_value == finest
        return Verdict(p_value, True, None, float(scores[0]), scores[1:], unbeaten, by_detail=True)

    def _on_values(
        self, indices: Sequence[int], alpha: float, shifts: int
    ) -> tuple[Verdict, list[int]]:
        """The verdict with the largest p among the nulls, and the bands that stood out in it."""
        indices = self._in_order(indices)
        bands = [self.band(index) for index in indices]
        streaked = {
            (a, b)
            for a, b in combinations(range(len(bands)), 2)
            if self.valid is not None
            and texture.share_oblique_streaks(bands[a].texture, bands[b].texture)
        }
        results = []
        for null, moves in enumerate(self._nulls):
            offsets, measure = self._offsets(null, len(bands), shifts), self._measure(bands, moves)
            handicaps = np.ones(len(measure.subsets))
            if streaked:
                spared = [streaked.isdisjoint(combinations(x, 2)) for x in measure.subsets]
                handicaps = np.where(spared, 1, _STREAK_HANDICAP)
            verdict, strongest = rank_observed(measure, offsets, handicaps, shifts, alpha)
            results.append((verdict, [indices[at] for at in measure.subsets[strongest]]))
            if verdict.doubt() > max(alpha, _CLEARLY_NOT_REJECTED):
                break
        return max(results, key=lambda result: result[0].doubt())

    def _offsets(self, null: int, bands: int, shifts: int) -> np.ndarray:
        """(moves, bands), shared by all sets of that size. The first move and band stay put."""
        if (null, bands, shifts) not in self._drawn:
            rng, count = np.random.default_rng(self._seed), _CANDIDATES_PER_SHIFT * shifts
            moved = [self._nulls[null].draw(count, rng) for _ in range(1, bands)]
            self._drawn[null, bands, shifts] = np.pad(np.stack(moved, axis=1), (1, 0))
        return self._drawn[null, bands, shifts]

    def _measure(self, bands: list[RankedBand], moves: Moves) -> Measure:
        if len(bands) > 2:
            classes = [rank_classes(band.ranks)[self.order] for band in bands]
            return JointMeasure(classes, moves, np.random.default_rng([self._seed, 3]))
        a, b = bands
        categorical = a.categorical, b.categorical
        margin = _ERRORS_OF_A_FIT if self._residuals else 0.0
        return PairMeasure(a.classes[self.order], b.classes[self.order], moves, categorical, margin)

    def _in_order(self, indices: Sequence[int]) -> list[int]:
        return sorted(indices, key=lambda index: self.band(index).key)

    def _textures(self, indices: Sequence[int]) -> Iterator[tuple[Texture, Texture]]:
        """Of each two of the bands."""
        return combinations([self.band(index).texture for index in indices], 2)

    def _thinned(self, row_step: int, column_step: int) -> "NullSample":
        steps = row_step, column_step
        if steps == (1, 1):
            return self
        if steps not in self._coarser:
            assert self.valid is not None
            kept = np.zeros_like(self.valid)
            kept[::row_step, ::column_step] = True
            values = [band[kept[self.valid]] for band in self.values]
            valid = self.valid[::row_step, ::column_step]
            self._coarser[steps] = NullSample(
                values, valid, self._seed, self._categorical, residuals=self._residuals
            )
        return self._coarser[steps]

    @cached_property
    def _local_ranks(self) -> "NullSample":
        assert self.valid is not None
        found = [local_ranks(self.band(at).ranks, self.valid) for at in range(len(self.values))]
        return NullSample([ranks for ranks, _ in found], found[0][1], self._seed)

    @cached_property
    def order(self) -> np.ndarray | slice:
        """`Permutations` needs the rows of a table in random order."""
        if self.valid is not None:
            return slice(None)
        return np.random.default_rng([self._seed, 1]).permutation(self.pixels)

    @cached_property
    def _nulls(self) -> list[Moves]:
        """The mirror has no seams but turns textures over; the torus has the opposite fault."""
        if self.valid is None:
            return [Permutations(self.pixels, np.random.default_rng([self._seed, 2]))]
        return [Shifts(self.valid, "symmetric"), Shifts(self.valid, "wrap")]

    @cached_property
    def _all_shifts(self) -> AllShifts:
        assert self.valid is not None
        return AllShifts(self.valid)


def _shared_pattern(verdict: Verdict) -> Verdict:
    return replace(verdict, p_value=None, dependent=None, reason=SHARED_PATTERN)


def _too_scattered(pixels: int, cells: int) -> bool:
    """Whether a few small patches are all there is, so that a shift overlaps only one or two."""
    cover = pixels / cells
    return cover < 0.5 and cells * cover**2 < _LEAST_MEAN_OVERLAP


def _trimmed(valid: np.ndarray) -> np.ndarray:
    rows, columns = np.flatnonzero(valid.any(axis=1)), np.flatnonzero(valid.any(axis=0))
    return valid[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
