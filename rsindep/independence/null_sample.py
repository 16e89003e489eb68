"""The verdict: is the bands' dependence more than their own spatial structure gives by chance?"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from rsindep.errors import InputError
from rsindep.independence import texture
from rsindep.independence.joint import MAX_JOINT_BANDS, JointMeasure
from rsindep.independence.shifts import (
    MAX_SHIFTS,
    Moves,
    Permutations,
    Shifts,
    rank_observed,
    shifts_for,
)
from rsindep.independence.tables import pair_statistics, shifted_tables
from rsindep.independence.verdict import (
    CONSTANT_BAND,
    SHARED_PATTERN,
    TOO_FEW_PIXELS,
    Verdict,
    undecided,
)
from rsindep.limits import refuse_above

_CLEARLY_NOT_REJECTED = 0.2
_CANDIDATES_PER_SHIFT = 3  # up to half of the shifts may overlap too little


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

    def test_joint(self, bands: Sequence[int], alpha: float = 0.05) -> Verdict:
        """Test for any dependence among the bands, also one that no pair of them shows."""
        if len(bands) < 2:
            raise InputError("a joint test needs at least two bands")
        refuse_above(MAX_JOINT_BANDS, len(bands), "bands in the joint test")
        return self._test(bands, alpha, shifts_for(alpha))

    def _test(self, bands: Sequence[int], alpha: float, shifts: int) -> Verdict:
        if not self._ranks:
            return undecided(TOO_FEW_PIXELS)
        bands = sorted(bands, key=self._keys.__getitem__)
        ranks = [self._ranks[band] for band in bands]
        if any(band.min() == band.max() for band in ranks):
            return undecided(CONSTANT_BAND)
        if self._valid is None:
            return self._against(self._nulls, ranks, alpha, shifts)[0]

        textures = [self._textures[band] for band in bands]
        valid, nulls = self._valid, self._nulls
        steps = np.max([texture.repeat_steps(*pair) for pair in combinations(textures, 2)], axis=0)
        if steps.max() > 1:
            kept = np.zeros_like(valid)
            kept[:: steps[0], :: steps[1]] = True
            ranks = [band[kept[valid]] for band in ranks]
            valid = valid[:: steps[0], :: steps[1]]
            nulls = _spatial_nulls(valid)
            if any(len(np.unique(band)) < 2 for band in ranks):
                return undecided(TOO_FEW_PIXELS)

        verdict, strongest = self._against(nulls, ranks, alpha, shifts)
        if verdict.dependent is None:
            return verdict
        shared_pattern = replace(verdict, p_value=None, dependent=None, reason=SHARED_PATTERN)
        if not verdict.dependent:
            alike = any(texture.look_alike(*pair) for pair in combinations(textures, 2))
            return shared_pattern if alike else verdict
        suspects = combinations([textures[band] for band in strongest], 2)
        if not any(texture.share_few_frequencies(*pair) for pair in suspects):
            return verdict
        residuals = [texture.residual_ranks(band, valid) for band in ranks]
        detail, _ = self._against(nulls, residuals, alpha, shifts)
        return max(verdict, detail, key=_p_value) if detail.dependent else shared_pattern

    def _against(
        self, nulls: list[Moves], ranks: list[np.ndarray], alpha: float, shifts: int
    ) -> tuple[Verdict, list[int]]:
        """The verdict with the largest p among the nulls, and the bands that stood out in it."""
        classes = [texture.rank_classes(band) for band in ranks]
        rank = _rank_pair if len(classes) == 2 else _rank_jointly
        results = []
        for moves in nulls:
            results.append(rank(classes, moves, np.random.default_rng(self._seed), shifts, alpha))
            if _p_value(results[-1][0]) > max(alpha, _CLEARLY_NOT_REJECTED):
                break
        return max(results, key=lambda result: _p_value(result[0]))


def _rank_pair(
    classes: list[np.ndarray], moves: Moves, rng: np.random.Generator, shifts: int, alpha: float
) -> tuple[Verdict, list[int]]:
    fixed, extended = classes[0], moves.extend(classes[1])

    def measure(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return pair_statistics(shifted_tables(fixed, extended, moves.positions, offsets))

    offsets = moves.draw(_CANDIDATES_PER_SHIFT * shifts, rng)
    return rank_observed(measure, offsets, shifts, alpha).verdict, [0, 1]


def _rank_jointly(
    classes: list[np.ndarray], moves: Moves, rng: np.random.Generator, shifts: int, alpha: float
) -> tuple[Verdict, list[int]]:
    measure = JointMeasure(classes, moves, rng)
    moved = [moves.draw(_CANDIDATES_PER_SHIFT * shifts, rng) for _ in classes[1:]]
    offsets = np.stack([np.zeros_like(moved[0]), *moved], axis=1)
    ranking = rank_observed(measure, offsets, shifts, alpha)
    return ranking.verdict, measure.subsets[ranking.strongest]


def _p_value(verdict: Verdict) -> float:
    """An undecided verdict outranks every p."""
    return np.inf if verdict.p_value is None else verdict.p_value


def _spatial_nulls(valid: np.ndarray) -> list[Moves]:
    """The mirror has no seams but turns textures over; the torus has the opposite fault."""
    return [Shifts(valid, "symmetric"), Shifts(valid, "wrap")]


def _trimmed(valid: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(valid)
    return valid[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].copy()
