"""What the values of one band say, wherever they lie."""

import re
from functools import cached_property

import numpy as np

from rsindep.methods.fill.shapes import stacked

# A smaller patch has too short a rim to tell.
FEWEST_PIXELS = 16
# A band with so few values holds classes or flags. So does one with as many as a detailed legend
# has, if most of its neighbouring pixels are equal.
_FEW_VALUES, _MOST_CLASSES, _EQUAL_NEIGHBOURS = 16, 128, 0.6
# A threshold of twice the spread of the amounts above it leaves only the heaviest rain.
_WIDEST_THRESHOLD = 2
# Ranks among this many pixels are good to about 0.01.
_SAMPLE_SIZE = 4096
# Multiples of the golden ratio keep in step with no width of a row.
_SAMPLE_PLACES = np.arange(_SAMPLE_SIZE) * (5**0.5 - 1) / 2 % 1
# The ends of the integer types, and their neighbours that NetCDF uses.
_TYPE_LIMITS = {255, -128, 32767, -32767, -32768, 65535, 2**31 - 1, 1 - 2**31, -(2**31), 2**32 - 1}
# From here on lie 1e20, NetCDF's 9.97e36 and the ends of the floats, but no usual measurement.
HUGE = 1e19


class SampledBand:
    """One band of all windows, as (windows, rows, cols)."""

    def __init__(self, windows: list[np.ndarray], invalid: list[np.ndarray]) -> None:
        self.values = stacked(windows, 0)
        self.valid = ~stacked(invalid, True)
        if self.values.dtype.kind == "f":
            self.valid &= np.isfinite(self.values)

    def drop(self, pixels: np.ndarray) -> None:
        self.valid &= ~pixels
        for cached in ("extremes", "suspects"):
            vars(self).pop(cached, None)

    @cached_property
    def extremes(self) -> tuple[float, ...]:
        """The lowest and highest value. Empty if the band has no two values."""
        values = self.values if self.valid.all() else self.values[self.valid]
        extremes = (values.min().item(), values.max().item()) if values.size else (0, 0)
        return extremes if extremes[0] != extremes[1] else ()

    @cached_property
    def suspects(self) -> list[float]:
        """The values that could be fill. Most bands have none, which ends the search."""
        if not self.extremes:
            return []
        # A code may lie within the range, as -999 does among anomalies in hundredths.
        sample = thinned(self.values.ravel())[thinned(self.valid.ravel())]
        values, counts = np.unique(sample, return_counts=True)
        commonest = values[counts.argmax()].item() if values.size else 0
        return [
            value
            for value in dict.fromkeys((*self.extremes, 0, commonest if is_code(commonest) else 0))
            if (is_code(value) and value in self.extremes)
            or np.count_nonzero((self.values == value) & self.valid) >= FEWEST_PIXELS
        ]

    @cached_property
    def holds_classes(self) -> bool:
        ordinary = self.valid.copy()
        for value in self.suspects:
            ordinary &= self.values != value
        sample = np.sort(thinned(self.values[ordinary]))  # `np.unique` is many times slower
        distinct = int(np.count_nonzero(sample[1:] != sample[:-1])) + 1
        if distinct <= _FEW_VALUES or distinct > _MOST_CLASSES:
            return distinct <= _FEW_VALUES
        pairs = ordinary[..., 1:] & ordinary[..., :-1]
        equal = pairs & (self.values[..., 1:] == self.values[..., :-1])
        return bool(np.count_nonzero(equal) > _EQUAL_NEIGHBOURS * np.count_nonzero(pairs))

    def distances(self, value: float) -> np.ndarray:
        """Sorted distances from `value` of a sample of the other values, and of their extremes."""
        values = self.values[(self.values != value) & self.valid]
        if not values.size:
            return np.empty(0)
        sample = np.append(thinned(values), [values.min(), values.max()])
        return np.sort(np.abs(sample.astype(float) - value))


def is_code(value: float) -> bool:
    """Whether a value is one of those customarily written for "no data".

    >>> [is_code(x) for x in (-9999, -999.9, 65535, -3.4e38, 99, 1000, 0)]
    [True, True, True, True, False, False, False]
    """
    if value in _TYPE_LIMITS or abs(value) >= HUGE:
        return True
    # Seven digits are what a 32-bit float keeps.
    return bool(re.fullmatch(r"(-99|999)9*(\.9+)?", f"{value:.7g}"))


def is_apart(value: float, distances: np.ndarray) -> bool:
    """Whether an extreme value lies far from all others, which are at these sorted distances."""
    if value < 0 and is_code(value) and distances[0] > -value / 2:
        return True  # such as -999 under heights from 0 to 3,000 m
    return has_gap(distances, 1)


def has_gap(distances: np.ndarray, width: float) -> bool:
    """Whether the nearest value is over `width` times as far off as the nearer 90% are spread."""
    return bool(distances[0] > width * (_quantile(distances, 0.9) - distances[0]))


def is_like_rain(distances: np.ndarray) -> bool:
    """Whether values crowd towards the limit and trail off from it, as amounts do."""
    least = distances[0]
    lowest, low, middle, high = (_quantile(distances, x) for x in (0.02, 0.1, 0.5, 0.9))
    # Gauges and radars report nothing under a threshold. Unlike the dark end of an image, their
    # values then start without a tail, and this ratio is 0.2 but for chance.
    if lowest - least <= (low - least) / 3 and not has_gap(distances, _WIDEST_THRESHOLD):
        low, middle, high = low - least, middle - least, high - least
    # The exponential law has ratios of 22 and 3.3, a gamma law of shape 2 has 7.3 and 2.3.
    return bool(high > 5 * low and high > 2 * middle)


def thinned(values: np.ndarray) -> np.ndarray:
    """An even sample."""
    if values.size <= _SAMPLE_SIZE:
        return values
    return values[(_SAMPLE_PLACES * values.size).astype(int)]


def _quantile(ordered: np.ndarray, share: float) -> float:
    return float(ordered[round(share * (ordered.size - 1))])
