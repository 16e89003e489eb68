"""Tables of rank classes, and the statistics that the verdict takes from them."""

import math

import numpy as np

from rsindep.methods.density.lattice import Categorical
from rsindep.methods.independence.ranks import CLASSES
from rsindep.methods.independence.shifts import Moves
from rsindep.numerics.jit import compiled, vectorised
from rsindep.numerics.logarithms import take_logs

_SMOOTHING = 2.5  # the kernel's deviation in classes; quietens noise, and keeps a curve's bends
PAIR_STATISTICS = 3  # as `pair_statistics` gives
_SMOOTHED_CLASSES = 12  # about one for each standard deviation of the kernel
_TINY = np.float32(1e-12)  # keeps empty cells out of logarithms and divisions


def _smoother() -> np.ndarray:
    """Spreads each class over a few nodes. The smoothed table has no detail between them."""
    nodes = (np.arange(_SMOOTHED_CLASSES) + 0.5) * CLASSES / _SMOOTHED_CLASSES
    weights = np.exp(-0.5 * ((np.arange(CLASSES)[:, None] + 0.5 - nodes) / _SMOOTHING) ** 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_SMOOTHER = _smoother()
_UNSMOOTHED = np.eye(CLASSES, dtype=np.float32)


class PairMeasure:
    """Measures two bands, of which the second moves. Unmoved, they lose a `margin` of nats."""

    def __init__(
        self,
        fixed: np.ndarray,
        moving: np.ndarray,
        moves: Moves,
        categorical: Categorical,
        margin: float = 0,
    ) -> None:
        self._bands = fixed, moves.extend(moving), moves.positions
        self._categorical, self._margin = categorical, margin
        self.subsets = [[0, 1]] * PAIR_STATISTICS

    def __call__(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tables = shifted_tables(*self._bands, offsets[:, 1])
        statistics, counts = pair_statistics(tables, self._categorical)
        if self._margin:
            lost = self._margin * np.sqrt(counts) * (offsets[:, 1] == 0)
            statistics -= np.outer(lost, [2, 1, 1])  # r^2 is twice a weak information
        return statistics, counts


@compiled
def shifted_tables(
    fixed: np.ndarray, extended: np.ndarray, positions: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """For each offset, the table of `fixed` against `extended[positions + offset]`."""
    rows = np.empty(len(fixed), np.uint16)
    for pixel in range(len(fixed)):
        rows[pixel] = fixed[pixel] * (CLASSES + 1)  # the last column takes the missing pixels
    tables, last = np.empty((len(offsets), CLASSES, CLASSES), np.float32), len(offsets) - 1
    # Four tables at a time: neighbours often hit the same cell, and each hit waits for the last.
    for first in range(0, len(offsets), 4):
        counts = np.zeros((4, CLASSES * (CLASSES + 1)), np.uint32)
        band0, table0 = extended[offsets[first] :], counts[0]
        band1, table1 = extended[offsets[min(first + 1, last)] :], counts[1]
        band2, table2 = extended[offsets[min(first + 2, last)] :], counts[2]
        band3, table3 = extended[offsets[min(first + 3, last)] :], counts[3]
        for pixel in range(len(positions)):
            row, position = rows[pixel], positions[pixel]
            table0[row + band0[position]] += 1
            table1[row + band1[position]] += 1
            table2[row + band2[position]] += 1
            table3[row + band3[position]] += 1
        for at in range(min(4, len(offsets) - first)):
            for i in range(CLASSES):
                for j in range(CLASSES):
                    tables[first + at, i, j] = counts[at, i * (CLASSES + 1) + j]
    return tables


def pair_statistics(
    tables: np.ndarray, categorical: Categorical = (False, False)
) -> tuple[np.ndarray, np.ndarray]:
    """For each float32 table, sqrt(n) times three measures of dependence; and its count n.

    From broad to fine, they are the squared rank correlation, the mutual information of the
    smoothed table, and that of the table as it is. Class codes are never smoothed or correlated:
    against them, the first measure is the share of the ranks' variance that the classes explain.
    """
    if categorical == (False, True):
        return pair_statistics(tables.transpose(0, 2, 1).copy(), (True, False))
    down, across = (_UNSMOOTHED if is_classes else _SMOOTHER for is_classes in categorical)
    return _statistics(tables, down, across, categorical)


@compiled
def _statistics(
    tables: np.ndarray, down: np.ndarray, across: np.ndarray, categorical: Categorical
) -> tuple[np.ndarray, np.ndarray]:
    statistics, counts = np.empty((len(tables), PAIR_STATISTICS)), np.empty(len(tables))
    for at in range(len(tables)):
        smoothed = down.T @ (tables[at] @ across)
        if categorical[0]:
            explained = 0.0 if categorical[1] else correlation_ratio(smoothed)
        else:
            explained = table_correlation(smoothed) ** 2
        fine, counts[at] = _information(tables[at])
        root = math.sqrt(max(counts[at], 1))
        statistics[at, 0] = counts[at] * explained / root
        statistics[at, 1] = _information(smoothed)[0] / root
        statistics[at, 2] = fine / root
    return statistics, counts


def equivalent_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of a Gaussian pair with as much information as two bands' smoothed table."""
    table = np.bincount(a.astype(np.intp) * CLASSES + b, minlength=CLASSES**2)
    statistics, _ = pair_statistics(table.reshape(1, CLASSES, CLASSES).astype(np.float32))
    information = max(statistics[0, 1] / math.sqrt(len(a)), 0)
    return math.sqrt(1 - math.exp(-2 * information))


@vectorised
def table_correlation(table: np.ndarray) -> float:
    """The correlation between the row and the column number in a table."""
    rows, columns = _margins(table)
    of_rows, of_columns = _scores(rows), _scores(columns)
    correlation = 0.0
    for i in range(len(rows)):
        for j in range(len(columns)):
            correlation += of_rows[i] * table[i, j] * of_columns[j]
    return correlation


@vectorised
def correlation_ratio(table: np.ndarray) -> float:
    """The share of the variance of the column number that lies between the rows of a table."""
    rows, columns = _margins(table)
    of_columns, share = _scores(columns), 0.0
    for i in range(len(rows)):
        in_row = 0.0
        for j in range(len(columns)):
            in_row += table[i, j] * of_columns[j]
        share += in_row**2 / rows[i]
    return share


@vectorised
def _margins(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.empty(table.shape[0], np.float32), np.full(table.shape[1], _TINY)
    for i in range(len(rows)):
        in_row = _TINY
        for j in range(len(columns)):
            in_row += table[i, j]
            columns[j] += table[i, j]
        rows[i] = in_row
    return rows, columns


@vectorised
def _scores(margin: np.ndarray) -> np.ndarray:
    """The class numbers, centred and scaled so that their squares sum to one over the pixels."""
    pixels = total = squares = 0.0
    for number, count in enumerate(margin):
        pixels, total = pixels + count, total + number * np.float64(count)
    scores = np.empty(len(margin))
    for number, count in enumerate(margin):
        scores[number] = number - total / pixels
        squares += count * scores[number] ** 2
    for number in range(len(scores)):
        scores[number] /= math.sqrt(squares + _TINY)
    return scores


@vectorised
def _information(table: np.ndarray) -> tuple[float, float]:
    """The sum of N log(N / E), where E is the table that the margins alone would give; and of N."""
    rows, columns = _margins(table)
    pixels, ratios = rows.sum(), np.empty_like(table)
    for i in range(len(rows)):
        for j in range(len(columns)):
            ratios[i, j] = table[i, j] * pixels / (rows[i] * columns[j]) + _TINY
    take_logs(ratios)
    counts, logs, total = table.reshape(-1), ratios.reshape(-1), 0.0
    for cell in range(len(counts)):
        total += counts[cell] * logs[cell]
    return total, np.rint(pixels)
