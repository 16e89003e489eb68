"""Accuracy on whole polygons or spatial blocks that a model has not seen."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rsindep.methods.classification.fit import fit_model
from rsindep.methods.classification.model import KernelModel
from rsindep.methods.classification.relevance import loss_rises, with_control
from rsindep.numerics.folds import group_folds

NO_FOLD = -1


@dataclass(frozen=True)
class Trial:
    """Samples cut into folds. Each fold's model tunes itself on its own training part.

    `counts` are the classes' sizes before sampling, and `settings` go to `fit_model`. A class that
    cannot be held out and trained on at once has `NO_FOLD`: it is always trained on, never tested.
    """

    samples: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    counts: np.ndarray
    folds: np.ndarray
    seed: int
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        samples: np.ndarray,
        classes: np.ndarray,
        groups: np.ndarray,
        counts: np.ndarray,
        n_folds: int,
        seed: int,
    ) -> "Trial":
        folds = group_folds(classes, groups, n_folds, seed)
        for label in range(len(counts)):
            if len(np.unique(folds[classes == label])) < 2:
                folds[classes == label] = NO_FOLD
        return cls(samples, classes, groups, counts, folds, seed)

    @property
    def fold_numbers(self) -> list[int]:
        return np.unique(self.folds[self.folds != NO_FOLD]).tolist()

    @property
    def assessable(self) -> np.ndarray:
        return np.bincount(self.classes[self.folds != NO_FOLD], minlength=len(self.counts)) > 0

    @property
    def weights(self) -> np.ndarray:
        """How many labelled pixels each sample stands for."""
        return (self.counts / np.bincount(self.classes))[self.classes]

    def fit(self, without_fold: int | None = None) -> KernelModel:
        kept = self.folds != without_fold
        return fit_model(
            self.samples[kept],
            self.classes[kept],
            groups=self.groups[kept],
            class_counts=np.bincount(self.classes[kept], self.weights[kept]),
            seed=self.seed,
            **self.settings,
        )

    def confusion(self, fold: int) -> np.ndarray:
        """Labelled pixels of the fold, by decided class (rows) and true class."""
        model, held = self.fit(fold), self.folds == fold
        decided = model.decide(model.posteriors(np.ascontiguousarray(self.samples[held].T)))
        confusion = np.zeros((len(self.counts), len(self.counts)))
        np.add.at(confusion, (decided, self.classes[held]), self.weights[held])
        return confusion

    def relevance(self, fold: int) -> np.ndarray:
        """The fold's share of the rise in Brier score for each band, and last for a control."""
        trial = replace(self, samples=with_control(self.samples, self.seed))
        model, held = trial.fit(fold), self.folds == fold
        truth = self.classes[held] == np.arange(len(self.counts))[:, None]
        weights = self.weights[held] / self.weights[self.folds != NO_FOLD].sum()

        def loss(samples: np.ndarray) -> float:
            errors = model.posteriors(np.ascontiguousarray(samples.T)) - truth
            return float((errors**2).sum(axis=0) @ weights)

        means = np.average(trial.samples[~held], axis=0, weights=self.weights[~held])
        return loss_rises(loss, trial.samples[held], means)
