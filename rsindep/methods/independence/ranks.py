"""Bands as ranks, which no increasing transform changes, and class codes in an order of our own."""

from functools import cache
from statistics import NormalDist

import numpy as np

from rsindep.methods.density.levels import ClassLevels

RANK_LEVELS = 2**16  # ranks are stored as uint16
CLASSES = 32  # of rank, in the null's tables: 4 pixels a cell on a scene of 64 x 64


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks scaled to the range of uint16. Equal values share the middle of their ranks.

    >>> mid_ranks(np.array([7.5, -1, 7.5, 3])) / RANK_LEVELS
    array([0.75 , 0.125, 0.75 , 0.375])
    """
    if values.dtype.kind in "iu" and values.itemsize <= 2 and len(values):  # quicker than a sort
        inverse = values.astype(np.intp) - int(values.min())
        counts = np.bincount(inverse)
    else:
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (2 * np.cumsum(counts) - counts) * (RANK_LEVELS // 2) // len(values)
    return middles.astype(np.uint16)[inverse]


def rank_classes(ranks: np.ndarray) -> np.ndarray:
    """`CLASSES` classes of about equal size."""
    return (ranks // (RANK_LEVELS // CLASSES)).astype(np.uint8)


def by_frequency(codes: np.ndarray) -> np.ndarray:
    """Renumber classes from the commonest down, so that their own numbers cannot matter.

    Of two classes that are equally common, the one that appears first leads.

    >>> by_frequency(np.array([42, 7, 11, 11, 7, 11, 42]))
    array([1, 2, 0, 0, 2, 0, 1])
    """
    classes = ClassLevels.of(codes)
    return classes.levels[np.searchsorted(classes.codes, codes)]


def common_classes(codes: np.ndarray) -> np.ndarray:
    """As `by_frequency`, but the rarest share the last of `CLASSES` numbers."""
    return np.minimum(by_frequency(codes), CLASSES - 1).astype(np.uint8)


def normal_scores(shares: np.ndarray) -> np.ndarray:
    """The mean of a standard normal variable within each of consecutive classes of these shares.

    >>> normal_scores(np.array([0.5, 0, 0.5])).round(3)  # -+sqrt(2 / pi)
    array([-0.798,  0.   ,  0.798])
    """
    bounds, heights = _normal_heights()
    at_bounds = np.interp(np.concatenate([[0], np.cumsum(shares)]), bounds, heights)
    return (at_bounds[:-1] - at_bounds[1:]) / np.where(shares > 0, shares, 1) + 0.0


def tied_scores(values: np.ndarray) -> np.ndarray:
    """Each value's normal score. Equal values share the mean of theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return normal_scores(counts / len(values))[inverse]


@cache
def _normal_heights() -> tuple[np.ndarray, np.ndarray]:
    """The normal distribution and density, in steps so fine that interpolation is as good."""
    normal = NormalDist()
    steps = np.linspace(-7, 7, 2801).tolist()
    return np.array([normal.cdf(z) for z in steps]), np.array([normal.pdf(z) for z in steps])
