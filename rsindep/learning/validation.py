"""Fitting on all the samples, and scoring each fold with a model that has not seen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from rsindep.engine.execute import call_on, run_tasks
from rsindep.learning.predictors import Classifier
from rsindep.learning.samples import NO_FOLD, Samples
from rsindep.methods.classification.relevance import loss_rises, with_control

Fitted = TypeVar("Fitted")
Predicted = TypeVar("Predicted")


@dataclass(frozen=True)
class CrossValidation(Generic[Fitted, Predicted]):
    """Each fold's model tunes itself on its own training part."""

    samples: Samples
    fit: Callable[[Samples], Fitted]
    predict: Callable[[Fitted, Samples], Predicted]

    def run(self, label: str, known: Sequence[Predicted] = ()) -> tuple[Fitted, list[Predicted]]:
        """The model of all samples, and each fold's predictions. The first may be `known`."""
        jobs = [(CrossValidation.held_out, x) for x in self.samples.fold_numbers[len(known) :]]
        fitted, *parts = run_tasks(call_on, self, [(CrossValidation.fitted, None), *jobs], label)
        return fitted, [*known, *parts]

    def fitted(self, without_fold: int | None) -> Fitted:
        return self.fit(self.samples.training_part(without_fold))

    def held_out(self, fold: int) -> Predicted:
        return self.predict(self.fitted(fold), self.samples.take(self.samples.folds == fold))

    def held_out_parts(self, label: str, folds: int | None = None) -> list[Predicted]:
        """The predictions of all folds, or of the first `folds`."""
        return run_tasks(CrossValidation.held_out, self, self.samples.fold_numbers[:folds], label)


def decided_classes(classifier: Classifier, samples: Samples) -> np.ndarray:
    return classifier.decide(classifier.posteriors(samples.pixels))


def relevance_in_fold(
    validation: CrossValidation[Classifier, np.ndarray], fold: int, seed: int
) -> np.ndarray:
    """The fold's share of the rise in Brier score for each band, and last for a control."""
    samples = validation.samples
    values = with_control(samples.values, seed)
    samples = replace(samples, names=(*samples.names, "control"), values=values)
    held, kept = samples.folds == fold, samples.trains[:, fold]
    classifier = replace(validation, samples=samples).fitted(fold)
    truth = samples.classes[held] == np.arange(len(classifier.priors))[:, None]
    weights = samples.weights[held] / samples.weights[samples.folds != NO_FOLD].sum()

    def loss(values: np.ndarray) -> float:
        errors = classifier.posteriors(np.ascontiguousarray(values.T)) - truth
        return float((errors**2).sum(axis=0) @ weights)

    means = np.average(samples.values[kept], axis=0, weights=samples.weights[kept])
    return loss_rises(loss, samples.values[held], means)
