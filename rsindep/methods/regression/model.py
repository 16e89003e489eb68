"""A fitted regression, and what it takes to apply it to pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rsindep.errors import InputError
from rsindep.methods.regression.domain import Domain
from rsindep.methods.regression.scaling import Scaling
from rsindep.numerics.lanes import from_tiles, to_tiles

METHODS = ("auto", "local-linear", "nadaraya-watson", "support-points", "mode")

_PIXELS_AT_ONCE = 4096  # keeps the intermediate tiles in the second-level cache


class Predictor(Protocol):
    """A function from tiles of scaled bands to tiles of standardised targets."""

    @property
    def bandwidth(self) -> float: ...

    def predict_tiles(self, tiles: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class RegressionModel:
    """Predicts from finite pixels of shape (bands, n). A pixel's place in the array never matters.

    `method` is the one in use, never "auto". Predictions stay between `low` and `high`, and all
    four arrays of the targets are shaped (targets, 1).
    """

    method: str
    scaling: Scaling
    predictor: Predictor
    domain: Domain
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def bandwidth(self) -> float:
        return float(self.predictor.bandwidth)

    def predict(self, pixels: np.ndarray) -> np.ndarray:
        """Return the targets as float64, shaped (targets, n)."""
        out = np.empty((len(self.mean), pixels.shape[-1]))
        for part in self._parts(pixels):
            tiles = self.predictor.predict_tiles(self.scaling.of_tiles(to_tiles(pixels[:, part])))
            out[:, part] = from_tiles(tiles, part.stop - part.start)
        return np.clip(out * self.spread + self.mean, self.low, self.high)

    def outside(self, pixels: np.ndarray) -> np.ndarray:
        """Mark the pixels that are unlike every training sample, where a prediction is a guess."""
        out = np.empty(pixels.shape[-1], bool)
        for part in self._parts(pixels):
            out[part] = self.domain.outside(pixels[:, part])
        return out

    def _parts(self, pixels: np.ndarray) -> Iterator[slice]:
        n_bands, n = len(self.domain.low), pixels.shape[-1]
        if pixels.shape != (n_bands, n):
            raise InputError(f"the model takes {n_bands} bands, not the shape {pixels.shape}")
        for start in range(0, n, _PIXELS_AT_ONCE):
            yield slice(start, min(start + _PIXELS_AT_ONCE, n))
