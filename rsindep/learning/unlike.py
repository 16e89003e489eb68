"""Refusing a scene whose pixels are nearly all unlike the model's classes, and saying why."""

import uuid
from collections import Counter
from functools import partial

import dask
import numpy as np
from dask.delayed import Delayed

from rsindep.engine.execute import compute
from rsindep.engine.thinning import sample_in_windows
from rsindep.errors import InputError
from rsindep.learning.class_mapper import is_unlike
from rsindep.learning.class_model import ClassModel
from rsindep.notices import logger
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.scene import Scene
from rsindep.scene.sources import SHARED_PREFIX

_NEARLY_ALL = 0.9  # a scene that is mostly an unlabelled cover, such as sea, stays below this
_FEWEST_PIXELS = 30  # a share of fewer could be chance


def check_tally(model: ClassModel, scene: Scene, allowed: bool, tally: Counter[str]) -> None:
    """Judge by the counts of a full pass."""
    share = tally["unlike"] / max(tally["checked"], 1)
    if share >= _NEARLY_ALL and tally["checked"] >= _FEWEST_PIXELS and not allowed:
        sample = np.hstack(compute(sample_in_windows(scene)[0], "Looking for the cause"))
        raise _refusal(model, scene.title, physical(sample, Recipe.of(scene).rescalings), share)


def lazy_check(model: ClassModel, scene: Scene, allowed: bool) -> Delayed:
    """A task that judges by a few windows, for a lazy map to wait on."""
    check = partial(_check_sample, model, scene.title, Recipe.of(scene).rescalings, allowed)
    key = f"{SHARED_PREFIX}{uuid.uuid4().hex}"
    return dask.delayed(check, name="check")(*sample_in_windows(scene)[0], dask_key_name=key)


def _check_sample(
    model: ClassModel, title: str, rescalings: np.ndarray, allowed: bool, *pieces: np.ndarray
) -> None:
    sample = physical(np.hstack(pieces), rescalings)
    if sample.shape[1] < _FEWEST_PIXELS:
        return
    share = float(is_unlike(model.predictor, sample).mean())
    if share >= _NEARLY_ALL and not allowed:
        raise _refusal(model, title, sample, share)
    logger.warning("In %s, about %.1f%% of the pixels are unlike any class.", title, 100 * share)


def _refusal(model: ClassModel, title: str, sample: np.ndarray, share: float) -> InputError:
    cause = "it may be from another season, sensor or band order, or be cloudy"
    if sample.size:
        trained, found = model.ranges, np.percentile(sample, [1, 99], axis=1).T
        spans = np.maximum(np.diff(trained)[:, 0], 1e-30)
        stretch = np.median(np.diff(found)[:, 0] / spans)
        moves = (found[:, 0] - trained[:, 0]) / spans
        if not 0.2 < stretch < 5:
            cause = "its scale is likely to differ (see --scale)"
        elif abs(moves.sum()) == np.abs(moves).sum() and np.median(np.abs(moves)) > 0.2:
            cause = "its offset (see --offset) or its season is likely to differ"
        worst = int(np.argmax(np.abs(found - trained).sum(axis=1) / spans))
        cause += (
            f": {model.bands[worst]} spans {found[worst, 0]:.4g} to {found[worst, 1]:.4g}, and "
            f"spanned {trained[worst, 0]:.4g} to {trained[worst, 1]:.4g} in training"
        )
    return InputError(
        f"{share:.0%} of the pixels in {title} are unlike any class; {cause}. "
        "Use --allow-unlike to classify it all the same"
    )
