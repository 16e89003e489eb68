"""The lattice estimator: the density ratio of two bands, from the table of their levels."""

import math

import numpy as np

from rsindep.methods.density.lattice import (
    RANK_SD,
    WIDEST,
    Categorical,
    best_width,
    held_out_densities,
    margins,
)
from rsindep.methods.independence.ratio import Ratio
from rsindep.numerics.jit import compiled, vectorised
from rsindep.numerics.logarithms import take_logs


def lattice_ratio(
    table: np.ndarray, bandwidth: float | None = None, categorical: Categorical = (False, False)
) -> tuple[Ratio, np.ndarray]:
    """Compare the joint density with the marginals' product, each pixel left out in turn.

    `table` counts the pixels at each two levels. `bandwidth` is the kernel's half-width in
    standard deviations of the ranks, and by default is cross-validated. No kernel reaches across
    the levels of a `categorical` band. Also returns each cell's log ratio, which is at least
    -ln(pixels).

    >>> ratio, _ = lattice_ratio(np.diag([5000, 5000]))
    >>> ratio.rho1, round(ratio.mutual_information, 2)  # ln 2
    (1.0, 0.69)
    """
    rows, columns, counts, turned = _without_empty_levels(table)
    kinds = (categorical[1], categorical[0]) if turned else categorical
    n = int(counts.sum())
    width = best_width(counts, kinds) if bandwidth is None else min(bandwidth * RANK_SD, WIDEST)
    joint, product = held_out_densities(counts, width, kinds)
    logs = _log_ratios(joint, product, 1 / n)
    cells = np.full(table.shape[::-1] if turned else table.shape, -math.log(n), np.float32)
    larger, isolated, total = _tally(counts, joint, logs, rows, columns, cells)
    information = total / (n - isolated) if isolated < n else math.nan
    bandwidth = math.nan if all(categorical) else width / RANK_SD  # classes meet no kernel
    return Ratio(larger / n, information, bandwidth, isolated), cells.T if turned else cells


@compiled
def _without_empty_levels(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The rows and columns in use, their counts, and whether the table was turned over.

    Of a table and its transpose the same one is taken, so band order cannot change the rounding.
    """
    in_rows, in_columns = margins(table)
    rows, columns = np.flatnonzero(in_rows), np.flatnonzero(in_columns)
    counts = np.empty((len(rows), len(columns)), np.int64)
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            counts[i, j] = table[row, column]
    excess = len(rows) - len(columns)
    for i in range(len(rows)):
        for j in range(i if excess == 0 else 0):
            excess = excess or counts[i, j] - counts[j, i]
    if excess > 0:
        return columns, rows, np.ascontiguousarray(counts.T), True
    return rows, columns, counts, False


@vectorised
def _log_ratios(joint: np.ndarray, product: np.ndarray, least: float) -> np.ndarray:
    ratios = np.empty(joint.shape, np.float32)
    for i in range(joint.shape[0]):
        for j in range(joint.shape[1]):
            ratios[i, j] = max(joint[i, j] / product[i, j], least) if product[i, j] > 0 else least
    take_logs(ratios)
    return ratios


@compiled
def _tally(
    counts: np.ndarray,
    joint: np.ndarray,
    logs: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
) -> tuple[int, int, float]:
    """Put `logs` in their `cells`. Count the pixels above 0 and the isolated, and sum the rest."""
    larger, isolated, total = 0, 0, 0.0
    for i, row in enumerate(rows):
        for j, column in enumerate(columns):
            cells[row, column] = logs[i, j]
            larger += counts[i, j] * (logs[i, j] > 0)
            isolated += counts[i, j] * (joint[i, j] <= 0)
            total += counts[i, j] * (joint[i, j] > 0) * np.float64(logs[i, j])
    return larger, isolated, total
