"""Values that form a comb: tight clusters at even steps, which must each count as one value.

Reflectance made from 8-bit numbers, by a correction that varies across the scene, has a cluster for
each number. The place within a cluster tells where the pixel lies, in every band alike, so levels
that split clusters would find the correction and report it as dependence.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsindep.methods.density.quantum import quantum

_NARROWEST_PERIOD = 4  # smallest gaps; closer clusters have no inside to speak of
_FEWEST_VALUES = 32  # eight such clusters; fewer show no period
_NEARBY_GAPS = 4  # to each side; some of them lie within a cluster
_LONGEST_GAP = 200  # in smallest gaps, which bounds the histogram if there are outliers


def cluster_starts(values: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Where each cluster starts among sorted distinct values; without a comb, at every value.

    >>> numbers = np.random.default_rng(0).integers(0, 10, 9000)
    >>> cluster_starts(*np.unique(20 * numbers + np.arange(9000) % 5, return_counts=True))[:3]
    array([ 0,  5, 10])
    """
    every = np.arange(len(values))
    if not _FEWEST_VALUES <= len(values) <= ties.sum() / 3:
        return every
    # Counted in the smallest gap nearby, positions survive any smooth monotone transform.
    gaps = np.diff(values)
    nearby = sliding_window_view(np.pad(gaps, _NEARBY_GAPS, "edge"), 2 * _NEARBY_GAPS + 1)
    smallest = nearby.min(axis=1)
    steps = np.r_[0, np.cumsum(np.rint(np.minimum(gaps / smallest, _LONGEST_GAP)))].astype(np.int64)
    period = quantum(np.repeat(steps.astype(np.float64), ties))
    if period < _NARROWEST_PERIOD:
        return every
    reach = int(period / 2)
    heights = np.convolve(np.bincount(steps, ties), np.bartlett(reach | 1) + 0.1, "same")
    highest_near = sliding_window_view(np.pad(heights, reach), 2 * reach + 1).max(axis=1)
    peaks = np.flatnonzero((heights == highest_near) & (heights > 0))
    peaks = peaks[np.diff(peaks, prepend=-period) > reach]
    return np.unique(np.r_[0, np.searchsorted(steps, (peaks[1:] + peaks[:-1]) / 2)])
