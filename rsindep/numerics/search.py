"""The one bandwidth search: a logarithmic grid, narrowed around its best point."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

Evaluator = Callable[[np.ndarray], np.ndarray]
"""Gives the criterion at each of an ascending array of bandwidths, so one pass can serve all."""


def best_bandwidth(
    criterion: Evaluator, low: float, high: float, points: int = 32, rounds: int = 2
) -> float:
    """Return the bandwidth in [low, high] with the smallest criterion.

    Cross-validation criteria have many local minima, which trap optimisers that follow the
    slope. Each round lays a grid between the neighbours of the last round's best point.

    >>> round(best_bandwidth(lambda h: np.log(h / 0.3) ** 2, 0.01, 10), 2)
    0.3
    """
    best, best_value = high, np.inf
    for _ in range(rounds):
        grid = _grid(low, high, points).copy()
        values = np.fmin(criterion(grid), np.inf)  # a NaN counts as the worst
        at = int(np.argmin(values))
        if values[at] < best_value:
            best, best_value = float(grid[at]), values[at]
        low, high = grid[max(at - 1, 0)], grid[min(at + 1, points - 1)]
    return best


@lru_cache(maxsize=256)
def _grid(low: float, high: float, points: int) -> np.ndarray:
    """Kept, since each of thousands of pairs of bands searches the same few."""
    return np.geomspace(low, high, points)
