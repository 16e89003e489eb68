"""Mutual information that holds on ground the estimate has not seen, with its interval.

A pixel's neighbours are near copies of it, so a density that leaves out one pixel still fits the
scene's accidents. Here the pixels are cut into 16 blocks, and each block is scored by the density
of the other 15. That score errs low by as much as the score of the fitted pixels errs high, so the
estimate is their mean. It is never less than what the correlation of the normal scores implies,
-ln(1 - r^2) / 2, which is a lower bound for any pair and exact for a Gaussian one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from rsindep.methods.density.lattice import Categorical
from rsindep.methods.density.levels import MAX_LEVELS, Levels
from rsindep.methods.density.moments import mean_and_deviation
from rsindep.methods.independence.block_scores import (
    BLOCKS,
    fitted_score,
    held_out_scores,
    merged,
    single_pixels,
)
from rsindep.methods.independence.ranks import by_frequency, normal_scores
from rsindep.methods.independence.verdict import SHARED_PATTERN, Verdict
from rsindep.numerics.jit import compiled, vectorised

_STUDENT = 2.131  # the 97.5% point of t, for 16 blocks
_NORMAL = 1.96  # the 97.5% point
_CLASS_COUNTS = 4, 8, 16, 32, 64, 128, 256  # for each band; a level is a byte
_ALWAYS_TRIED = 32  # classes; a wave of several periods shows in no coarser table
_TOO_WEAK_TO_SPLIT = 0.01  # nats; a share of less is noise


@dataclass(frozen=True)
class Information:
    """Mutual information in nats, its 95% interval, and what a correlation accounts for."""

    estimate: float
    low: float
    high: float
    of_correlation: float

    @property
    def beyond_correlation(self) -> float:
        """The share that a correlation would miss, even at the low end of the interval."""
        if not self.low >= _TOO_WEAK_TO_SPLIT:
            return math.nan
        return max(1 - self.of_correlation / self.low, 0.0)

    def in_view_of(self, verdict: Verdict) -> "Information":
        """The interval reaches down to 0 if chance or one shared pattern can explain the pair."""
        explained = verdict.dependent is False or verdict.reason == SHARED_PATTERN
        return replace(self, low=0.0) if explained and self.low > 0 else self


@dataclass(frozen=True)
class ScoreMoments:
    """The covariance of two bands' normal scores, and the product of their variances.

    Ties take from the variances. The covariance is what the correlation would be with the ties
    broken at random, which leaves the information as it is.
    """

    covariance: float
    variances: float

    @property
    def correlation(self) -> float:
        return self.covariance / math.sqrt(self.variances)


NO_INFORMATION = Information(math.nan, math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class CodedBand:
    """A band's levels in the order of the blocks, with each level's share and normal score.

    `variance` is that of the scores.
    """

    levels: np.ndarray
    shares: np.ndarray
    scores: np.ndarray
    variance: float
    categorical: bool

    @classmethod
    def of(cls, values: np.ndarray, categorical: bool = False) -> "CodedBand":
        if categorical:
            levels = np.minimum(by_frequency(values), MAX_LEVELS).astype(np.uint8)
        else:
            levels = Levels.of(values, MAX_LEVELS).code(values)
        shares = np.bincount(levels) / len(levels)
        scores = normal_scores(shares)
        return cls(levels, shares, scores, float(shares @ scores**2), categorical)


def held_out_information(
    a: CodedBand, b: CodedBand, chance_variance: float, moments: ScoreMoments | None = None
) -> Information:
    """The mutual information of two bands, on pixels that are in the order of `spatial_blocks`.

    `chance_variance` is that of the correlation between unrelated bands of the same textures, or
    1 / n for independent rows. If the pixels are a sample of a scene, the `moments` of all its
    pixels sharpen the estimate.

    >>> flips = np.random.default_rng(0).integers(2, size=4000)
    >>> round(held_out_information(*[CodedBand.of(flips)] * 2, 1 / 4000).estimate, 2)  # ln 2
    0.69
    """
    is_constant = a.shares[-1] == 1 or b.shares[-1] == 1
    if len(a.levels) < 2 * BLOCKS or is_constant:
        return NO_INFORMATION
    categorical = a.categorical, b.categorical
    unseen, interval = _table_information(a.levels, b.levels, (a.shares, b.shares), categorical)
    by_table = Information(*interval, of_correlation=math.nan)
    if any(categorical):
        return by_table
    if moments is None:
        covariance = _mean_product(a.levels, b.levels, a.scores, b.scores)
        moments = ScoreMoments(covariance, a.variance * b.variance)
    by_correlation = _gaussian_information(moments, chance_variance)
    if unseen <= by_correlation.estimate:
        return replace(by_correlation, high=max(by_correlation.high, by_table.high))
    # However closely the blocks agree, the correlation is as uncertain as the textures make it.
    excess = unseen - by_correlation.estimate
    low = max(min(by_table.low, by_correlation.low + excess), by_correlation.low)
    # Waves longer than a block reach into the others, and bias the score as they do r.
    estimate = max(by_table.estimate - chance_variance / 2, by_correlation.estimate, low)
    high = max(by_table.high, by_correlation.high)
    return Information(estimate, low, high, by_correlation.of_correlation)


def _gaussian_information(moments: ScoreMoments, chance_variance: float) -> Information:
    """What a correlation implies, less its bias, with Fisher's interval."""
    covariance, correlation = moments.covariance, moments.correlation
    # Related bands' periodograms scatter together, which inflates their product.
    variance = chance_variance / (1 + correlation**2)
    reach = _NORMAL * math.sqrt(variance / max(1 - 3 * variance, variance))
    fisher = math.atanh(abs(covariance))
    estimate = max(_gaussian(covariance) - variance / 2, 0.0)
    low = min(_gaussian(math.tanh(max(fisher - reach, 0))), estimate)
    return Information(estimate, low, _gaussian(math.tanh(fisher + reach)), _gaussian(correlation))


def _gaussian(correlation: float) -> float:
    return math.log(1 / max(1 - correlation**2, 1e-300)) / 2


def score_moments(table: np.ndarray) -> ScoreMoments | None:
    """From the table of two bands' levels, unless one of them is constant."""
    shares = table / max(table.sum(dtype=np.int64), 1)
    rows, columns = shares.sum(axis=1), shares.sum(axis=0)
    if min(np.count_nonzero(rows), np.count_nonzero(columns)) < 2:
        return None
    a, b = normal_scores(rows), normal_scores(columns)
    return ScoreMoments(float(a @ shares @ b), float(rows @ a**2 * (columns @ b**2)))


@compiled
def _table_information(
    a: np.ndarray,
    b: np.ndarray,
    shares: tuple[np.ndarray, np.ndarray],
    categorical: Categorical,
) -> tuple[float, tuple[float, float, float]]:
    """The best held-out score of a smoothed table, and the estimate, low end and high end.

    The classes are halved for as long as that score rises. The best table for predicting is too
    smooth for measuring, so the next finer one gives the estimate and the top of the interval.
    """
    held_out, errors = np.zeros(len(_CLASS_COUNTS)), np.zeros(len(_CLASS_COUNTS))
    pixels = single_pixels(a, b)
    middle_a = _classes(shares[0], _ALWAYS_TRIED, categorical[0])
    middle_b = _classes(shares[1], _ALWAYS_TRIED, categorical[1])
    middle, tables = merged(pixels, middle_a, middle_b), []
    best = last = 0
    for last, classes in enumerate(_CLASS_COUNTS):
        of_a = _classes(shares[0], classes, categorical[0])
        of_b = _classes(shares[1], classes, categorical[1])
        if classes > _ALWAYS_TRIED:
            tables.append(merged(pixels, of_a, of_b))
        else:  # classes are nested, and the middle table has far fewer cells than there are pixels
            tables.append(merged(middle, _between(middle_a, of_a), _between(middle_b, of_b)))
        of_blocks = held_out_scores(tables[last], categorical)
        held_out[last], deviation = mean_and_deviation(of_blocks)
        errors[last] = _STUDENT * deviation / math.sqrt(BLOCKS - 1)
        best = last if held_out[last] > held_out[best] else best
        if best < last and classes >= _ALWAYS_TRIED:
            break
    unseen, error = held_out[best], errors[best]
    # Where nothing was found, a finer table would fit nothing but noise.
    finer = min(best + 1, last) if unseen > error else best
    fitted = fitted_score(tables[finer], categorical)
    estimate = max((held_out[finer] + fitted) / 2, unseen, 0.0)
    # Where the score was still rising fast, about half as much again may lie in finer detail.
    rise = unseen - held_out[max(best - 1, 0)]
    low, high = max(unseen - error, 0.0), max(fitted + error + rise / 2, estimate)
    return unseen, (estimate, low, high)


@compiled
def _classes(shares: np.ndarray, count: int, categorical: bool) -> np.ndarray:
    """The class of each level, by the middle of its ranks. Class codes stay as they are."""
    classes, below = np.empty(len(shares), np.uint8), 0.0
    for level, share in enumerate(shares):
        below += share
        classes[level] = level if categorical else int((below - share / 2) * count)
    return classes


@compiled
def _between(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The coarse class of each fine one, from each level's class of both kinds."""
    classes = np.zeros(fine[-1] + 1, np.uint8)
    for level in range(len(fine)):
        classes[fine[level]] = coarse[level]
    return classes


@vectorised
def _mean_product(a: np.ndarray, b: np.ndarray, of_a: np.ndarray, of_b: np.ndarray) -> float:
    total = 0.0
    for pixel in range(len(a)):
        total += of_a[a[pixel]] * of_b[b[pixel]]
    return total / len(a)
