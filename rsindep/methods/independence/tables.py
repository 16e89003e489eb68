"""Tables of rank classes, and the statistics that the verdict takes from them."""

import numpy as np

from rsindep.methods.independence.ranks import CLASSES
from rsindep.methods.independence.shifts import Moves
from rsindep.numerics.jit import compiled

SMOOTHING = 2.5  # standard deviation of the kernel, in classes
PAIR_STATISTICS = 3  # as `pair_statistics` gives
_SMOOTHED_CLASSES = 12  # about one for each standard deviation of the kernel
_TINY = np.float32(1e-12)  # keeps empty cells out of logarithms and divisions


def _smoother() -> np.ndarray:
    """Spreads each class over a few nodes. The smoothed table has no detail between them."""
    nodes = (np.arange(_SMOOTHED_CLASSES) + 0.5) * CLASSES / _SMOOTHED_CLASSES
    weights = np.exp(-0.5 * ((np.arange(CLASSES)[:, None] + 0.5 - nodes) / SMOOTHING) ** 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_SMOOTHER = _smoother()


class PairMeasure:
    """Measures two bands, of which the second moves. Unmoved, they lose a `margin` of nats."""

    def __init__(
        self,
        fixed: np.ndarray,
        moving: np.ndarray,
        moves: Moves,
        categorical: tuple[bool, bool],
        margin: float = 0,
    ) -> None:
        self._bands = fixed, moves.extend(moving), moves.positions
        self._categorical, self._margin = categorical, margin
        self.subsets = [[0, 1]] * PAIR_STATISTICS

    def __call__(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tables = shifted_tables(*self._bands, offsets[:, 1])
        statistics, counts = pair_statistics(tables, self._categorical)
        lost = self._margin * np.sqrt(counts) * (offsets[:, 1] == 0)
        return statistics - np.outer(lost, [2, 1, 1]), counts  # r^2 is twice a weak information


def shifted_tables(
    fixed: np.ndarray, extended: np.ndarray, positions: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """For each offset, the table of `fixed` against `extended[positions + offset]`."""
    padded = np.pad(offsets, (0, -len(offsets) % 4))
    tables = np.zeros((len(padded), CLASSES * (CLASSES + 1)), np.uint32)
    _count_shifted(fixed * np.uint16(CLASSES + 1), extended, positions, padded, tables)
    return tables.reshape(-1, CLASSES, CLASSES + 1)[: len(offsets), :, :CLASSES].astype(np.float32)


@compiled
def _count_shifted(
    rows: np.ndarray,
    extended: np.ndarray,
    positions: np.ndarray,
    offsets: np.ndarray,
    tables: np.ndarray,
) -> None:
    # Four tables at a time: neighbours often hit the same cell, and each hit waits for the last.
    for shift in range(0, len(offsets), 4):
        band0, table0 = extended[offsets[shift] :], tables[shift]
        band1, table1 = extended[offsets[shift + 1] :], tables[shift + 1]
        band2, table2 = extended[offsets[shift + 2] :], tables[shift + 2]
        band3, table3 = extended[offsets[shift + 3] :], tables[shift + 3]
        for pixel in range(len(positions)):
            row, position = rows[pixel], positions[pixel]
            table0[row + band0[position]] += 1
            table1[row + band1[position]] += 1
            table2[row + band2[position]] += 1
            table3[row + band3[position]] += 1


def pair_statistics(
    tables: np.ndarray, categorical: tuple[bool, bool] = (False, False)
) -> tuple[np.ndarray, np.ndarray]:
    """For each table, sqrt(n) times three measures of dependence; and its count n.

    From broad to fine, they are the squared rank correlation, the mutual information of the
    smoothed table, and that of the table as it is. Class codes are never smoothed or correlated:
    against them, the first measure is the share of the ranks' variance that the classes explain.
    """
    if categorical == (False, True):
        return pair_statistics(tables.transpose(0, 2, 1), (True, False))
    smoothed = tables if categorical[1] else tables @ _SMOOTHER
    smoothed = smoothed if categorical[0] else _SMOOTHER.T @ smoothed
    counts = np.einsum("tij->t", tables)
    if all(categorical):
        explained = np.zeros_like(counts)
    elif any(categorical):
        explained = correlation_ratio(smoothed)
    else:
        explained = table_correlation(smoothed) ** 2
    totals = [counts * explained, _information(smoothed), _information(tables)]
    return np.stack(totals, axis=1) / np.sqrt(np.maximum(counts, 1))[:, None], counts


def equivalent_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of a Gaussian pair with as much information as two bands' smoothed table."""
    table = np.bincount(a.astype(np.intp) * CLASSES + b, minlength=CLASSES**2)
    smoothed = _SMOOTHER.T @ table.reshape(1, CLASSES, CLASSES) @ _SMOOTHER
    return float(np.sqrt(1 - np.exp(-2 * max(_information(smoothed)[0], 0) / len(a))))


def table_correlation(tables: np.ndarray) -> np.ndarray:
    """The correlation between the row and the column number in each table."""
    rows, columns = _scores(np.einsum("tij->ti", tables)), _scores(np.einsum("tij->tj", tables))
    return np.einsum("ti,ti->t", rows, np.einsum("tij,tj->ti", tables, columns))


def correlation_ratio(tables: np.ndarray) -> np.ndarray:
    """The share of the variance of the column number that lies between the rows of each table."""
    sums = np.einsum("tij,tj->ti", tables, _scores(np.einsum("tij->tj", tables)))
    return np.sum(sums**2 / (np.einsum("tij->ti", tables) + _TINY), axis=1)


def _scores(margins: np.ndarray) -> np.ndarray:
    """The class numbers, centred and scaled so that their squares sum to one over the pixels."""
    nodes = np.arange(margins.shape[1])
    centred = nodes - (margins @ nodes / (margins.sum(axis=1) + _TINY))[:, None]
    return centred / np.sqrt(np.sum(margins * centred**2, 1, keepdims=True) + _TINY)


def _information(tables: np.ndarray) -> np.ndarray:
    """The sum of N log(N / E), where E is the table that the margins alone would give."""
    rows, columns = np.einsum("tij->ti", tables) + _TINY, np.einsum("tij->tj", tables) + _TINY
    ratio = np.einsum("ti,tj->tij", rows.sum(axis=1, keepdims=True) / rows, 1 / columns)
    ratio *= tables
    ratio += _TINY
    return np.einsum("tij,tij->t", tables, np.log(ratio, out=ratio))
