"""One regression model for each class, and its error on groups that it has not seen."""

from dataclasses import dataclass

import numpy as np

from rsindep.methods.regression.fit import fit_regression
from rsindep.methods.regression.model import RegressionModel

FEWEST_A_CLASS = 10


@dataclass(frozen=True)
class ModelsByClass:
    """`overall` serves pixels without a class, and classes with too few samples of their own."""

    overall: RegressionModel
    own: dict[int, RegressionModel]
    targets: int

    def apply(self, pixels: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
        """For (bands, n) pixels, a row for each target, then one that is 1 outside the samples."""
        result = np.empty((self.targets + 1, pixels.shape[1]))
        parts: list[tuple[RegressionModel, np.ndarray | slice]] = [(self.overall, slice(None))]
        if self.own and classes is not None:
            parts = [(model, np.flatnonzero(classes == at)) for at, model in self.own.items()]
            parts.append((self.overall, np.flatnonzero(~np.isin(classes, list(self.own)))))
        for model, where in parts:
            if (own := np.ascontiguousarray(pixels[:, where])).size:
                result[:-1, where], result[-1, where] = model.predict(own), model.outside(own)
        return result


@dataclass(frozen=True)
class Survey:
    """(n, bands) samples with (n, t) targets. `classes` is -1 where there is none."""

    samples: np.ndarray
    targets: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    folds: np.ndarray
    method: str
    seed: int

    def fit(self, without_fold: int | None = None) -> ModelsByClass:
        kept = self.folds != without_fold
        labels, counts = np.unique(self.classes[kept & (self.classes >= 0)], return_counts=True)
        own = {
            int(label): self._fit(kept & (self.classes == label))
            for label in labels[counts >= FEWEST_A_CLASS]
        }
        return ModelsByClass(self._fit(kept), own, self.targets.shape[1])

    def predict_fold(self, fold: int) -> np.ndarray:
        held = self.folds == fold
        return self.fit(fold).apply(self.samples[held].T, self.classes[held])[:-1].T

    def _fit(self, rows: np.ndarray) -> RegressionModel:
        return fit_regression(
            self.samples[rows],
            self.targets[rows],
            method=self.method,
            groups=self.groups[rows],
            seed=self.seed,
        )
