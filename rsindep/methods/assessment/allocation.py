"""How many points to draw from each class of a map.

Points are shared out by area, which serves the overall accuracy and the areas best, but no class
gets fewer than a floor, so that rare classes have an accuracy too (Olofsson et al. 2014).
"""

from collections.abc import Callable

import numpy as np

from rsindep.methods.assessment.area import Z_95


def expected_margin(areas: np.ndarray, points: np.ndarray, accuracy: float) -> float:
    """Half the 95% interval of the overall accuracy, if each class is mapped with `accuracy`.

    >>> round(expected_margin(np.array([1.0]), np.array([101]), 0.5), 3)
    0.098
    """
    shares = areas / areas.sum()
    variance = accuracy * (1 - accuracy) * (shares**2 / np.maximum(points - 1, 1)).sum()
    return Z_95 * float(np.sqrt(variance))


def points_for_margin(
    areas: np.ndarray, pixels: np.ndarray, floor: int, margin: float, accuracy: float
) -> np.ndarray:
    """The smallest sample whose `expected_margin` is within `margin`, or else every pixel."""

    def is_enough(points: np.ndarray) -> bool:
        return expected_margin(areas, points, accuracy) <= margin

    return _bracket(areas, pixels, floor, is_enough)[1]


def points_for_size(areas: np.ndarray, pixels: np.ndarray, floor: int, size: int) -> np.ndarray:
    """Share out `size` points, which the floors must not exceed. No pixel is drawn twice.

    >>> points_for_size(np.array([80.0, 19, 1]), np.array([8000, 1900, 100]), 10, 109).tolist()
    [80, 19, 10]
    """
    fewer, points = _bracket(areas, pixels, floor, lambda points: points.sum() >= size)
    # Classes of equal area gain their next points together, which may overshoot.
    points[np.flatnonzero(points > fewer)[: max(points.sum() - size, 0)]] -= 1
    return points


def _bracket(
    areas: np.ndarray, pixels: np.ndarray, floor: int, is_enough: Callable[[np.ndarray], bool]
) -> tuple[np.ndarray, np.ndarray]:
    """The last sample that is not enough and the first that is, by bisection on the density."""

    def at(density: float) -> np.ndarray:
        return np.minimum(np.maximum(np.round(density * areas), floor), pixels).astype(np.int64)

    low, high = 0.0, float((pixels / areas).max())
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if is_enough(at(middle)) else (middle, high)
    return at(low), at(high)
