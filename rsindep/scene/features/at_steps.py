"""One band of a series at regular steps, with its gaps filled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsindep.methods.series import fill_gaps
from rsindep.scene.features.feature import Feature


@dataclass(frozen=True)
class AtSteps(Feature):
    """The inputs are the band on the `days`, and the outputs the same on the days in `steps`."""

    days: tuple[int, ...]
    steps: tuple[int, ...]

    def evaluate(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(fill_gaps(images, np.array(self.days), np.array(self.steps)))
