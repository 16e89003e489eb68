"""The verdict: is the bands' dependence more than their own spatial structure gives by chance?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import refuse_above
from rsindep.methods.independence import texture
from rsindep.methods.independence.edges import edge_p_value
from rsindep.methods.independence.joint import MAX_JOINT_BANDS, MAX_JOINT_SHIFTS, JointMeasure
from rsindep.methods.independence.shifts import (
    MAX_SHIFTS,
    Measure,
    Moves,
    Permutations,
    Shifts,
    rank_observed,
    shifts_for,
)
from rsindep.methods.independence.tables import PairMeasure
from rsindep.methods.independence.verdict import (
    ALPHA_TOO_SMALL,
    CONSTANT_BAND,
    SHARED_PATTERN,
    TOO_FEW_PIXELS,
    TOO_SCATTERED,
    Verdict,
    undecided,
)

_CLEARLY_NOT_REJECTED = 0.2
_LEAST_MEAN_OVERLAP = 150
_STREAK_HANDICAP = 2  # both nulls cut oblique streaks at their seams, which can halve a statistic
_DETAIL_PENALTY = 2  # rates count decided cases, and chance leaves half of the patterns undecided
_CANDIDATES_PER_SHIFT = 3  # up to half of the shifts may overlap too little

_Detail = tuple[np.ndarray, np.ndarray, texture.Texture]
"""A band's local ranks, where they lie, and their texture."""
_Details = dict[tuple[bytes, tuple[int, ...]], _Detail | None]


class NullSample:
    """Bands ranked once, to be tested in any pairs and sets, from any number of threads.

    `values` is (bands, n): the valid pixels of the (H, W) mask `valid`, in row-major order. The
    null shifts the bands against each other, which keeps the spatial structure of each. If `valid`
    is None, the n columns are independent samples and the null permutes them.

    >>> x = np.random.default_rng(0).normal(size=500)
    >>> NullSample(np.stack([x, x**2]), None).test_pair(0, 1).p_value
    0.005
    """

    def __init__(self, values: np.ndarray, valid: np.ndarray | None, seed: int = 0) -> None:
        self._seed = seed
        self._valid = None
        self._ranks = [texture.mid_ranks(band) for band in values] if values.size else []
        self._keys = [texture.content_key(ranks) for ranks in self._ranks]
        self._textures: list[texture.Texture] = []
        self._nulls: list[Moves] = []
        self._details: _Details = {}
        if values.size and valid is None:
            rng = np.random.default_rng([seed, 1])
            order = rng.permutation(values.shape[1])
            self._ranks = [ranks[order] for ranks in self._ranks]
            self._nulls = [Permutations(len(order), rng)]
        elif values.size and valid is not None:
            self._valid = _trimmed(valid)
            self._textures = [texture.Texture(ranks, self._valid) for ranks in self._ranks]
            self._nulls = _spatial_nulls(self._valid)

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

    def _test(self, bands: Sequence[int], alpha: float, shifts: int) -> Verdict:
        if 1 / (shifts + 1) > alpha:
            return undecided(ALPHA_TOO_SMALL)
        if not self._ranks:
            return undecided(TOO_FEW_PIXELS)
        bands = sorted(bands, key=self._keys.__getitem__)
        ranks = [self._ranks[band] for band in bands]
        if any(band.min() == band.max() for band in ranks):
            return undecided(CONSTANT_BAND)
        trial = _Trial(self._seed, alpha, shifts, self._details)
        if self._valid is None:
            return trial.against(self._nulls, ranks, [])[0]
        if _too_scattered(self._valid):
            return undecided(TOO_SCATTERED)
        textures = [self._textures[band] for band in bands]
        valid, nulls = self._valid, self._nulls
        steps = np.max([texture.repeat_steps(*pair) for pair in combinations(textures, 2)], axis=0)
        if steps.max() > 1:
            ranks, valid = _thinned(ranks, valid, *steps)
            if any(len(np.unique(band)) < 2 for band in ranks):
                return undecided(TOO_FEW_PIXELS)
            nulls = _spatial_nulls(valid)
        return trial.on_grid(nulls, ranks, valid, textures)


@dataclass(frozen=True)
class _Trial:
    """One test: its settings, and its steps from ranks to a verdict."""

    seed: int
    alpha: float
    shifts: int
    details: _Details

    def on_grid(
        self,
        nulls: list[Moves],
        ranks: list[np.ndarray],
        valid: np.ndarray,
        textures: list[texture.Texture],
    ) -> Verdict:
        """A pattern as large as the scene is one observation, so it can settle nothing alone."""
        pairs = list(combinations(textures, 2))
        verdict, strongest = self.against(nulls, ranks, textures)
        shared_pattern = replace(verdict, p_value=None, dependent=None, reason=SHARED_PATTERN)
        if verdict.dependent is None:
            return verdict
        if not verdict.dependent:
            return shared_pattern if any(texture.look_alike(*pair) for pair in pairs) else verdict
        suspects = combinations([textures[band] for band in strongest], 2)
        if not any(texture.share_few_frequencies(*pair) for pair in suspects):
            return verdict
        detail = self._on_detail(ranks, valid, strongest)
        if detail.p_value is not None and _DETAIL_PENALTY * detail.p_value > self.alpha:
            detail = replace(verdict, p_value=_on_edges(ranks, valid, strongest), unbeaten=False)
        detail = replace(detail, p_value=_DETAIL_PENALTY * _p_value(detail))
        if _p_value(detail) > self.alpha:
            return shared_pattern
        return max(verdict, detail, key=_p_value)

    def _on_detail(
        self, ranks: list[np.ndarray], valid: np.ndarray, suspects: list[int]
    ) -> Verdict:
        """The verdict on the local ranks, unless a short wave or stripe rules those too."""
        found = [self._detail(band, valid) for band in ranks]
        if None in found:
            return undecided(TOO_FEW_PIXELS)
        details, (whole, *_), textures = zip(*filter(None, found), strict=True)
        pairs = combinations([textures[band] for band in suspects], 2)
        if any(texture.share_a_period(*pair) for pair in pairs):
            return undecided(SHARED_PATTERN)
        return self.against(_spatial_nulls(whole), details, textures)[0]

    def _detail(self, ranks: np.ndarray, valid: np.ndarray) -> _Detail | None:
        """Kept, since all of a band's pairs need it."""
        key = texture.content_key(ranks), valid.shape
        if key not in self.details:
            local, whole = texture.local_ranks(ranks, valid)
            found = (local, whole, texture.Texture(local, whole)) if whole.any() else None
            self.details[key] = found
        return self.details[key]

    def against(
        self, nulls: list[Moves], ranks: Sequence[np.ndarray], textures: Sequence[texture.Texture]
    ) -> tuple[Verdict, list[int]]:
        """The verdict with the largest p among the nulls, and the bands that stood out in it."""
        classes = [texture.rank_classes(band) for band in ranks]
        streaked = {
            (a, b)
            for a, b in combinations(range(len(textures)), 2)
            if texture.share_oblique_streaks(textures[a], textures[b])
        }
        results = []
        for moves in nulls:
            rng = np.random.default_rng(self.seed)
            moved = [moves.draw(_CANDIDATES_PER_SHIFT * self.shifts, rng) for _ in classes[1:]]
            offsets = np.stack([np.zeros_like(moved[0]), *moved], axis=1)
            measure: Measure = (
                PairMeasure(classes, moves)
                if len(classes) == 2
                else JointMeasure(classes, moves, rng)
            )
            spared = [streaked.isdisjoint(combinations(subset, 2)) for subset in measure.subsets]
            handicaps = np.where(spared, 1, _STREAK_HANDICAP)
            verdict, strongest = rank_observed(measure, offsets, handicaps, self.shifts, self.alpha)
            results.append((verdict, measure.subsets[strongest]))
            if _p_value(verdict) > max(self.alpha, _CLEARLY_NOT_REJECTED):
                break
        return max(results, key=lambda result: _p_value(result[0]))


def _on_edges(ranks: list[np.ndarray], valid: np.ndarray, suspects: list[int]) -> float:
    """Bonferroni's p for an edge in any two of the suspects. Local ranks hardly see one edge."""
    p_values = [edge_p_value(ranks[a], ranks[b], valid) for a, b in combinations(suspects, 2)]
    return min(p_values) * len(p_values)


def _p_value(verdict: Verdict) -> float:
    """An undecided verdict outranks every p."""
    return np.inf if verdict.p_value is None else verdict.p_value


def _spatial_nulls(valid: np.ndarray) -> list[Moves]:
    """The mirror has no seams but turns textures over; the torus has the opposite fault."""
    return [Shifts(valid, "symmetric"), Shifts(valid, "wrap")]


def _too_scattered(valid: np.ndarray) -> bool:
    """Whether a few small patches are all there is, so that a shift overlaps only one or two."""
    cover = np.count_nonzero(valid) / valid.size
    return bool(cover < 0.5 and valid.size * cover**2 < _LEAST_MEAN_OVERLAP)


def _thinned(
    ranks: list[np.ndarray], valid: np.ndarray, row_step: int, column_step: int
) -> tuple[list[np.ndarray], np.ndarray]:
    kept = np.zeros_like(valid)
    kept[::row_step, ::column_step] = True
    return [band[kept[valid]] for band in ranks], valid[::row_step, ::column_step]


def _trimmed(valid: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(valid)
    return valid[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].copy()
