"""Ways to move a band against the others, and the rank of the observed alignment among them.

Every null lays a band out in a longer flat array, such that `extended[positions]` is the band as
observed and `extended[positions + offset]` is the band after a move. One loop then serves them all.
"""

import math
from typing import Literal, Protocol

import numpy as np

from rsindep.methods.density.moments import mean_and_deviation
from rsindep.methods.independence.ranks import CLASSES
from rsindep.methods.independence.verdict import TOO_FEW_PIXELS, TOO_SCATTERED, Verdict, undecided
from rsindep.numerics.jit import compiled

NO_PIXEL = CLASSES  # the class after the last
DEFAULT_SHIFTS = 199  # p then moves in tenths of the usual alpha
MAX_SHIFTS = 99_999  # several seconds for one pair
_FIRST_SHIFTS = 23  # give the deviation to about a quarter; with the unmoved, a multiple of four
_SAFETY = 1.5  # allows for that error
_ENOUGH_EXCEEDANCES = 30  # p is then known to a fifth of itself
_LEAST_OVERLAP = 0.05  # of the observed pixels; if the typical shift has less, its table is noise
_SHIFTS_A_BATCH = 2000  # 8 MB of tables
_KEPT_SCORES = 999  # of the null, for a picture of it
_LEAST_SPREAD = 1e-4  # of a statistic over the shifts; less is rounding
TIE = 1e-3  # scores closer than this differ by rounding alone


class Measure(Protocol):
    """Takes a row of offsets for each move, and gives its statistics and its valid overlap.

    `subsets[i]` holds the bands behind statistic i.
    """

    subsets: list[list[int]]

    def __call__(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class Moves(Protocol):
    """`positions` holds the valid pixels, and `cells` the whole grid."""

    positions: np.ndarray

    @property
    def cells(self) -> np.ndarray: ...

    def extend(self, classes: np.ndarray) -> np.ndarray: ...

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray: ...


class Shifts:
    """Shifts over a torus ("wrap"), or over the mirrored grid of twice the period ("symmetric")."""

    def __init__(self, valid: np.ndarray, mode: Literal["wrap", "symmetric"]) -> None:
        self._valid = valid
        self._period = [
            2 * size if mode == "symmetric" and size > 1 else size for size in valid.shape
        ]
        self._rows, self._columns = (
            np.pad(np.arange(size, dtype=np.uint32), (0, period), mode)
            for size, period in zip(valid.shape, self._period, strict=True)
        )
        self.positions = self._flat(*np.nonzero(valid))

    @property
    def cells(self) -> np.ndarray:
        return self._flat(*np.indices(self._valid.shape)).ravel()

    def extend(self, classes: np.ndarray) -> np.ndarray:
        return _extended(classes, self.positions, self._valid.shape, self._rows, self._columns)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` distinct offsets, none of them zero."""
        others = math.prod(self._period) - 1
        chosen = 1 + rng.choice(others, min(count, others), replace=False)
        return self._flat(*np.divmod(chosen, self._period[1]))

    def _flat(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (rows * len(self._columns) + columns).astype(np.uint32)


@compiled
def _extended(
    classes: np.ndarray,
    positions: np.ndarray,
    shape: tuple[int, int],
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """The grid of this `shape` in the corner of a larger one that repeats its rows and columns."""
    flat = np.full(len(rows) * len(columns), NO_PIXEL, np.uint8)
    for pixel in range(len(positions)):
        flat[positions[pixel]] = classes[pixel]
    plane = flat.reshape(len(rows), len(columns))
    for row in range(len(rows)):
        line, source = plane[row], plane[rows[row]]
        if row < shape[0]:
            for column in range(np.uint32(shape[1]), np.uint32(len(columns))):
                line[column] = line[columns[column]]
        else:
            for column in range(len(columns)):
                line[column] = source[column]
    return flat


class AllShifts:
    """Sums of products of two images at every shift over a torus, by Fourier transform.

    The torus is a little larger than the grid where that makes the transform quick. Shifts with
    less than half the typical overlap are left out, as in `rank_observed`.
    """

    def __init__(self, valid: np.ndarray) -> None:
        self._shape = _quick_length(valid.shape[0]), _quick_length(valid.shape[1])
        of_mask = np.fft.rfft2(valid, self._shape)
        overlaps = np.fft.irfft2(np.abs(of_mask) ** 2, self._shape).ravel().round()
        self._enough = np.flatnonzero(overlaps >= max(np.median(overlaps) / 2, 1))
        self._scales = np.sqrt(overlaps[0] / overlaps[self._enough]).astype(np.float32)

    def spectrum(self, image: np.ndarray) -> np.ndarray:
        return np.fft.rfft2(image.astype(np.float32), self._shape)

    def matches(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """|sum| / sqrt(share of the pixels that overlap) for each shift; the first is no shift.

        `a` and `b` are the spectra of two images, or of two stacks whose sums are added.
        """
        cross = a * b.conj() if a.ndim == 2 else (a * b.conj()).sum(axis=0)
        sums = np.fft.irfft(np.fft.ifft(cross, axis=0, out=cross), self._shape[1])
        return _scaled_sizes(sums.ravel(), self._enough, self._scales)


@compiled
def _scaled_sizes(values: np.ndarray, kept: np.ndarray, scales: np.ndarray) -> np.ndarray:
    sizes = np.empty(len(kept), values.dtype)
    for at in range(len(kept)):
        sizes[at] = abs(values[np.uint64(kept[at])]) * scales[at]
    return sizes


def _quick_length(length: int) -> int:
    """The next length with no prime factor above 5.

    >>> _quick_length(145), _quick_length(64)
    (150, 64)
    """
    while pow(2 * 3 * 5, length.bit_length(), length):
        length += 1
    return length


class Permutations:
    """Rotations of the rows, which must be in random order, and of some reshuffles of them.

    The given order is exchangeable with these, so the test is exact without a shuffle per move.
    """

    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        self.positions = np.arange(rows, dtype=np.uint32)
        self._orders = np.tile(self.positions, (MAX_SHIFTS // rows + 1, 1))
        self._orders[1:] = rng.permuted(self._orders[1:], axis=1)

    @property
    def cells(self) -> np.ndarray:
        return self.positions

    def extend(self, classes: np.ndarray) -> np.ndarray:
        return np.tile(classes.take(self._orders), 2).ravel()

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        others = self._orders.size - 1
        chosen = 1 + rng.choice(others, min(count, others), replace=False)
        order, rotation = np.divmod(chosen, len(self.positions))
        return (order * 2 * len(self.positions) + rotation).astype(np.uint32)


def shifts_for(alpha: float) -> int:
    """Enough shifts that p moves in steps of a tenth of alpha.

    >>> shifts_for(0.05), shifts_for(0.001)
    (199, 9999)
    """
    return min(max(DEFAULT_SHIFTS, math.ceil(10 / alpha) - 1), MAX_SHIFTS)


def rank_observed(
    measure: Measure, offsets: np.ndarray, handicaps: np.ndarray, shifts: int, alpha: float
) -> tuple[Verdict, int]:
    """Rank the unmoved bands, whose `offsets` come first, among `shifts` that overlap enough.

    Gives the verdict, and which statistic stood out most. The observed statistics are divided by
    their `handicaps`. A score is the largest z of a move, and
    p = (1 + #{score of a shift >= observed score}) / (1 + shifts scored). As in Besag and Clifford
    (1991), the drawing stops once so many shifts have won that more would change little.
    """
    used = 1 + min(shifts, DEFAULT_SHIFTS)
    statistics, overlaps = measure(offsets[: min(used, 1 + _FIRST_SHIFTS)])
    statistics[0] /= handicaps
    if shifts < len(offsets) and (plain := _plainly_dependent(statistics, overlaps, shifts)):
        return plain
    if len(rest := offsets[1 + _FIRST_SHIFTS : used]):
        statistics, overlaps = map(
            np.concatenate, zip((statistics, overlaps), measure(rest), strict=True)
        )
    typical = np.sort(overlaps)[len(overlaps) // 2]
    if typical < _LEAST_OVERLAP * overlaps[0]:
        return undecided(TOO_SCATTERED), 0
    statistics = statistics[overlaps >= typical / 2]
    while True:
        # The unmoved bands count in the mean and spread, which keeps the rows exchangeable.
        scores, strongest = largest_z(statistics, statistics)
        exceedances = int(np.count_nonzero(scores[1:] >= scores[0] - TIE))
        p_value = (1 + exceedances) / len(scores)
        wanted = min(shifts + 1 - len(scores), max((used - 1) // 2, 1), _SHIFTS_A_BATCH)
        batch = offsets[used : used + wanted]
        is_settled = exceedances >= _ENOUGH_EXCEEDANCES and p_value > alpha
        if is_settled or len(batch) == 0:
            break
        more, overlaps = measure(batch)
        statistics = np.concatenate([statistics, more[overlaps >= typical / 2]])
        used += len(batch)
    if not is_settled and 1 / len(scores) > alpha:
        return undecided(TOO_FEW_PIXELS), 0
    null = scores[1 : 1 + _KEPT_SCORES].astype(np.float32)
    verdict = Verdict(p_value, p_value <= alpha, None, float(scores[0]), null, exceedances == 0)
    return verdict, strongest


def _plainly_dependent(
    statistics: np.ndarray, overlaps: np.ndarray, shifts: int
) -> tuple[Verdict, int] | None:
    """The verdict, if the first few shifts lie so far below that the rest need not be drawn.

    By Cantelli's inequality, under one shift in z^2 can lie z deviations above the mean. Scores
    that mostly tie, as those of rare values do, say nothing of the deviation.
    """
    null = statistics[1:]
    if len(null) < _FIRST_SHIFTS or overlaps.min() < overlaps[0] / 2:
        return None
    scores, strongest = largest_z(statistics, null)
    if scores[0] < _SAFETY * math.sqrt(shifts + 1):
        return None
    if len(set(scores.tolist())) < len(scores) / 2:
        return None
    verdict = Verdict(1 / (shifts + 1), True, None, float(scores[0]), scores[1:], unbeaten=True)
    return verdict, strongest


@compiled
def largest_z(statistics: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's largest z-score among the rows of `reference`, and its column in the first row."""
    scores, strongest = np.full(len(statistics), -np.inf), 0
    for column in range(statistics.shape[1]):
        mean, spread = mean_and_deviation(reference[:, column])
        spread = max(spread, _LEAST_SPREAD)
        if (statistics[0, column] - mean) / spread > scores[0]:
            strongest = column
        for row in range(len(statistics)):
            scores[row] = max(scores[row], (statistics[row, column] - mean) / spread)
    return scores, strongest
