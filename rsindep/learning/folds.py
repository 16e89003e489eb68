"""Dealing samples into groups, and those into folds with a buffer."""

from dataclasses import replace

import numpy as np

from rsindep.learning.samples import NO_FOLD, Samples
from rsindep.methods.spatial.folds import TOUCHING, buffered_folds
from rsindep.methods.spatial.groups import Groups, held_out_groups

FOLDS = 5  # each model then sees four fifths of the labels, and scores nearly as the final one

APART = 10**7
"""In rows of `Samples.places`: scenes that share no ground lie this far from each other."""

_FEWEST_TO_FIT = 2  # samples, for a regression


def in_folds(samples: Samples, count: int, seed: int, reach: float = TOUCHING) -> Samples:
    """The buffer covers the `reach` of a model, unless the map's own ground is nearer to labels."""
    groups = _groups(samples)
    classes = samples.targets if samples.legend else np.zeros(len(samples), int)
    wanted = max(min(reach, samples.distance_to_labels), TOUCHING)
    folds, buffer = buffered_folds(classes, groups.numbers, samples.places, wanted, count, seed)
    folds = [fold for fold in folds if fold.kept.sum() >= _FEWEST_TO_FIT]
    numbers = np.full(len(samples), NO_FOLD)
    for number, fold in enumerate(folds):
        numbers[fold.held] = number
    return replace(
        samples,
        groups=groups.numbers,
        finer_groups=groups.finer,
        grouped_by=groups.kind,
        show_edges=groups.show_edges,
        folds=numbers,
        trains=np.array([fold.kept for fold in folds], bool).reshape(-1, len(samples)).T,
        buffer=buffer,
    )


def scene_held_out(samples: Samples, scene: int) -> tuple[np.ndarray, Samples] | None:
    """A scene's rows to score, and the other scenes' samples to fit on, if there are enough.

    Where other scenes show the same ground, half of the folds are scored and kept out of the fit.
    """
    scored, kept = samples.scenes == scene, samples.scenes != scene
    grounds = _grounds(samples)
    is_shared = np.isin(grounds, grounds[scored])
    if (is_shared & kept).any():
        half = samples.fold_numbers[: len(samples.fold_numbers) // 2 or 1]
        scored &= np.isin(samples.folds, half)
        kept &= ~is_shared | samples.trains[:, half].all(axis=1)
    if not scored.any() or len(np.unique(samples.targets[kept], axis=0)) < _FEWEST_TO_FIT:
        return None
    return np.flatnonzero(scored), samples.take(kept)


def _grounds(samples: Samples) -> np.ndarray:
    return (samples.places[:, 0] + APART // 2) // APART


def _groups(samples: Samples) -> Groups:
    """Each stretch of ground has groups of its own. What holds for most samples holds for all."""
    in_any_scene = samples.shapes * (samples.scenes.max() + 1) + samples.scenes
    shapes = np.where(samples.shapes < 0, -1, in_any_scene)
    classes = samples.targets
    if samples.legend is None:  # polygons with one value belong together, as those of a class do
        values = np.unique(samples.targets, axis=0, return_inverse=True)[1].ravel()
        is_polygon = (shapes >= 0) & (np.bincount(shapes + 1)[shapes + 1] > 1)
        classes = np.where(is_polygon, values, -1)
    grounds = _grounds(samples)
    numbers, finer = np.zeros((2, len(samples)), np.int64)
    are_polygons, show_edges = np.zeros((2, len(samples)), bool)
    for ground in np.unique(grounds):
        on = grounds == ground
        found = held_out_groups(samples.places[on], classes[on], shapes[on], samples.weights[on])
        numbers[on], finer[on] = found.numbers + numbers.max() + 1, found.finer + finer.max() + 1
        are_polygons[on], show_edges[on] = found.kind == "polygons", found.show_edges
    kind = "polygons" if are_polygons.mean() >= 0.5 else "spatial blocks"
    return Groups(numbers - 1, kind, bool(show_edges.mean() >= 0.5), finer - 1)
