"""Choosing the bands that keep the most signal, or that classify best."""

import logging
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import xarray as xr

from rsindep.engine.execute import call_on, run_tasks
from rsindep.engine.stack import Block, Stack
from rsindep.engine.thinning import Piece, Thinning, joined
from rsindep.errors import InputError
from rsindep.learning.training import labelled_pixels
from rsindep.methods.assessment.accuracy import overall_accuracy
from rsindep.methods.classification.held_out import Trial
from rsindep.methods.classification.selection import Spread, forward_selection, monotone_copies
from rsindep.scene.foreign import Scene, as_scene
from rsindep.scene.opening import SceneOptions, adjusted, title_of, with_bands

logger = logging.getLogger("rsindep")

_FOLDS = 3
_SAMPLES = 6000
_SIZES_TRIED = 6
_THINNED_VALUES = 2**23
_THINNED_PIXELS = 2**17


def select_bands(
    scene: Scene,
    k: int,
    labels: Any = None,
    *,
    field: str | None = None,
    labels_crs: Any = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Choose `k` bands, best first. `attrs["selected"]` lists them.

    Without labels they keep the most of the scene's signal, and `gain` is what each adds, in nats.
    With labels they best separate the classes. `accuracy` is then the held-out accuracy of the
    bands up to each one (NaN at sizes that were not tried), with the choice made anew in each fold,
    and `relevance` is how much the model on all `k` relies on each.
    """
    whole = adjusted(as_scene(scene), options)
    candidates = with_bands(whole, options)
    names = [str(name) for name in candidates.data_vars]
    if not 1 <= k <= len(names):
        raise InputError(f"k must be from 1 to the {len(names)} bands in use, not {k}")
    figures: dict[str, Any] = {}
    attrs: dict[str, Any] = {"kind": "selection", "title": title_of(whole), "candidates": names}
    attrs["files"] = whole.attrs["files"]
    if labels is None:
        values, spread = _scene_spread(candidates)
        if spread is None:
            raise InputError(
                f"{title_of(whole)} has too few valid pixels side by side to tell noise"
            )
        chosen, gains = forward_selection(spread, k, monotone_copies(values))
    else:
        data = labelled_pixels(candidates, labels, field, labels_crs, seed, _SAMPLES)
        names, attrs["held_out_by"] = data.names, data.samples.grouped_by
        values, spread = _scene_spread(candidates[names])
        choose = partial(_separating, spread, monotone_copies(values))
        chosen, gains = choose(data.samples.values, data.classes, k)
        figures = _held_out_figures(data.trial(_FOLDS, seed), choose, chosen)
    if not chosen:
        raise InputError(f"every band of {title_of(whole)} is constant")
    if len(chosen) < k:
        logger.warning("Only %d were chosen: the other bands are constant or copies.", len(chosen))
    selected = [names[at] for at in chosen]
    numbers = [list(whole.data_vars).index(name) + 1 for name in selected]
    return xr.Dataset(
        {"gain": ("band", gains), **figures},
        {"band": selected, "number": ("band", numbers)},
        attrs | {"selected": selected},
    )


def _separating(
    scene: Spread | None, copies: np.ndarray, samples: np.ndarray, classes: np.ndarray, k: int
) -> tuple[list[int], list[float]]:
    return forward_selection(Spread.within_classes(samples, classes), k, copies, scene)


def _held_out_figures(
    trial: Trial, choose: Callable[..., Any], chosen: list[int]
) -> dict[str, Any]:
    k, folds = len(chosen), trial.fold_numbers
    if not folds:
        logger.warning("No accuracy can be measured: each class has a single polygon or block.")
        return {}
    sizes = np.unique(np.geomspace(1, k, _SIZES_TRIED).round().astype(int)).tolist()
    sizes = sizes if k > _SIZES_TRIED else list(range(1, k + 1))
    jobs: list[tuple[Any, ...]] = [(_relevance, fold, chosen) for fold in folds]
    kept = [trial.folds != fold for fold in folds]
    choices = [choose(trial.samples[own], trial.classes[own], k)[0] or [0] for own in kept]
    jobs += [
        (_confusion, *job)
        for n in sizes
        for job in zip(folds, (x[:n] for x in choices), strict=True)
    ]
    results = run_tasks(call_on, trial, jobs, "Measuring accuracy")
    relevance, *confusions = (
        np.sum(results[at : at + len(folds)], axis=0) for at in range(0, len(jobs), len(folds))
    )
    accuracy = np.full(k, np.nan)
    accuracy[np.subtract(sizes, 1)] = list(map(overall_accuracy, confusions))
    return {
        "accuracy": ("band", accuracy),
        "relevance": ("band", relevance[:-1]),
        "control_relevance": relevance[-1],
    }


def _confusion(trial: Trial, fold: int, bands: list[int]) -> np.ndarray:
    return replace(trial, samples=trial.samples[:, bands]).confusion(fold)


def _relevance(trial: Trial, fold: int, bands: list[int]) -> np.ndarray:
    return replace(trial, samples=trial.samples[:, bands]).relevance(fold)


def _scene_spread(scene: xr.Dataset) -> tuple[np.ndarray, Spread | None]:
    """A regular sample of pixels, and their spread if enough have a valid neighbour."""
    stack = Stack.of_prepared(scene).at_coarsest_resolution().in_working_chunks()
    wanted = min(_THINNED_PIXELS, _THINNED_VALUES // len(stack.bands))
    pieces, tally = _neighbours(stack, stack.size / wanted)
    stack.account_for(tally)
    if len(pieces[0][0]) < min(wanted, tally["valid"]) / 16:  # most of the scene is nodata
        pieces, _ = _neighbours(stack, tally["valid"] / wanted)
    (places, values), *others = pieces
    differences = []
    for other_places, other_values in others:
        _, own, other = np.intersect1d(places, other_places, True, return_indices=True)
        differences.append(values[:, own].astype(np.float64) - other_values[:, other])
    values, steps = values.astype(np.float64), np.hstack(differences)
    return values, Spread.between_neighbours(values, steps) if steps.shape[1] > 1 else None


def _neighbours(stack: Stack, thinning: float) -> tuple[list[Piece], Any]:
    stride = math.ceil(math.sqrt(thinning)) | 1  # odd, so as not to keep step with upsampling
    height, width = stack.grid.shape
    grids = [Thinning(stride, y, x, height + y, width + x) for y, x in ((0, 0), (0, 1), (1, 0))]
    parts = stack.blocks().map(_thin, grids).fold(operator.add, "Sampling pixels")
    tallies, *pieces = zip(*parts, strict=True)
    return [joined(list(own)) for own in pieces], sum(tallies[1:], tallies[0])


def _thin(block: Block, grids: list[Thinning]) -> list[tuple[Any, ...]]:
    return [(block.tally, *(grid.of(block, block.valid) for grid in grids))]
