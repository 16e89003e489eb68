"""Fitting on all the samples, and scoring each fold with a model that has not seen it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from rsindep.engine.execute import call_on, run_tasks
from rsindep.learning.predictors import Classifier
from rsindep.learning.samples import NO_FOLD, Samples
from rsindep.methods.classification.relevance import loss_rises, with_control

Fitted = TypeVar("Fitted")


@dataclass(frozen=True)
class CrossValidation(Generic[Fitted]):
    """Each fold's model tunes itself on its own training part. `predict` gives (outputs, n)."""

    samples: Samples
    fit: Callable[[Samples], Fitted]
    predict: Callable[[Fitted, Samples], np.ndarray]

    def run(self, label: str) -> tuple[Fitted, np.ndarray]:
        """The model of all samples, and (n, outputs) held-out predictions, or NaN without any."""
        folds = self.samples.fold_numbers
        jobs = [
            (CrossValidation.fit_without, None),
            *((CrossValidation.held_out, x) for x in folds),
        ]
        fitted, *parts = run_tasks(call_on, self, jobs, label)
        outputs = len(parts[0] if parts else self.predict(fitted, self.samples.take(np.arange(1))))
        predicted = np.full((len(self.samples), outputs), np.nan)
        for fold, part in zip(folds, parts, strict=True):
            predicted[self.samples.folds == fold] = part.T
        return fitted, predicted

    def fit_without(self, fold: int | None) -> Fitted:
        return self.fit(self.samples.take(self.samples.folds != fold))

    def held_out(self, fold: int) -> np.ndarray:
        return self.predict(self.fit_without(fold), self.samples.take(self.samples.folds == fold))


def decided_classes(classifier: Classifier, samples: Samples) -> np.ndarray:
    return classifier.decide(classifier.posteriors(samples.pixels))[None]


def confusion_of(samples: Samples, decided: np.ndarray) -> np.ndarray:
    """Labelled pixels by decided class (rows) and true class, over the whole legend.

    `decided` is numbered as `Samples.classes`, and is NaN for a sample that was not tested.
    """
    tested, size = ~np.isnan(decided), len(samples.legend or ())
    in_legend = np.unique(samples.targets)[decided[tested].astype(int)]
    confusion = np.zeros((size, size))
    np.add.at(confusion, (in_legend, samples.targets[tested]), samples.weights[tested])
    return confusion.round().astype(np.int64)


def relevance_in_fold(validation: CrossValidation[Classifier], fold: int, seed: int) -> np.ndarray:
    """The fold's share of the rise in Brier score for each band, and last for a control."""
    samples = validation.samples
    samples = replace(samples, values=with_control(samples.values, seed))
    held = samples.folds == fold
    classifier = replace(validation, samples=samples).fit_without(fold)
    truth = samples.classes[held] == np.arange(len(classifier.priors))[:, None]
    weights = samples.weights[held] / samples.weights[samples.folds != NO_FOLD].sum()

    def loss(values: np.ndarray) -> float:
        errors = classifier.posteriors(np.ascontiguousarray(values.T)) - truth
        return float((errors**2).sum(axis=0) @ weights)

    means = np.average(samples.values[~held], axis=0, weights=samples.weights[~held])
    return loss_rises(loss, samples.values[held], means)
