"""The one table of labelled pixels that every model is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rsindep.labels.legend import Legend

NO_FOLD = -1
"""The fold of samples that are never tested."""

_PER_SAMPLE = (
    "values", "targets", "weights", "scenes", "rows", "cols", "places", "shapes", "strata",
    "groups", "finer_groups", "folds", "trains", "neighbours",
)  # fmt: skip


def _not_yet() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class Samples:
    """Labelled pixels, scene by scene in row-major order."""

    names: tuple[str, ...]
    """The bands. Any further columns of `values` describe the neighbourhood."""
    fields: tuple[str, ...]
    legend: Legend | None
    values: np.ndarray
    """(n, columns), in physical units."""
    targets: np.ndarray
    """Indices into the legend, or without one (n, fields) numbers."""
    weights: np.ndarray
    """How many labelled pixels each sample stands for."""
    scenes: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    places: np.ndarray
    """(n, 2) rows and columns on a plane that all the scenes share."""
    shapes: np.ndarray
    """The labelled shape that a sample lies in, or -1 in a raster."""
    strata: np.ndarray
    """The class whose own regression applies to a sample, or -1."""
    distance_to_labels: float
    """How far the scene's unlabelled pixels typically are from a sample."""

    # `in_folds` sets these. See `Groups` and `Fold`.
    groups: np.ndarray = field(default_factory=_not_yet)
    finer_groups: np.ndarray = field(default_factory=_not_yet)
    grouped_by: str = ""
    show_edges: bool = False
    folds: np.ndarray = field(default_factory=_not_yet)
    """The fold that scores each sample."""
    trains: np.ndarray = field(default_factory=_not_yet)
    """(n, folds): whether a sample trains each fold's model."""
    buffer: float = 0.0

    # `with_surroundings` sets these.
    nearby: np.ndarray = field(default_factory=_not_yet)
    """The (pixels, columns) values at and around the samples."""
    neighbours: np.ndarray = field(default_factory=_not_yet)
    """Each sample's rows of `nearby` at the stencil's offsets, or -1. Some may have none."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def pixels(self) -> np.ndarray:
        """The values as predictors take them, (columns, n)."""
        return np.ascontiguousarray(self.values.T)

    @property
    def class_pixels(self) -> np.ndarray:
        """The labelled pixels of each class in the legend, before sampling."""
        return np.bincount(self.targets, self.weights, len(self.legend or ())).round().astype(int)

    @property
    def classes(self) -> np.ndarray:
        """The targets, numbered without the legend's absent classes."""
        return np.unique(self.targets, return_inverse=True)[1]

    @property
    def fold_numbers(self) -> list[int]:
        return list(range(self.trains.shape[1]))

    @property
    def fold_facts(self) -> dict[str, object]:
        """For a model's `about`."""
        folds, buffer = len(self.fold_numbers), round(self.buffer, 1)
        return {"held_out_by": self.grouped_by, "folds": folds, "buffer": buffer}

    def take(self, which: np.ndarray) -> "Samples":
        known = {name: getattr(self, name) for name in _PER_SAMPLE}
        return replace(self, **{name: x[which] for name, x in known.items() if len(x)})

    def training_part(self, fold: int | None) -> "Samples":
        return self if fold is None else self.take(self.trains[:, fold])

    def with_columns(self, columns: Sequence[int]) -> "Samples":
        """Only these bands, and nothing of the neighbourhood."""
        return replace(
            self,
            names=tuple(self.names[at] for at in columns),
            values=self.values[:, columns],
            nearby=self.nearby[:, columns] if len(self.nearby) else self.nearby,
        )

    def followed_by(self, other: "Samples") -> "Samples":
        """The samples of two scenes with the same bands and legend."""
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in _PER_SAMPLE}
        distance = max(self.distance_to_labels, other.distance_to_labels)
        joined = {name: np.concatenate(pair) for name, pair in pairs.items()}
        return replace(self, distance_to_labels=distance, **joined)  # type: ignore[arg-type]
