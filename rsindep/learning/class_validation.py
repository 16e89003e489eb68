"""A classifier with the smoothing that suits it, scored on held-out ground as it will map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rsindep.engine.execute import call_on, run_tasks
from rsindep.learning.folds import scene_held_out
from rsindep.learning.predictors import Classifier
from rsindep.learning.samples import NO_FOLD, Samples
from rsindep.learning.validation import CrossValidation
from rsindep.methods.classification.model import KernelModel
from rsindep.methods.spatial.choice import (
    Candidate,
    HeldOutPosteriors,
    choose_smoothing,
    features_help,
    features_might_help,
    mean_of_both_helps,
)
from rsindep.methods.spatial.folds import accuracy_interval
from rsindep.methods.spatial.smoothing import Smoothing
from rsindep.methods.spatial.stencil import CENTRE, stencil_means

Fit = Callable[[Samples], Classifier]


class Scored(NamedTuple):
    """Some `rows` of the samples, each with its decided class and its label's posterior.

    Classes are numbered as `Samples.classes`. A row stands for `weights` labelled pixels.
    """

    rows: np.ndarray
    decided: np.ndarray
    of_label: np.ndarray
    weights: np.ndarray

    def confusion(self, samples: Samples) -> np.ndarray:
        """Labelled pixels by decided class (rows) and true class, over the whole legend."""
        confusion = np.zeros((len(samples.legend or ()),) * 2)
        cells = np.unique(samples.targets)[self.decided], samples.targets[self.rows]
        np.add.at(confusion, cells, self.weights)
        return confusion.round().astype(np.int64)

    def accuracy(self, samples: Samples) -> float:
        return float(np.average(self.decided == samples.classes[self.rows], weights=self.weights))

    def interval(self, samples: Samples) -> tuple[float, float]:
        is_right = self.decided == samples.classes[self.rows]
        return accuracy_interval(is_right, self.weights, samples.groups[self.rows])


class _Predicted(NamedTuple):
    """For held-out samples: each pixel by itself, and the local means of those with neighbours."""

    decided: np.ndarray
    of_label: np.ndarray
    means: np.ndarray
    classifier: "Classifier | _WithMissingClasses"


@dataclass(frozen=True)
class Validated:
    """`pixelwise` scores each held-out pixel by itself, and `as_mapped` after any smoothing."""

    samples: Samples
    classifier: Classifier
    smoothing: Smoothing | None
    pixelwise: Scored
    as_mapped: Scored
    candidate: Candidate | None
    parts: Sequence[_Predicted]

    @property
    def uses_neighbourhood(self) -> bool:
        return self.samples.values.shape[1] > len(self.samples.names)


def best_validated(samples: Samples, fit: Fit, with_features: bool) -> Validated:
    """The model of the bands, the one that also has the neighbourhood, or the mean of the two."""
    plain = _validated(samples.with_columns(range(len(samples.names))), fit, "Training")
    if not (with_features and plain.candidate):
        return plain
    if not features_might_help(plain.candidate, samples.show_edges):
        return plain
    rich = _validated(samples, fit, "Training with neighbourhoods")
    assert rich.candidate is not None
    are_fields = samples.show_edges and samples.grouped_by == "polygons"
    can_average = are_fields and isinstance(rich.classifier, KernelModel)
    if can_average and mean_of_both_helps(plain.candidate, rich.candidate):
        return _averaged(rich, plain)
    return rich if features_help(plain.candidate, rich.candidate, samples.show_edges) else plain


def _averaged(rich: Validated, plain: Validated) -> Validated:
    def mean(a: object, b: object) -> KernelModel:
        assert isinstance(a, KernelModel) and isinstance(b, KernelModel)
        return a.averaged_with(b)

    pairs = zip(rich.parts, plain.parts, strict=True)
    jobs = [(_predict_fold, x, mean(a.classifier, b.classifier)) for x, (a, b) in enumerate(pairs)]
    parts = run_tasks(call_on, rich.samples, jobs, "Scoring both together")
    return _scored(rich.samples, mean(rich.classifier, plain.classifier), parts)


def _predict_fold(samples: Samples, fold: int, classifier: Classifier) -> _Predicted:
    return _predict(np.unique(samples.targets), classifier, samples.take(samples.folds == fold))


def _validated(samples: Samples, fit: Fit, label: str) -> Validated:
    predict = partial(_predict, np.unique(samples.targets))
    return _scored(samples, *CrossValidation(samples, fit, predict).run(label))


def _scored(samples: Samples, classifier: Classifier, parts: Sequence[_Predicted]) -> Validated:
    """Samples that have their neighbours also choose a smoothing."""
    rows = _rows_by_fold(samples)
    as_mapped = pixelwise = _pixelwise(samples, rows, parts)
    smoothing = candidate = None
    if held_out := _held_out(samples, rows, parts, classifier.priors):
        smoothing = choose_smoothing(held_out, classifier.priors, samples.show_edges)
        candidate = Candidate(held_out, smoothing)
        if smoothing:
            as_mapped = _smoothed(samples, rows, held_out, smoothing, classifier)
    return Validated(samples, classifier, smoothing, pixelwise, as_mapped, candidate, parts)


def _rows_by_fold(samples: Samples) -> np.ndarray:
    return np.argsort(samples.folds, kind="stable")[np.count_nonzero(samples.folds == NO_FOLD) :]


def pixelwise_on_same_folds(samples: Samples, fit: Fit, label: str) -> Scored:
    """Another classifier of the bands alone, for a comparison."""
    samples = samples.with_columns(range(len(samples.names)))
    predict = partial(_predict, np.unique(samples.targets), with_means=False)
    parts = CrossValidation(samples, fit, predict).held_out_parts(label)
    return _pixelwise(samples, _rows_by_fold(samples), parts)


def scene_accuracies(model: Validated, fit: Fit) -> list[float | None]:
    """Each scene's accuracy by a model of the others. A class that they lack is always wrong."""
    scenes = np.unique(model.samples.scenes).tolist()
    return run_tasks(_scene_accuracy, (model, fit), scenes, "Holding out each scene")


def _scene_accuracy(job: tuple[Validated, Fit], scene: int) -> float | None:
    (model, fit), samples = job, job[0].samples
    if (split := scene_held_out(samples, scene)) is None:
        return None
    rows, others = split
    present = np.unique(samples.targets)
    classifier = _WithMissingClasses(
        fit(others), np.isin(present, others.targets), model.classifier
    )
    parts = [_predict(present, classifier, samples.take(rows))]
    held_out = _held_out(samples, rows, parts, model.classifier.priors)
    if held_out is None or model.smoothing is None:
        return _pixelwise(samples, rows, parts).accuracy(samples)
    return _smoothed(samples, rows, held_out, model.smoothing, model.classifier).accuracy(samples)


class _WithMissingClasses(NamedTuple):
    """A classifier of the classes that are `known`, among those of the `whole` model."""

    classifier: Classifier
    known: np.ndarray
    whole: Classifier

    def posteriors(self, pixels: np.ndarray) -> np.ndarray:
        posteriors = np.zeros((len(self.known), pixels.shape[1]), np.float32)
        posteriors[self.known] = self.classifier.posteriors(pixels)
        return posteriors

    def decide(self, posteriors: np.ndarray) -> np.ndarray:
        return self.whole.decide(posteriors)


def _predict(
    present: np.ndarray,
    classifier: Classifier | _WithMissingClasses,
    held: Samples,
    with_means: bool = True,
) -> _Predicted:
    """`present` are the legend's indices of the classifier's classes."""
    posteriors, means = classifier.posteriors(held.pixels), np.empty(0)
    of_label = posteriors[present.searchsorted(held.targets), np.arange(len(held))]
    if with_means and len(held.nearby):
        neighbours = held.neighbours[held.neighbours[:, CENTRE] >= 0]
        used = np.unique(neighbours[neighbours >= 0])
        around = classifier.posteriors(np.ascontiguousarray(held.nearby[used].T))
        means = stencil_means(around, np.where(neighbours < 0, -1, used.searchsorted(neighbours)))
    return _Predicted(classifier.decide(posteriors), of_label, means, classifier)


def _pixelwise(samples: Samples, rows: np.ndarray, parts: Sequence[_Predicted]) -> Scored:
    decided = np.concatenate([np.empty(0, int), *(part.decided for part in parts)])
    of_label = np.concatenate([np.empty(0), *(part.of_label for part in parts)])
    return Scored(rows, decided, of_label, samples.weights[rows])


def _with_neighbours(samples: Samples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of the rows that have neighbours, and weights by which they stand for all the rows."""
    chosen, classes = rows[samples.neighbours[rows, CENTRE] >= 0], samples.classes
    totals = [np.bincount(classes[x], samples.weights[x]) for x in (rows, chosen)]
    return chosen, samples.weights[chosen] * totals[0][classes[chosen]] / totals[1][classes[chosen]]


def _held_out(
    samples: Samples, rows: np.ndarray, parts: Sequence[_Predicted], priors: np.ndarray
) -> HeldOutPosteriors | None:
    if not any(part.means.size for part in parts):
        return None
    chosen, weights = _with_neighbours(samples, rows)
    classes = samples.classes[chosen]
    # Posteriors are right for ground on which the classes have their priors.
    weights = weights * (priors / np.bincount(samples.classes, samples.weights))[classes] + 1e-300
    means = np.concatenate([part.means for part in parts], axis=2)
    n_groups = len(np.unique(samples.groups[chosen]))
    return HeldOutPosteriors(means, classes, weights / weights.sum(), n_groups)


def _smoothed(
    samples: Samples,
    rows: np.ndarray,
    held_out: HeldOutPosteriors,
    smoothing: Smoothing,
    classifier: Classifier,
) -> Scored:
    (chosen, weights), posteriors = _with_neighbours(samples, rows), held_out.smoothed(smoothing)
    of_label = posteriors[held_out.classes, np.arange(len(chosen))]
    return Scored(chosen, classifier.decide(posteriors), of_label, weights)
