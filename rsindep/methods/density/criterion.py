"""Least-squares cross-validation in closed form, for one band and the Epanechnikov kernel.

Branishti (2014), "Optimisation of algorithms for computing the blur coefficient of nonparametric
estimates", Current Problems of Aviation and Cosmonautics.
"""

import numpy as np
from numpy.typing import ArrayLike

from rsindep.errors import InputError
from rsindep.limits import refuse_above

MAX_CLOSED_FORM_VALUES = 4000  # every pair's distance is held in memory

_CONVOLVED = {0: 32, 2: -40, 3: 20, 5: -1}  # (2 - z)^3 (z^2 + 6z + 4), by powers of z
_KERNEL = {0: 1, 2: -1}


class ClosedFormCriterion:
    """W(h) = integral of f^2 - (2/n) sum_i f_{-i}(x_i), and its derivatives in h.

    With z = |x_i - x_j| / h over the pairs i < j, tied pairs included,

        h W = 3/(5n) + 3/(80 n^2) sum_{z<2} (32 - 40 z^2 + 20 z^3 - z^5)
                     - 3/(n (n-1)) sum_{z<1} (1 - z^2).

    Running sums of the powers of the sorted distances make each evaluation O(log n). W' jumps at
    every pair's distance, so W has many local minima.

    >>> criterion = ClosedFormCriterion([0, 0.3, 0.7, 1.6, 2])
    >>> [round(float(criterion(0.8, derivative)), 6) for derivative in range(3)]
    [-0.148081, -0.233204, 2.980785]
    """

    def __init__(self, values: ArrayLike) -> None:
        values = np.sort(np.asarray(values, np.float64).ravel())
        if len(values) < 2 or not np.isfinite(values).all():
            raise InputError("cross-validation needs at least 2 values, all finite")
        refuse_above(MAX_CLOSED_FORM_VALUES, len(values), "values for the closed-form criterion")
        self._n = len(values)
        gaps = [values[lag:] - values[:-lag] for lag in range(1, self._n)]
        self._distances = np.sort(np.concatenate(gaps))
        self._running = {p: np.append(0, np.cumsum(self._distances**p)) for p in _CONVOLVED}

    def __call__(self, bandwidth: ArrayLike, derivative: int = 0) -> np.ndarray:
        """W, or a derivative of it, at each half-width."""
        h, n = np.asarray(bandwidth, np.float64), self._n

        def pair_sum(polynomial: dict[int, int], reach: int) -> np.ndarray:
            pairs = np.searchsorted(self._distances, reach * h)
            terms = [
                coefficient * self._running[power][pairs] * _inverse_power(h, power + 1, derivative)
                for power, coefficient in polynomial.items()
            ]
            return np.sum(terms, axis=0)

        return (
            3 / (5 * n) * _inverse_power(h, 1, derivative)
            + 3 / (80 * n * n) * pair_sum(_CONVOLVED, 2)
            - 3 / (n * (n - 1)) * pair_sum(_KERNEL, 1)
        )


def _inverse_power(h: np.ndarray, power: int, derivative: int) -> np.ndarray:
    """A derivative of h^-power."""
    factor = 1
    for step in range(derivative):
        factor *= -(power + step)
    return factor / h ** (power + derivative)
