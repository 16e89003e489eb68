"""Training a classifier on a scene and its labels."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, Unpack

import numpy as np

from rsindep.engine.execute import call_on, run_tasks
from rsindep.errors import InputError
from rsindep.labels.kinds import LabelSource
from rsindep.labels.reading import read_labels
from rsindep.learning.class_model import ClassModel, Colours
from rsindep.learning.class_settings import Loss, Priors, loss_array, prior_array
from rsindep.learning.extraction import FOLDS, SAMPLES, parse_training_scene, training_samples
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.predictors import (
    Classifier,
    Estimator,
    EstimatorClassifier,
    fit_kernel_classifier,
)
from rsindep.learning.samples import Samples
from rsindep.learning.validation import (
    CrossValidation,
    confusion_of,
    decided_classes,
    relevance_in_fold,
)
from rsindep.notices import collecting_notices, logger
from rsindep.phrases import list_names
from rsindep.scene.band_names import BandChoice, choose_bands
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import SceneSource
from rsindep.scene.provenance import files_of
from rsindep.scene.scene import Scene


def train(
    scene: SceneSource,
    labels: LabelSource,
    *,
    field: str | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    kernel: Literal["auto", "local", "class", "identity"] = "auto",
    estimator: Estimator | None = None,
    priors: Priors = None,
    loss: Loss = None,
    band_groups: Sequence[BandChoice] | None = None,
    colours: Colours = None,
    relevance: bool = False,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> ClassModel:
    """Train on polygons, points or a label raster, and measure accuracy on held-out groups.

    `labels` is a path, a GeoDataFrame or a DataArray. `estimator` is any scikit-learn classifier,
    in place of the kernels. `priors` is "equal" or maps classes to shares; by default it follows
    the labelled pixels. `loss` maps (true, decided) to a cost. The densities of `band_groups` are
    multiplied. `colours` maps classes to colours, or is a file of them. `relevance` also measures
    how much the model relies on each band.
    """
    if estimator is not None and (kernel != "auto" or band_groups):
        raise InputError("kernel and band_groups are settings of the kernels, not of an estimator")
    with collecting_notices() as notices:
        parsed = parse_training_scene(scene, options)
        read = read_labels(
            labels, parsed.grid, field=field, crs=labels_crs, encoding=labels_encoding
        )
        samples = training_samples(parsed, read, SAMPLES, seed).in_folds(FOLDS, seed)
        assert samples.legend is not None
        settings = {
            "kernel": kernel,
            "priors": prior_array(priors, samples.legend, samples.class_pixels),
            "loss": loss_array(loss, samples.legend, samples.class_pixels),
            "band_groups": [_columns(group, parsed, samples) for group in band_groups or ()],
        }
        fit = (
            fit_kernel_classifier
            if estimator is None
            else partial(EstimatorClassifier.fit, estimator=estimator)
        )
        validation = CrossValidation[Classifier](
            samples, partial(fit, seed=seed, settings=settings), decided_classes
        )
        classifier, decided = validation.run("Training")
        jobs = [(relevance_in_fold, fold, seed) for fold in samples.fold_numbers if relevance]
        rises = run_tasks(call_on, validation, jobs, "Measuring relevance") if jobs else []
        confusion = confusion_of(samples, decided[:, 0])
        untested = (samples.class_pixels > 0) & ~confusion.any(axis=0)
        if untested.any():
            names = list_names(np.array(samples.legend.names)[untested].tolist(), 100)
            logger.warning("Not assessable, with a single %s: %s.", samples.grouped_by[:-1], names)
    return ClassModel(
        inputs=ModelInputs.of(parsed.select(samples.names)),
        about={
            "kernel": kernel if estimator is None else type(estimator).__name__,
            "held_out_by": samples.grouped_by,
            "folds": len(samples.fold_numbers),
            "notices": notices,
        },
        source_files=tuple(files_of(parsed, labels, colours)),
        predictor=classifier,
        legend=samples.legend,
        pixel_counts=samples.class_pixels,
        confusion=confusion,
        ranges=np.percentile(samples.values, [1, 99], axis=0).T,
        relevance=np.sum(rises, axis=0) if rises else np.empty(0),
    ).with_colours(colours)


def _columns(group: BandChoice, scene: Scene, samples: Samples) -> list[int]:
    """A group's numbers count all the scene's bands, as those of `bands` do."""
    names = choose_bands(scene.all_names, group, scene.names)[0]
    if unused := [name for name in names if name not in scene.names]:
        raise InputError(f"a band group has {list_names(unused)}, which is not in use")
    return [samples.names.index(name) for name in names if name in samples.names]
