"""Choosing the bands that keep the most signal, or that classify best."""

import math
import operator
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np
import xarray as xr

from rsindep.engine.block import Block
from rsindep.engine.blocks import account_for, blocks_of
from rsindep.engine.execute import call_on, run_tasks
from rsindep.engine.thinning import Piece, Thinning, joined
from rsindep.errors import InputError
from rsindep.labels.kinds import LabelSource
from rsindep.labels.reading import read_labels
from rsindep.learning.class_settings import ClassSettings
from rsindep.learning.folds import in_folds
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.predictors import Classifier, fit_kernel_classifier
from rsindep.learning.samples import Samples
from rsindep.learning.training_set import LabelledScenes
from rsindep.learning.validation import CrossValidation, decided_classes, relevance_in_fold
from rsindep.methods.classification.selection import Spread, forward_selection, monotone_copies
from rsindep.notices import logger
from rsindep.results import carries_notices, with_facts
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import SceneSource, parse_scene
from rsindep.scene.scene import Scene

# A model is fitted for each fold at each size, so all three are smaller than in training.
_FOLDS, _SAMPLES, _SIZES_TRIED = 3, 6000, 6
# Enough pixels for a covariance matrix of many bands, in 64 MB.
_THINNED_PIXELS, _THINNED_VALUES = 2**17, 2**23


@carries_notices
def select_bands(
    scene: SceneSource,
    k: int,
    labels: "LabelSource | None" = None,
    *,
    field: str | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Choose `k` bands, best first. `attrs["selected"]` lists them.

    Without labels they keep the most of the scene's signal, and `gain` is what each adds, in nats.
    With labels they best separate the classes. `accuracy` is then the held-out accuracy of the
    bands up to each one (NaN at sizes that were not tried), with the choice made anew in each fold,
    and `relevance` is how much the model on all `k` relies on each.
    """
    candidates = parse_scene(scene, options)
    names = list(candidates.names)
    if not 1 <= k <= len(names):
        raise InputError(f"k must be from 1 to the {len(names)} bands in use, not {k}")
    figures: dict[str, Any] = {}
    attrs: dict[str, Any] = {"kind": "selection", "title": candidates.title, "candidates": names}
    if labels is None:
        values, spread = _scene_spread(candidates)
        if spread is None:
            raise InputError(
                f"{candidates.title} has too few valid pixels side by side to tell noise"
            )
        chosen, gains = forward_selection(spread, k, monotone_copies(values))
    else:
        read = read_labels(
            labels, candidates.grid, field=field, crs=labels_crs, encoding=labels_encoding
        )
        data = LabelledScenes([candidates], [read], ModelInputs.of(candidates), candidates.files)
        samples = in_folds(data.sampled(seed, budget=_SAMPLES)[1], _FOLDS, seed)
        names, attrs["held_out_by"] = list(samples.names), samples.grouped_by
        values, spread = _scene_spread(candidates.select(names))
        choose = partial(_separating, spread, monotone_copies(values), k)
        chosen, gains = choose(samples)
        figures = _held_out_figures(samples, choose, chosen, seed)
    if not chosen:
        raise InputError(f"every band of {candidates.title} is constant")
    if len(chosen) < k:
        logger.warning("Only %d were chosen: the other bands are constant or copies.", len(chosen))
    selected = [names[at] for at in chosen]
    numbers = [candidates.all_names.index(name) + 1 for name in selected]
    coords = {"band": selected, "number": ("band", numbers)}
    result = xr.Dataset({"gain": ("band", gains), **figures}, coords, {"selected": selected})
    result.encoding["files"] = candidates.files
    return with_facts(result, **attrs)


def _separating(
    scene: Spread | None, copies: np.ndarray, k: int, samples: Samples
) -> tuple[list[int], list[float]]:
    return forward_selection(
        Spread.within_classes(samples.values, samples.classes), k, copies, scene
    )


def _held_out_figures(
    samples: Samples,
    choose: Callable[[Samples], tuple[list[int], list[float]]],
    chosen: list[int],
    seed: int,
) -> dict[str, Any]:
    k, folds = len(chosen), samples.fold_numbers
    if not folds:
        logger.warning("No accuracy can be measured: each class has a single polygon or block.")
        return {}
    sizes = np.unique(np.geomspace(1, k, _SIZES_TRIED).round().astype(int)).tolist()
    sizes = sizes if k > _SIZES_TRIED else list(range(1, k + 1))
    choices = {fold: choose(samples.training_part(fold))[0] or [0] for fold in folds}
    jobs = [(_relevance, fold, chosen, seed) for fold in folds]
    jobs += [(_pixels_right, fold, choices[fold][:n], seed) for n in sizes for fold in folds]
    results = run_tasks(call_on, samples, jobs, "Measuring accuracy")
    relevance, *right = (
        np.sum(results[at : at + len(folds)], axis=0) for at in range(0, len(jobs), len(folds))
    )
    accuracy = np.full(k, np.nan)
    accuracy[np.subtract(sizes, 1)] = right / samples.weights[np.isin(samples.folds, folds)].sum()
    return {
        "accuracy": ("band", accuracy),
        "relevance": ("band", relevance[:-1]),
        "control_relevance": relevance[-1],
    }


def _validation(
    samples: Samples, bands: list[int], seed: int
) -> CrossValidation[Classifier, np.ndarray]:
    fit = partial(fit_kernel_classifier, settings=ClassSettings.of(samples, seed))
    return CrossValidation(samples.with_columns(bands), fit, decided_classes)


def _pixels_right(samples: Samples, fold: int, bands: list[int], seed: int) -> np.ndarray:
    held, decided = samples.folds == fold, _validation(samples, bands, seed).held_out(fold)
    return samples.weights[held] @ (decided == samples.classes[held])


def _relevance(samples: Samples, fold: int, bands: list[int], seed: int) -> np.ndarray:
    return relevance_in_fold(_validation(samples, bands, seed), fold, seed)


def _scene_spread(scene: Scene) -> tuple[np.ndarray, Spread | None]:
    """A regular sample of pixels, and their spread if enough have a valid neighbour."""
    scene = scene.at_coarsest_resolution().in_working_chunks()
    wanted = min(_THINNED_PIXELS, _THINNED_VALUES // len(scene.names))
    pieces, tally = _neighbours(scene, scene.grid.size / wanted)
    account_for(scene, tally)
    if len(pieces[0][0]) < min(wanted, tally["valid"]) / 16:  # most of the scene is nodata
        pieces, _ = _neighbours(scene, tally["valid"] / wanted)
    (places, values), *others = pieces
    differences = []
    for other_places, other_values in others:
        _, here, there = np.intersect1d(places, other_places, True, return_indices=True)
        differences.append(values[:, here].astype(np.float64) - other_values[:, there])
    values, steps = values.astype(np.float64), np.hstack(differences)
    return values, Spread.between_neighbours(values, steps) if steps.shape[1] > 1 else None


def _neighbours(scene: Scene, thinning: float) -> tuple[list[Piece], Counter[str]]:
    """Thinned pixels, those to their right and those below them; and the scene's tally."""
    stride = math.ceil(math.sqrt(thinning)) | 1  # odd, so as not to keep step with upsampling
    height, width = scene.grid.shape
    grids = [Thinning(stride, y, x, height + y, width + x) for y, x in ((0, 0), (0, 1), (1, 0))]
    parts = blocks_of(scene).map(_thin, grids).fold(operator.add, "Sampling pixels")
    tallies, *pieces = zip(*parts, strict=True)
    return [joined(list(of_grid)) for of_grid in pieces], sum(tallies[1:], tallies[0])


def _thin(block: Block, grids: list[Thinning]) -> list[tuple[Any, ...]]:
    return [(block.tally, *(grid.of(block, block.valid) for grid in grids))]
