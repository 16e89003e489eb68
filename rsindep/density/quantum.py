"""Why values tie: rounding, saturation and copied pixels. Each would collapse a bandwidth."""

import numpy as np

_NEIGHBOURS = 8  # distinct values, on each side, that a value's count is compared with


def quantum(column: np.ndarray) -> float:
    """The spacing of a band's heavily populated values, or 0 for a constant band.

    Reflectances computed from 8-bit numbers form a comb, with stray values between its teeth, so
    the smallest gap says nothing. This is the gap that a typical pixel has to the next value of
    like population. On continuous data it is tiny.

    >>> quantum(np.repeat([100.0, 101, 127, 154, 155, 181], [50, 1, 80, 70, 2, 40]))
    27.0
    """
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) < 2:
        return 0.0
    teeth = _teeth(levels, counts)
    gaps = np.diff(levels[teeth])
    weights = np.minimum(counts[teeth][1:], counts[teeth][:-1])
    return float(np.quantile(gaps, 0.5, weights=weights, method="inverted_cdf"))


def _teeth(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Indices of the levels that make the comb: all of them, unless a few hold most pixels."""
    populous = np.flatnonzero(counts >= np.sort(counts)[-min(3, len(counts))] / 4)
    if counts[populous].sum() < counts.sum() / 2:
        return np.arange(len(levels))
    return populous


def on_spike(column: np.ndarray) -> np.ndarray:
    """Mark values far more common than any near them, such as saturated clouds or clipped zeros.

    >>> int(on_spike(np.minimum(np.arange(100.0), 60)).sum())
    40
    """
    levels, level_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(levels) <= 2 * _NEIGHBOURS:
        return np.zeros(len(column), bool)
    # A spike stands above the values around it, and unlike a comb's tooth has no peer in the band.
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(counts, _NEIGHBOURS), 2 * _NEIGHBOURS + 1
    )
    around = np.delete(windows, _NEIGHBOURS, axis=1).max(axis=1)
    peer = np.sort(counts)[-4]
    return (counts > 8 * np.maximum(around, peer))[level_of]


def copies(rows: np.ndarray, counts: np.ndarray) -> int:
    """How many times over the pixels were copied, as by nearest-neighbour upsampling.

    `rows` are distinct and `counts` their multiplicities. Rows that repeat by chance lie in a
    crowded table of values, and leave many rows in its tails that do not repeat.
    """
    levels = np.array([len(np.unique(column)) for column in rows.T], float)
    if len(rows) < 300 or (len(levels) > 1 and np.log(levels).sum() < np.log(2 * len(rows))):
        return 1
    return int(np.quantile(counts, 0.25, method="lower"))
