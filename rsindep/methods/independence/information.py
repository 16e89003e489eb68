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

from rsindep.methods.density.levels import MAX_LEVELS, Levels
from rsindep.methods.independence.ranks import by_frequency, normal_scores
from rsindep.methods.independence.verdict import SHARED_PATTERN, Verdict
from rsindep.numerics.jit import compiled

_STRIPS = 4  # fewer give a loose interval; more make blocks too small to hold ground out
BLOCKS = _STRIPS**2
_STUDENT = 2.131  # the 97.5% point of t, for 16 blocks
_NORMAL = 1.96  # the 97.5% point
_CLASS_COUNTS = 4, 8, 16, 32, 64, 128, 256  # for each band; a level is a byte
_ALWAYS_TRIED = 32  # classes; a wave of several periods shows in no coarser table
_SPREAD = 0.25  # the kernel's weight on each neighbouring class: the binomial 1, 2, 1
_PRIOR_PIXELS = 0.1  # in each cell, so that one pixel where none was seen costs a few nats only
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


def spatial_blocks(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An order of the places in which `BLOCKS` equal runs are compact: strips, cut across.

    >>> rows, columns = np.indices((8, 8)).reshape(2, -1)
    >>> spatial_blocks(rows, columns)[:8]
    array([ 0,  8,  1,  9,  2, 10,  3, 11])
    """
    strips = np.empty(len(rows), np.intp)
    strips[np.lexsort((columns, rows))] = np.arange(len(rows)) * _STRIPS // len(rows)
    return np.lexsort((rows, columns, strips))


@dataclass(frozen=True)
class CodedBand:
    """A band's levels in the order of the blocks, with each level's share and normal score."""

    levels: np.ndarray
    shares: np.ndarray
    scores: np.ndarray
    categorical: bool

    @classmethod
    def of(cls, values: np.ndarray, categorical: bool = False) -> "CodedBand":
        if categorical:
            levels = np.minimum(by_frequency(values), MAX_LEVELS).astype(np.uint8)
        else:
            levels = Levels.of(values, MAX_LEVELS).code(values)
        shares = np.bincount(levels) / len(levels)
        return cls(levels, shares, normal_scores(shares), categorical)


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
    if len(a.levels) < 2 * BLOCKS or max(a.shares.max(), b.shares.max()) == 1:
        return NO_INFORMATION
    categorical = a.categorical, b.categorical
    unseen, *figures = _table_information(a.levels, b.levels, (a.shares, b.shares), categorical)
    by_table = Information(figures[0], figures[1], figures[2], math.nan)
    if any(categorical):
        return by_table
    if moments is None:
        variances = float(a.shares @ a.scores**2 * (b.shares @ b.scores**2))
        moments = ScoreMoments(_mean_product(a.levels, b.levels, a.scores, b.scores), variances)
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
    categorical: tuple[bool, bool],
) -> tuple[float, float, float, float]:
    """The best held-out score of a smoothed table, and the estimate, low end and high end.

    The classes are halved for as long as that score rises. The best table for predicting is too
    smooth for measuring, so the next finer one gives the estimate and the top of the interval.
    """
    held_out, errors, fitted = np.zeros((3, len(_CLASS_COUNTS)))
    spread_a, spread_b = _SPREAD * (not categorical[0]), _SPREAD * (not categorical[1])
    best = last = 0
    for last, classes in enumerate(_CLASS_COUNTS):
        of_a = _merged(shares[0], classes, categorical[0])
        of_b = _merged(shares[1], classes, categorical[1])
        of_blocks, fitted[last] = block_scores(a, b, of_a, of_b, spread_a, spread_b)
        held_out[last] = of_blocks.mean()
        errors[last] = _STUDENT * of_blocks.std() / math.sqrt(BLOCKS - 1)
        best = last if held_out[last] > held_out[best] else best
        if best < last and classes >= _ALWAYS_TRIED:
            break
    unseen, error = held_out[best], errors[best]
    # Where nothing was found, a finer table would fit nothing but noise.
    finer = min(best + 1, last) if unseen > error else best
    estimate = max((held_out[finer] + fitted[finer]) / 2, unseen, 0.0)
    # Where the score was still rising fast, about half as much again may lie in finer detail.
    rise = unseen - held_out[max(best - 1, 0)]
    return (
        unseen,
        estimate,
        max(unseen - error, 0.0),
        max(fitted[finer] + error + rise / 2, estimate),
    )


@compiled
def _merged(shares: np.ndarray, classes: int, categorical: bool) -> np.ndarray:
    """The class of each level. Class codes stay as they are."""
    if categorical:
        return np.arange(len(shares))
    return ((np.cumsum(shares) - shares / 2) * classes).astype(np.int64)


@compiled
def block_scores(
    a: np.ndarray,
    b: np.ndarray,
    classes_a: np.ndarray,
    classes_b: np.ndarray,
    spread_a: float,
    spread_b: float,
) -> tuple[np.ndarray, float]:
    """Each block's mean log density ratio under the other blocks, and that of all under all.

    The ratio is (S + c) / (E + c), for the smoothed table S, the table E that its margins alone
    would give, and c = `_PRIOR_PIXELS`. Tables have an empty border, for the kernel to reach into.
    """
    height, width = classes_a.max() + 3, classes_b.max() + 3
    cells = np.empty(len(a), np.uint32)
    total = np.zeros(height * width, np.float64)
    for pixel in range(len(a)):
        cells[pixel] = (classes_a[a[pixel]] + 1) * width + classes_b[b[pixel]] + 1
        total[cells[pixel]] += 1
    rows, columns = np.zeros(height), np.zeros(width)
    filled = np.flatnonzero(total)
    for cell in filled:
        rows[cell // width] += total[cell]
        columns[cell % width] += total[cell]
    fitted = _score(total, filled, total[filled], rows, columns, spread_a, spread_b) / len(a)

    held_out = np.empty(BLOCKS)
    in_block = np.zeros(height * width, np.uint32)
    touched = np.empty(len(a) // BLOCKS + 2, np.int64)
    for block in range(BLOCKS):
        count = 0
        for cell in cells[block * len(a) // BLOCKS : (block + 1) * len(a) // BLOCKS]:
            touched[count] = cell
            count += in_block[cell] == 0
            in_block[cell] += 1
        filled, counts = touched[:count], np.empty(count)
        other_rows, other_columns = rows.copy(), columns.copy()
        for at, cell in enumerate(filled):
            counts[at], in_block[cell] = in_block[cell], 0
            total[cell] -= counts[at]
            other_rows[cell // width] -= counts[at]
            other_columns[cell % width] -= counts[at]
        score = _score(total, filled, counts, other_rows, other_columns, spread_a, spread_b)
        held_out[block] = score / counts.sum()
        for at, cell in enumerate(filled):
            total[cell] += counts[at]
    return held_out, fitted


@compiled
def _score(
    table: np.ndarray,
    cells: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    spread_a: float,
    spread_b: float,
) -> float:
    """The summed log ratio of `counts` pixels in `cells`, under a flat table and its margins."""
    width, pixels = np.uint32(len(columns)), rows.sum()
    of_rows, of_columns = np.empty(len(rows)), np.empty(width)
    for row in range(1, len(rows) - 1):
        of_rows[row] = _smoothed(rows, np.uint32(row), spread_a) / pixels
    for column in range(1, width - 1):
        of_columns[column] = _smoothed(columns, np.uint32(column), spread_b)
    score, pending = 0.0, 1.0
    for at in range(len(cells)):
        cell = np.uint32(cells[at])
        above = _smoothed(table, np.uint32(cell - width), spread_b)
        below = _smoothed(table, np.uint32(cell + width), spread_b)
        joint = (1 - 2 * spread_a) * _smoothed(table, cell, spread_b) + spread_a * (above + below)
        product = of_rows[cell // width] * of_columns[cell % width]
        ratio = (joint + _PRIOR_PIXELS) / (product + _PRIOR_PIXELS)
        # Logarithms are the slow part, so small counts' ratios are multiplied up to share one.
        count = int(counts[at])
        if count > 7:
            score += count * math.log(ratio)
            continue
        square = ratio * ratio
        pending *= (ratio if count & 1 else 1.0) * (square if count & 2 else 1.0)
        pending *= square * square if count & 4 else 1.0
        if not 1e-200 < pending < 1e200:
            score, pending = score + math.log(pending), 1.0
    return score + math.log(pending)


@compiled
def _smoothed(counts: np.ndarray, at: np.uint32, spread: float) -> float:
    """Unsigned indices spare numba its check for negative ones."""
    beside = counts[np.uint32(at - 1)] + counts[np.uint32(at + 1)]
    return (1 - 2 * spread) * counts[at] + spread * beside


@compiled
def _mean_product(a: np.ndarray, b: np.ndarray, of_a: np.ndarray, of_b: np.ndarray) -> float:
    total = 0.0
    for pixel in range(len(a)):
        total += of_a[a[pixel]] * of_b[b[pixel]]
    return total / len(a)
