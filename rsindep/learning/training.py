"""Training a classifier on a scene and its labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np
import xarray as xr

from rsindep.engine.execute import call_on, run_tasks
from rsindep.engine.stack import Stack
from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.labels.reading import read_labels
from rsindep.learning.class_settings import Loss, Priors, loss_array, prior_array
from rsindep.learning.model import Colours, Model
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.samples import Samples, collect_samples
from rsindep.methods.classification.held_out import Trial
from rsindep.phrases import list_names
from rsindep.scene.band_names import BandChoice, choose_bands
from rsindep.scene.foreign import Scene, as_scene, files_of
from rsindep.scene.opening import SceneOptions, adjusted, with_bands

logger = logging.getLogger("rsindep")

_FOLDS = 5
_SAMPLES = 20_000
_FEWEST_A_CLASS = 200


@dataclass(frozen=True)
class Labelled:
    """Samples of the bands that vary among them. `classes` skips the legend's absent classes."""

    title: str
    names: list[str]
    legend: Legend
    samples: Samples
    classes: np.ndarray

    def trial(self, folds: int, seed: int) -> Trial:
        counts = self.samples.counts[self.samples.counts > 0]
        return Trial.of(self.samples.values, self.classes, self.samples.groups, counts, folds, seed)


def train(
    scene: Scene,
    labels: Any,
    *,
    field: str | None = None,
    labels_crs: Any = None,
    kernel: Literal["auto", "local", "class", "identity"] = "auto",
    priors: Priors = None,
    loss: Loss = None,
    band_groups: Sequence[BandChoice] | None = None,
    colours: Colours = None,
    relevance: bool = False,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> Model:
    """Train on polygons, points or a label raster, and measure accuracy on held-out groups.

    `labels` is a path, a GeoDataFrame or a DataArray. `priors` is "equal" or maps classes to
    shares; by default it follows the labelled pixels. `loss` maps (true, decided) to a cost.
    The densities of `band_groups` are multiplied. `colours` maps classes to colours, or is a file
    of them. `relevance` also measures how much the model relies on each band.
    """
    whole = adjusted(as_scene(scene), options)
    data = labelled_pixels(with_bands(whole, options), labels, field, labels_crs, seed, _SAMPLES)
    legend = data.legend
    counts = data.samples.counts
    settings = {
        "kernel": kernel,
        "priors": prior_array(priors, legend, counts),
        "loss": loss_array(loss, legend, counts),
        "band_groups": [
            [data.names.index(name) for name in choose_bands(data.names, group, data.names)[0]]
            for group in band_groups or ()
        ],
    }
    trial = replace(data.trial(_FOLDS, seed), settings=settings)
    folds = trial.fold_numbers
    jobs = [(Trial.fit, None), *((Trial.confusion, fold) for fold in folds)]
    jobs += [(Trial.relevance, fold) for fold in folds if relevance]
    engine, *results = run_tasks(call_on, trial, jobs, "Training")

    confusion = np.zeros((len(legend), len(legend)), np.int64)
    confusion[np.ix_(counts > 0, counts > 0)] = np.round(sum(results[: len(folds)]))
    if not trial.assessable.all():
        untested = np.array(legend.names)[counts > 0][~trial.assessable].tolist()
        unit = data.samples.grouped_by.removesuffix("s")
        logger.warning("Not assessable, with a single %s: %s.", unit, list_names(untested, 100))
    return Model(
        engine=engine,
        legend=legend,
        inputs=ModelInputs.of(whole, data.names),
        pixel_counts=counts,
        confusion=confusion,
        ranges=np.percentile(data.samples.values, [1, 99], axis=0).T,
        relevance=np.sum(results[len(folds) :], axis=0) if relevance and folds else np.empty(0),
        about={"kernel": kernel, "held_out_by": data.samples.grouped_by, "folds": len(folds)},
        source_files=tuple(files_of(whole, labels, colours)),
    ).with_colours(colours)


def labelled_pixels(
    scene: xr.Dataset, labels: Any, field: str | None, crs: Any, seed: int, budget: int
) -> Labelled:
    """Sample about `budget` labelled pixels of a prepared scene."""
    stack = Stack.of_prepared(scene)
    read = read_labels(labels, stack.grid, field=field, crs=crs)
    assert read.legend is not None
    per_class = max(budget // len(read.legend), _FEWEST_A_CLASS)
    samples = collect_samples(stack, read, per_class=per_class, seed=seed)
    if np.count_nonzero(samples.counts) < 2:
        raise InputError(f"{read.name} has one class on valid pixels, and training needs two")
    names, samples = without_constant_bands(stack, samples)
    classes = np.unique(samples.targets, return_inverse=True)[1]
    return Labelled(stack.title, names, read.legend, samples, classes)


def without_constant_bands(stack: Stack, samples: Samples) -> tuple[list[str], Samples]:
    varies = np.ptp(samples.values, axis=0) > 0
    if not varies.any():
        raise InputError(f"every band of {stack.title} is constant at the labelled pixels")
    names = np.array(stack.names)
    if not varies.all():
        constant = list_names(names[~varies].tolist())
        logger.warning("Left out as constant at the labelled pixels: %s.", constant)
    return names[varies].tolist(), replace(samples, values=samples.values[:, varies])
