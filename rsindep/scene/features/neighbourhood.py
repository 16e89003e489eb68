"""What lies around a pixel: local means of the bands, and local spreads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rsindep.methods.spatial import neighbourhood
from rsindep.scene.features.feature import Feature


@dataclass(frozen=True)
class Neighbourhood(Feature):
    """`axes @ (pixel - origin)` are the principal components of the inputs."""

    origin: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        bands = len(self.inputs)
        sizes = np.shape(self.origin), np.shape(self.axes), len(self.outputs)
        if sizes != ((bands,), (neighbourhood.n_axes(bands), bands), neighbourhood.n_images(bands)):
            raise ValueError("the axes of a neighbourhood are for other bands")

    @classmethod
    def of(cls, names: Sequence[str], samples: np.ndarray) -> Self:
        """For bands with these (n, names) samples."""
        origin, axes = neighbourhood.principal_axes(samples)
        outputs = (f"neighbourhood {at + 1}" for at in range(neighbourhood.n_images(len(names))))
        rows = tuple(tuple(axis) for axis in axes.tolist())
        return cls(tuple(names), tuple(outputs), tuple(origin.tolist()), rows)

    @property
    def reach(self) -> int:
        return neighbourhood.REACH

    def evaluate(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        origin, axes = np.array(self.origin), np.array(self.axes)
        return list(neighbourhood.neighbourhood_images(images, origin, axes))
