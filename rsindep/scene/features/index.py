"""The normalised difference of two bands, such as NDVI."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsindep.numerics.jit import compiled
from rsindep.scene.features.feature import Feature


@dataclass(frozen=True)
class NormalisedDifference(Feature):
    """(a - b) / (a + b), and 0 where the two are equal."""

    inputs: tuple[str, str]
    outputs: tuple[str]

    def evaluate(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        a, b = images
        return [_normalised_difference(a.ravel(), b.ravel()).reshape(a.shape)]


@compiled
def _normalised_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    ratio = np.empty(len(first), np.float32)
    for i in range(len(first)):
        a, b = np.float64(first[i]), np.float64(second[i])
        ratio[i] = 0.0 if a == b else (a - b) / (a + b)
    return ratio
