"""The one table of labelled pixels that every model is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsindep.labels.legend import Legend
from rsindep.numerics.folds import group_folds

NO_FOLD = -1
"""The fold of samples that are always trained on, and never tested."""

_PER_SAMPLE = ("values", "targets", "weights", "rows", "cols", "groups", "folds", "strata")


@dataclass(frozen=True)
class Samples:
    """Labelled pixels in row-major order. `values` is (n, names), in physical units.

    With a `legend`, `targets` holds indices into it; else it is (n, fields). A sample stands for
    `weights` labelled pixels. A fold never splits one of the `groups`, most of which are
    `grouped_by` "polygons" or "spatial blocks". `strata` holds the class whose own regression
    applies to a sample, or -1.
    """

    names: tuple[str, ...]
    fields: tuple[str, ...]
    legend: Legend | None
    grouped_by: str
    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    groups: np.ndarray
    folds: np.ndarray
    strata: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @property
    def pixels(self) -> np.ndarray:
        """The values as predictors take them, (names, n)."""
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
        return np.unique(self.folds[self.folds != NO_FOLD]).tolist()

    def take(self, which: np.ndarray) -> "Samples":
        return replace(self, **{name: getattr(self, name)[which] for name in _PER_SAMPLE})

    def with_columns(self, columns: Sequence[int]) -> "Samples":
        names = tuple(self.names[at] for at in columns)
        return replace(self, names=names, values=self.values[:, columns])

    def in_folds(self, count: int, seed: int) -> "Samples":
        """Deal the groups out. What cannot be held out and trained on at once gets `NO_FOLD`."""
        folds = group_folds(self.targets if self.legend else self.strata, self.groups, count, seed)
        if self.legend:
            for label in np.unique(self.targets):
                if np.ptp(folds[self.targets == label]) == 0:
                    folds[self.targets == label] = NO_FOLD
        else:
            left = len(folds) - np.bincount(folds)[folds]
            folds[left < 2] = NO_FOLD  # a regression needs two samples
        return replace(self, folds=folds)
