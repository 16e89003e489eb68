"""Why values tie: rounding, saturation and copied pixels. Each would collapse a bandwidth."""

import numpy as np

_BINS = 2**13  # of the histogram; the bulk of the values takes a quarter of them
_COMB_CONTRAST = 1.15  # pairs at the period over pairs half-way; a smooth density gives 1
_NEIGHBOURS = 8  # distinct values, on each side, that a value's count is compared with
_PERIODS = 800  # tried on a logarithmic grid, which then has steps of under a percent
_SPIKE = 8  # times its neighbours' counts; far more than chance or a slope gives


def quantum(column: np.ndarray) -> float:
    """The spacing of a band's heavily populated values, or 0 for a constant band.

    Reflectances computed from 8-bit numbers form a comb with blurred clusters, so the smallest gap
    says nothing. This is the comb's period if there is one, and otherwise the gap that a typical
    pixel has to the next value. On continuous data it is tiny.

    >>> comb = 27 * np.rint(np.random.default_rng(0).normal(0, 8, 5000))
    >>> quantum(comb), round(quantum(comb + np.arange(5000) % 5))
    (27.0, 27)
    """
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) < 2:
        return 0.0
    weights = np.minimum(counts[1:], counts[:-1])
    gap = float(np.quantile(np.diff(levels), 0.5, weights=weights, method="inverted_cdf"))
    low, middle, high = np.quantile(column, [0.1, 0.5, 0.9], method="lower")
    step = gap * max((high - low) / gap // (_BINS / 4), 1)
    bins = np.floor((levels - middle + gap / 2) / step) + _BINS // 2
    near = (bins >= 0) & (bins < _BINS)
    histogram = np.bincount(bins[near].astype(int), counts[near], _BINS)
    period = _comb_period(histogram, longest=(high - low) / step / 4)
    return gap if period is None else float(period * step)


def _comb_period(histogram: np.ndarray, longest: float) -> float | None:
    """The lag q, in bins, if pairs are more often q, 2q and 3q apart than half-way between."""
    if longest <= 2:
        return None
    pairs = np.rint(np.fft.irfft(np.abs(np.fft.rfft(histogram, 2 * _BINS)) ** 2))
    periods = np.geomspace(2, longest, _PERIODS)
    edges = np.multiply.outer(periods, np.arange(0.25, 3.3, 0.5))
    between = np.diff(np.interp(edges, np.arange(len(pairs)) + 0.5, np.cumsum(pairs)))
    on, off = between[:, 1::2], between[:, ::2]
    contrast = ((on - 4 * np.sqrt(on)) / (off + 1)).min(axis=1)  # less what chance could add
    if contrast.max() < _COMB_CONTRAST:
        return None
    period = periods[contrast.argmax()]
    lags = np.arange(round(0.75 * period), round(1.25 * period) + 1)
    return float(np.average(lags, weights=pairs[lags]))


def on_spike(column: np.ndarray) -> np.ndarray:
    """Mark values far more common than any near them, such as saturated clouds or clipped zeros.

    >>> int(on_spike(np.minimum(np.arange(100.0), 60)).sum())
    40
    """
    levels, level_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(levels) <= 2 * _NEIGHBOURS:
        return np.zeros(len(column), bool)
    # A spike stands above the values around it, and unlike those of a comb has no peer in the band.
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(counts, _NEIGHBOURS), 2 * _NEIGHBOURS + 1
    )
    around = np.delete(windows, _NEIGHBOURS, axis=1).max(axis=1)
    peer = np.sort(counts)[-4]
    return (counts > _SPIKE * np.maximum(around, peer))[level_of]


def copies(counts: np.ndarray) -> int:
    """How many times over the pixels were copied, as by nearest-neighbour upsampling.

    `counts` are the multiplicities of the distinct rows. Those of rows that repeat by chance have
    no common factor.

    >>> copies(np.array([4, 8, 4, 4, 2] * 20 + [4] * 100)), copies(np.arange(1, 200))
    (4, 1)
    """
    factor = int(np.quantile(counts, 0.25, method="lower"))
    return factor if len(counts) >= 100 and np.mean(counts % factor == 0) > 0.8 else 1
