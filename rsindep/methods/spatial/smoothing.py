"""Letting a pixel's neighbours weigh in on its class."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, filled, load, log, maximum, store, where_positive
from rsindep.numerics.smoothing import LocalMean, gaussian_taps, inner_part
from rsindep.numerics.stored import read_record, record_arrays, require
from rsindep.numerics.tiles import by_tiles

REACHES = {0: 0, 1: 3, 2: 5, 4: 9}
"""The sigmas on offer, in pixels, and where each Gaussian ends."""

_FLOOR = 0.01  # of a class's prior: one pixel's model is never surer than this against a class
_NO_FLOOR = 1e-20  # a mean needs none, but its logarithm must be finite
_LEAST_PRIOR = 1e-9  # keeps logarithms finite; a class with no prior is then taken out
_IMPOSSIBLE = -1e30  # the score of such a class


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Turns pixel posteriors p into ones proportional to p^a m^b / prior^c.

    m is the Gaussian mean of p around the pixel, with the class's own sigma, and `powers` are
    (a, b, c). The first factor keeps edges sharp. The last is there because p and m both hold the
    prior. A class that is too thin to survive a mean has a sigma of 0.
    Both p and m gain `floor` times the prior.
    """

    INDICES = ("sigmas",)

    sigmas: np.ndarray
    powers: np.ndarray
    priors: np.ndarray
    floor: float = _FLOOR

    def __post_init__(self) -> None:
        require("smoothing_priors", self.priors, None, largest=1)
        require("smoothing_sigmas", self.sigmas, len(self.priors))
        require("smoothing_powers", self.powers, 3, largest=1e3)
        has_floor = _NO_FLOOR <= self.floor <= 1
        if not (
            set(self.sigmas.tolist()) <= REACHES.keys() and self.priors.max() > 0 and has_floor
        ):
            raise InputError("the model is damaged: its smoothing is impossible")

    @classmethod
    def plain(cls, priors: np.ndarray, discount: float = 0) -> "Smoothing":
        """The mean over a sigma of 2 pixels, which suits most scenes, over priors^discount."""
        return cls(np.full(len(priors), 2), np.array([0.0, 1.0, discount]), priors, _NO_FLOOR)

    @property
    def reach(self) -> int:
        return REACHES[int(self.sigmas.max())]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return record_arrays(self, "smoothing")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Smoothing":
        return read_record(cls, arrays, "smoothing")

    def of_images(self, posteriors: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Smooth (classes, rows, cols) posteriors. The result lacks `reach` pixels on each side."""
        means = np.zeros(posteriors.shape, np.float32)
        for sigma in np.unique(self.sigmas):
            mean = LocalMean(valid, taps(sigma))
            for c in np.flatnonzero(self.sigmas == sigma):
                mean.write(posteriors[c], means[c])
        # Whole images are contiguous, so combining their rims too costs less than cutting them off.
        count = len(posteriors)
        flat = means.reshape(count, -1)
        self.combine(posteriors.reshape(count, -1), flat, out=flat)
        return inner_part(means, self.reach)

    def combine(
        self, posteriors: np.ndarray, means: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """The smoothed (classes, n) posteriors, given the pixels' own and their local means."""

        def of_tiles(pixels: np.ndarray, around: np.ndarray) -> np.ndarray:
            _combine(pixels, around, *self._constants, *self.powers[:2])
            return pixels

        out = np.empty(posteriors.shape, np.float32) if out is None else out
        return by_tiles(of_tiles, out, posteriors, means, dtype=np.float32)

    def log_factors(self, posteriors: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The (3, classes, n) logarithms that `powers` weigh."""
        floors, priors = self._constants[0][:, None], np.maximum(self.priors, _LEAST_PRIOR)[:, None]
        factors = np.broadcast_arrays(posteriors + floors, means + floors, 1 / priors)
        return np.log(factors)

    @cached_property
    def _constants(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's floor under p and m, and the logarithm of its last factor."""
        priors = np.maximum(self.priors, _LEAST_PRIOR)
        offsets = np.where(self.priors > 0, -self.powers[2] * np.log(priors), _IMPOSSIBLE)
        return self.floor * priors, offsets


def taps(sigma: int) -> np.ndarray:
    return gaussian_taps(sigma, REACHES[sigma]) if sigma else np.ones(1, np.float32)


@compiled
def _combine(
    pixels: np.ndarray,
    means: np.ndarray,
    floors: np.ndarray,
    offsets: np.ndarray,
    pixel_power: float,
    mean_power: float,
) -> None:
    """Overwrite `pixels`. Both are tiles with a row for each class."""
    zero, classes = filled(pixels, 0), pixels.shape[1]
    for tile in range(len(pixels)):
        largest, total = zero + _IMPOSSIBLE, zero
        for c in range(classes):
            score = log(load(pixels, tile, c) + floors[c]) * pixel_power + offsets[c]
            score += log(load(means, tile, c) + floors[c]) * mean_power
            store(pixels, tile, c, score)
            largest = maximum(largest, score)
        for c in range(classes):
            score = load(pixels, tile, c)
            odds = where_positive(score - _IMPOSSIBLE / 10, exp(score - largest), zero)
            store(pixels, tile, c, odds)
            total += odds
        for c in range(classes):
            store(pixels, tile, c, load(pixels, tile, c) / total)
