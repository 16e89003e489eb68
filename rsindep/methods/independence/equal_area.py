"""Rows of a grid in degrees, chosen so that each pixel stands for the same area."""

import numpy as np

_EVEN_ENOUGH = 0.9  # of the largest pixel's area; smaller differences move no figure that we show


def equal_area_rows(areas: np.ndarray) -> np.ndarray:
    """Which rows to keep, given the area of a pixel in each. Rows thin out towards the poles.

    All bands are smooth along a row near a pole, so there they are alike by more than any shift
    of them is. Choosing rows leaves counts whole, which weights would not.

    >>> equal_area_rows(np.array([1, 1, 0.5, 0.5, 0.5, 0.5])).astype(int)
    array([1, 1, 1, 0, 1, 0])
    """
    shares = areas / areas.max()
    if shares.min() >= _EVEN_ENOUGH:
        return np.ones(len(areas), bool)
    return np.diff(np.floor(0.5 + np.cumsum(shares)), prepend=0) > 0
