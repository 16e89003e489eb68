"""A fitted regression, and what it takes to apply it to pixels."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rsindep.errors import InputError
from rsindep.methods.regression.blend import Blend
from rsindep.methods.regression.domain import Domain
from rsindep.methods.regression.mode import ConditionalMode
from rsindep.methods.regression.scaling import FINITE, Scaling
from rsindep.numerics.stored import read_array, read_count, read_record, record_arrays, require
from rsindep.numerics.tiles import by_tiles

METHODS = ("auto", "local-linear", "nadaraya-watson", "support-points", "mode")

_OF_TARGETS = ("mean", "spread", "low", "high")

# Each takes tiles of scaled bands to tiles of standardised targets.
Predictor = Blend | ConditionalMode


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
        self._require_bands(pixels)
        out = np.empty((len(self.mean), pixels.shape[1]))
        by_tiles(self._predict_tiles, out, pixels, dtype=np.float64)
        return np.clip(out * self.spread + self.mean, self.low, self.high)

    def outside(self, pixels: np.ndarray) -> np.ndarray:
        """Mark the pixels that are unlike every training sample, where a prediction is a guess."""
        self._require_bands(pixels)
        return self.domain.outside(pixels)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the model as named int64 and float64 arrays."""
        return {
            "method": np.array(METHODS.index(self.method), np.int64),
            **{name: getattr(self, name) for name in _OF_TARGETS},
            **record_arrays(self.scaling, "scaling"),
            **record_arrays(self.predictor, "kernels"),
            **self.domain.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "RegressionModel":
        """Rebuild a model from `to_arrays`, or raise InputError if the arrays are damaged."""
        number = read_count(arrays, "method")
        if not 0 < number < len(METHODS):
            raise InputError("the model is damaged: its method is unknown")
        columns = [read_array(arrays, name) for name in _OF_TARGETS]
        require("mean", columns[0], None, 1, largest=FINITE)
        for name, column in zip(_OF_TARGETS, columns, strict=True):
            require(name, column, *columns[0].shape, largest=FINITE)
        domain, scaling = Domain.from_arrays(arrays), read_record(Scaling, arrays, "scaling")
        scaling.check(len(domain.low))
        predictor: Predictor
        if METHODS[number] == "mode":
            predictor = read_record(ConditionalMode, arrays, "kernels", n_bands=len(scaling.bands))
        else:
            predictor = read_record(Blend, arrays, "kernels")
        predictor.check(len(scaling.bands), len(columns[0]))
        return cls(METHODS[number], scaling, predictor, domain, *columns)

    def _predict_tiles(self, tiles: np.ndarray) -> np.ndarray:
        tiles = self.scaling.of_tiles(tiles)
        if isinstance(self.predictor, Blend) and self.method == "local-linear":
            # Neighbouring planes nearly agree, so rounding their weights hardly shows.
            return self.predictor.predict_tiles(tiles, quickly=True)
        return self.predictor.predict_tiles(tiles)

    def _require_bands(self, pixels: np.ndarray) -> None:
        n_bands = len(self.domain.low)
        if pixels.ndim != 2 or len(pixels) != n_bands:
            raise InputError(f"the model takes {n_bands} bands, not the shape {pixels.shape}")
