"""The one-dimensional kernels, as far as choosing a bandwidth needs to know them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Excess = Callable[[np.ndarray], np.ndarray]
"""E max(U - u, 0) for u >= 0, where U is drawn from a symmetric density: its second integral."""


@dataclass(frozen=True)
class Kernel:
    """A kernel K of bandwidth 1, and its convolution with itself, K*K."""

    excess: Excess
    convolved_excess: Excess
    roughness: float  # the integral of K squared
    reach: float  # K*K is nil, or negligible, beyond this distance
    gaussian_equivalent: float  # the bandwidth that smooths as much as a unit Gaussian


def between_intervals(excess: Excess, distance: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The mean of a kernel between two intervals of one `width` whose centres are `distance` apart.

    Averaging over each interval integrates once, so this is a second difference of `excess`.

    >>> between_intervals(EPANECHNIKOV.excess, np.array([0, 0.5]), np.array(0.001)).round(5)
    array([0.75  , 0.5625])
    """
    nearer, farther = np.abs(distance - width), distance + width
    overlap = np.maximum(width - distance, 0)
    return (excess(nearer) - 2 * excess(distance) + excess(farther) + overlap) / width**2


def _epanechnikov_excess(u: np.ndarray) -> np.ndarray:
    gap = np.maximum(1 - u, 0)
    return gap * gap * gap * (4 - gap) / 16


def _convolved_epanechnikov_excess(u: np.ndarray) -> np.ndarray:
    gap = np.maximum(2 - u, 0)
    return 3 / 160 * gap**5 * (1 - gap / 3 + gap * gap / 42)


def _gaussian_excess(u: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr  # slow to import, and the independence test never gets here

    return np.exp(-u * u / 2) / math.sqrt(2 * math.pi) - u * ndtr(-u)


def _convolved_gaussian_excess(u: np.ndarray) -> np.ndarray:
    return math.sqrt(2) * _gaussian_excess(u / math.sqrt(2))


EPANECHNIKOV = Kernel(_epanechnikov_excess, _convolved_epanechnikov_excess, 0.6, 2.0, 2.214)
"""K(u) = 0.75 (1 - u^2) on |u| < 1, so a bandwidth is the half-width of the support."""

GAUSSIAN = Kernel(_gaussian_excess, _convolved_gaussian_excess, 0.5 / math.sqrt(math.pi), 7.5, 1.0)
"""The standard normal density, so a bandwidth is a standard deviation."""
