"""Folds that keep a buffer between the samples that train a model and those that score it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import stdtrit

from rsindep.numerics.folds import held_out_masks

TOUCHING = 1.5
"""In pixels: the least buffer, which parts pixels that share a side or a corner."""

_LEAST_KEPT = 1 / 3  # of the samples; with fewer, a fold would score a much poorer model
_PROBES_A_SIDE = 40  # enough places for a median
_LEAST_UNLABELLED = 0.25  # with less, the model must be meant for other ground


class Fold(NamedTuple):
    """Marks the samples that train, and those that score. Those in the buffer do neither."""

    kept: np.ndarray
    held: np.ndarray


def buffered_folds(
    classes: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    buffer: float,
    n_folds: int,
    seed: int,
) -> tuple[list[Fold], float]:
    """Return the folds and their buffer, which is halved while it leaves too little to train on.

    `places` are (n, 2) pixels. A class that would have nothing left to train on is not held out.
    """
    masks = held_out_masks(classes, groups, n_folds, seed)
    distances = [
        KDTree(places[held]).query(places, distance_upper_bound=buffer + 1)[0] for held in masks
    ]
    while buffer > TOUCHING and masks and np.mean(np.array(distances) > buffer) < _LEAST_KEPT:
        buffer = max(buffer / 2, TOUCHING)
    folds = []
    for held, distance in zip(masks, distances, strict=True):
        kept = distance > buffer
        is_lost = ~np.isin(classes, classes[kept])
        if (held & ~is_lost).any():
            folds.append(Fold(kept | is_lost, held & ~is_lost))
    return folds, buffer


def distance_to_labels(places: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> float:
    """The median distance from the unlabelled pixels of a grid to the nearest sample.

    Held-out samples stand for that ground, so a wider buffer than this would only understate the
    map. It is infinite where the labels cover the grid. A sample stands for `weights` pixels.
    """
    along = [np.linspace(0, length - 1, _PROBES_A_SIDE).round() for length in shape]
    distances, nearest = KDTree(places).query(np.stack(np.meshgrid(*along), axis=-1).reshape(-1, 2))
    is_unlabelled = distances**2 > weights[nearest] - 1
    if is_unlabelled.mean() < _LEAST_UNLABELLED:
        return np.inf
    return float(np.median(distances[is_unlabelled]))


def accuracy_interval(
    is_right: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """A 95% interval for the accuracy on as much new ground again.

    Groups are the independent units. The variance between them is doubled, since the new ground
    varies as the held-out ground does. Wilson's formula keeps the interval within 0 and 1.

    >>> np.round(accuracy_interval(np.arange(200) % 5 > 0, np.ones(200), np.arange(200)), 2)
    array([0.71, 0.87])
    """
    groups, shares = np.unique(groups, return_inverse=True)[1], weights / weights.sum()
    count, accuracy = groups.max() + 1, float(np.clip(is_right @ shares, 0, 1))
    if count < 2:
        return 0.0, 1.0
    by_group = np.bincount(groups, (is_right - accuracy) * shares)
    variance = (by_group**2).sum() * count / (count - 1)
    # The number of independent pixels that would give this variance. With no error, the groups'.
    is_pure = is_right.all() or not is_right.any()
    size = count if is_pure else min(accuracy * (1 - accuracy) / max(variance, 1e-12), len(groups))
    spread = 2 * stdtrit(count - 1, 0.975) ** 2 / size
    centre = (accuracy + spread / 2) / (1 + spread)
    half = np.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4) / (1 + spread)
    return float(max(centre - half, 0)), float(min(centre + half, 1))
