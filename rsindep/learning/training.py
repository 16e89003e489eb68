"""Training a classifier on scenes and their labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Unpack

import numpy as np

from rsindep.engine.execute import call_on, run_tasks
from rsindep.engine.maps import FilePath
from rsindep.errors import InputError
from rsindep.labels.fingerprint import fingerprint
from rsindep.labels.reading import read_labels
from rsindep.learning.class_model import ClassModel, Colours
from rsindep.learning.class_settings import ClassSettings, Loss, Priors
from rsindep.learning.class_validation import (
    Fit,
    Validated,
    best_validated,
    pixelwise_on_same_folds,
    scene_accuracies,
)
from rsindep.learning.folds import FOLDS, in_folds
from rsindep.learning.predictors import (
    Estimator,
    EstimatorClassifier,
    fit_kernel_classifier,
    forest,
)
from rsindep.learning.samples import Samples
from rsindep.learning.surroundings import Spatial, reach_of, with_surroundings
from rsindep.learning.training_set import AllLabels, AllScenes, LabelledScenes
from rsindep.learning.validation import CrossValidation, decided_classes, relevance_in_fold
from rsindep.methods.assessment import accuracy
from rsindep.notices import collecting_notices, logger
from rsindep.output.paths import check_outputs
from rsindep.phrases import list_names
from rsindep.results import plain
from rsindep.scene.band_names import BandChoice, choose_bands
from rsindep.scene.features import Neighbourhood
from rsindep.scene.options import SceneOptions
from rsindep.scene.provenance import files_of


def train(
    scene: AllScenes,
    labels: AllLabels,
    *,
    field: str | None = None,
    names: str | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    spatial: Spatial = "auto",
    every: str | None = None,
    kernel: Literal["auto", "local", "class", "identity"] = "auto",
    estimator: Estimator | None = None,
    priors: Priors = None,
    loss: Loss = None,
    band_groups: Sequence[BandChoice] | None = None,
    colours: Colours = None,
    relevance: bool = False,
    compare: bool = False,
    review: FilePath | None = None,
    overwrite: bool = False,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> ClassModel:
    """Train on polygons, points or a label raster, and measure accuracy on held-out ground.

    `labels` is a path, a GeoDataFrame or a DataArray; a list of them goes with a list of scenes.
    `names` is a field that names the codes in `field`. With `spatial` "auto", training chooses how
    a pixel's neighbours count; "off" takes each pixel by itself. With `every`, such as "16d" or
    "month", the scene is a series of dates. `estimator` is any scikit-learn classifier, in place of
    the kernels. `priors` is "equal" or maps classes to shares; by default it follows the labelled
    pixels. `loss` maps (true, decided) to a cost. The densities of `band_groups` are multiplied.
    `colours` maps classes to colours, or is a file of them. `relevance` also measures how much the
    model relies on each band, and `compare` scores a random forest on the same folds. `review` is a
    file to write the labels to, those that agree least with the held-out map first.
    """
    if estimator is not None and (kernel != "auto" or band_groups):
        raise InputError("kernel and band_groups are settings of the kernels, not of an estimator")
    reach = reach_of(spatial)
    with collecting_notices() as notices:
        read = partial(
            read_labels, field=field, names=names, crs=labels_crs, encoding=labels_encoding
        )
        data = LabelledScenes.of(scene, labels, read, every, options)
        files = tuple(files_of(*data.files, colours))
        if review is not None:
            from rsindep.learning.review import require_vector_name, write_review

            check_outputs([require_vector_name(review)], files, overwrite)
        offered, (data, samples) = data, data.sampled(seed, keep_codes=names is not None)
        samples = in_folds(samples, FOLDS, seed, reach)
        columns = [_columns(group, offered, samples) for group in band_groups or ()]
        settings = ClassSettings.of(samples, seed, kernel, priors, loss, columns)
        fit: Fit = partial(fit_kernel_classifier, settings=settings)
        if estimator is not None:
            fit = partial(EstimatorClassifier.fit, settings=settings, estimator=estimator)

        neighbourhood = Neighbourhood.of(samples.names, samples.values)
        if spatial == "auto" and samples.fold_numbers:
            samples = with_surroundings(samples, data.scenes, neighbourhood, seed)
        # The published rules and band groups are models of the bands themselves.
        best = best_validated(samples, fit, with_features=kernel == "auto" and not band_groups)
        confusion = best.as_mapped.confusion(samples)
        _name_the_untested(samples, confusion)
        method = kernel if estimator is None else type(estimator).__name__
        scores = _further_scores(best, data, fit, settings if compare else None)
        of_bands = samples.with_columns(range(len(samples.names)))
        rises = _relevance(of_bands, fit, seed) if relevance else np.empty(0)
        model = ClassModel(
            inputs=replace(
                data.inputs, neighbourhood=neighbourhood if best.uses_neighbourhood else None
            ),
            radiometry=data.radiometry(samples),
            about={"kernel": method, **samples.fold_facts, "spatial": spatial, "notices": notices},
            source_files=files,
            predictor=best.classifier,
            smoothing=best.smoothing,
            legend=settings.legend,
            scores=scores,
            trained_on=[mark for placed in data.labels for mark in fingerprint(placed)],
            pixel_counts=samples.class_pixels,
            confusion=confusion,
            ranges=np.percentile(of_bands.values, [1, 99], axis=0).T,
            relevance=rises,
        ).with_colours(colours)
        if review is not None:
            write_review(os.fspath(review), list(data.labels), samples, best.pixelwise, overwrite)
    return model


def _name_the_untested(samples: Samples, confusion: np.ndarray) -> None:
    untested = (samples.class_pixels > 0) & ~confusion.any(axis=0)
    if samples.legend and untested.any():
        names = list_names(np.array(samples.legend.names)[untested].tolist(), 100)
        logger.warning("Not assessable, with a single %s: %s.", samples.grouped_by[:-1], names)


def _further_scores(
    best: Validated, data: LabelledScenes, fit: Fit, compare_with: ClassSettings | None
) -> dict[str, object]:
    """The figures of `HeldOutScores`."""
    samples, scores = best.samples, dict[str, object]()
    if samples.fold_numbers:
        scores["interval"] = best.as_mapped.interval(samples)
    if samples.fold_numbers and compare_with:
        fit_forest = partial(EstimatorClassifier.fit, settings=compare_with, estimator=forest(True))
        confusion = pixelwise_on_same_folds(samples, fit_forest, "Comparing").confusion(samples)
        scores["forest_accuracy"] = accuracy.overall_accuracy(confusion)
        scores["forest_f1"] = accuracy.f1(confusion)
    if len(data.scenes) > 1:
        scores["scenes"] = [scene.title for scene in data.scenes]
        scores["scene_accuracy"] = scene_accuracies(best, fit)
    return plain(scores)


def _relevance(samples: Samples, fit: Fit, seed: int) -> np.ndarray:
    jobs = [(relevance_in_fold, fold, seed) for fold in samples.fold_numbers]
    validation = CrossValidation(samples, fit, decided_classes)
    rises = run_tasks(call_on, validation, jobs, "Measuring relevance") if jobs else []
    return np.sum(rises, axis=0) if rises else np.empty(0)


def _columns(group: BandChoice, data: LabelledScenes, samples: Samples) -> list[int]:
    """A group's numbers count all the scene's bands, as those of `bands` do."""
    scene, season = data.scenes[0], data.inputs.season
    if season:
        names = season.columns(choose_bands(data.inputs.names, group, data.inputs.names)[0])
    else:
        names = choose_bands(scene.all_names, group, scene.names)[0]
    if unused := [name for name in names if name not in scene.names]:
        raise InputError(f"a band group has {list_names(unused)}, which is not in use")
    return [samples.names.index(name) for name in names if name in samples.names]
