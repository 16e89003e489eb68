"""False-discovery-adjusted p-values from Monte Carlo p-values, which come in coarse steps."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rsindep.methods.independence.shifts import MAX_SHIFTS
from rsindep.methods.independence.verdict import Verdict

SHIFT_BUDGET = 500_000  # under a minute on the largest thinned grid

Retest = Callable[[list[int], int], list[Verdict]]


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """The least false discovery rate at which each p counts (Benjamini and Hochberg, 1995).

    >>> benjamini_hochberg(np.array([0.01, 0.04, 0.03, 0.5])).round(4)
    array([0.04  , 0.0533, 0.0533, 0.5   ])
    """
    order = np.argsort(p_values)
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def adjusted_p_values(
    verdicts: Sequence[Verdict], alpha: float, retest: Retest
) -> list[float | None]:
    """Adjust the decided verdicts for their number.

    A pair that no shift beat has only an upper bound on its p. If that bound is too coarse to
    survive the adjustment, `retest(indices, shifts)` draws enough shifts to settle it. Where that
    would take more than `SHIFT_BUDGET` shifts in all, or the scene has too few, the value is None.
    """
    decided = [index for index, verdict in enumerate(verdicts) if verdict.p_value is not None]
    current = [verdicts[index] for index in decided]
    adjusted, hinging = _adjust(current, alpha)
    budget, shifts = SHIFT_BUDGET, 0
    while hinging:
        # With these shifts, the hinging pairs pass together if no shift beats them.
        needed = min(math.ceil(2 * len(current) / (alpha * len(hinging))), MAX_SHIFTS)
        if needed <= shifts or needed * len(hinging) > budget:
            break
        shifts, budget = needed, budget - needed * len(hinging)
        finer = retest([decided[index] for index in hinging], shifts)
        for index, verdict in zip(hinging, finer, strict=True):
            if verdict.p_value is not None:
                current[index] = verdict
        adjusted, hinging = _adjust(current, alpha)
    values = dict(zip(decided, adjusted.tolist(), strict=True))
    for index in hinging:
        del values[decided[index]]
    return [values.get(index) for index in range(len(verdicts))]


def _adjust(verdicts: list[Verdict], alpha: float) -> tuple[np.ndarray, list[int]]:
    """The adjusted values, and which of those above alpha could fall below it with more shifts."""
    p_values = np.array([verdict.p_value for verdict in verdicts], float)
    unbeaten = np.array([verdict.unbeaten for verdict in verdicts], bool)
    adjusted = benjamini_hochberg(p_values)
    at_best = benjamini_hochberg(np.where(unbeaten, 0, p_values))
    return adjusted, np.flatnonzero((adjusted > alpha) & (at_best <= alpha)).tolist()
