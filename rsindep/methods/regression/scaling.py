"""Bands as a regression sees them: clipped near the training range, with mean 0 and variance 1."""

from dataclasses import dataclass, replace

import numpy as np

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import filled, load, maximum, minimum, store
from rsindep.numerics.stored import require
from rsindep.numerics.tiles import empty_tiles, from_tiles, to_tiles

FINITE = float(np.finfo(float).max)
_MARGIN = 0.25  # how far past the training range a model extrapolates, as a share of that range


def widened_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of extrapolation for each column."""
    low, high = values.min(axis=0), values.max(axis=0)
    return low - _MARGIN * (high - low), high + _MARGIN * (high - low)


def without_wild_rows(values: np.ndarray) -> np.ndarray:
    """Drop rows such as clouds or undeclared nodata, if they are few and no column needs them."""
    low, high = np.quantile(values, [0.1, 0.9], axis=0)
    fence = np.where(high > low, 3 * (high - low), np.inf)
    tame = values[((values >= low - fence) & (values <= high + fence)).all(axis=1)]
    return tame if len(tame) > 0.8 * len(values) and np.ptp(tame, axis=0).all() else values


@dataclass(frozen=True, eq=False)
class Scaling:
    """For each of `bands`, a rising function that is linear between knots and flat past them."""

    INDICES = ("bands",)

    bands: np.ndarray
    knots: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray

    def check(self, n_bands: int) -> None:
        """Raise InputError unless the arrays fit each other and pixels of `n_bands`."""
        require("bands", self.bands, None)
        require("gains", self.gains, len(self.bands), None, largest=FINITE)
        require("knots", self.knots, len(self.bands), self.gains.shape[1] + 1, largest=FINITE)
        require("offsets", self.offsets, len(self.bands))
        if not 0 <= self.bands.min() <= self.bands.max() < n_bands:
            raise InputError("the model is damaged: it scales bands that it does not have")

    @classmethod
    def fit(cls, samples: np.ndarray, pieces: int = 1) -> "Scaling":
        """Give a band's `pieces` of equal mass equal lengths, and leave out constant bands.

        One piece is plain standardisation. More are robust, and clip wild samples too.
        """
        varies = np.ptp(samples, axis=0) > 0
        bands = np.flatnonzero(varies) if varies.any() else np.array([0])
        shaping = samples[:, bands] if pieces == 1 else without_wild_rows(samples[:, bands])
        knots = np.quantile(shaping, np.linspace(0, 1, pieces + 1), axis=0).T.copy()
        lengths = np.diff(knots)
        gains = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        knots[:, 0], knots[:, -1] = widened_range(shaping)
        unit = cls(bands, knots, gains, np.zeros(len(bands)))
        values = unit.of_rows(samples)
        spread = values.std(axis=0, ddof=1) if varies.any() else np.ones(1)
        return replace(unit, gains=gains / spread[:, None], offsets=-values.mean(axis=0) / spread)

    def of_tiles(self, tiles: np.ndarray) -> np.ndarray:
        out = empty_tiles(len(tiles), len(self.bands), np.float64)
        _scale(tiles, self.bands, self.knots, self.gains, self.offsets, out)
        return out

    def of_rows(self, samples: np.ndarray) -> np.ndarray:
        return from_tiles(self.of_tiles(to_tiles(samples.T)), len(samples)).T.copy()


@compiled
def _scale(
    tiles: np.ndarray,
    bands: np.ndarray,
    knots: np.ndarray,
    gains: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    for tile in range(len(tiles)):
        for row in range(len(bands)):
            value, total = load(tiles, tile, bands[row]), filled(tiles, offsets[row])
            for piece in range(gains.shape[1]):
                start, end = knots[row, piece], knots[row, piece + 1]
                total += (minimum(maximum(value, start), end) - start) * gains[row, piece]
            store(out, tile, row, total)
