"""Refusing a scene with another offset or scale than a model's, or mostly unlike its classes."""

import uuid
from collections import Counter
from functools import partial

import dask
import numpy as np
from dask.delayed import Delayed

from rsindep.engine.thinning import sample_in_windows
from rsindep.errors import InputError
from rsindep.learning.class_mapper import is_unlike
from rsindep.learning.class_model import ClassModel
from rsindep.learning.mapping import pixels_all_over
from rsindep.learning.model import Model
from rsindep.notices import logger
from rsindep.numerics.rescaling import Rescaling
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.scene import Scene
from rsindep.scene.sources import SHARED_PREFIX

_MOST = 0.5
# A model of format 1 cannot tell a strange scene from its own with much unlabelled sea in it.
_NEARLY_ALL = 0.9
_FEWEST_PIXELS = 30  # a share of fewer could be chance
_MOST_PIXELS = 10_000  # give a share to half a percent
_WAY_OUT = "Use --allow-unlike to map it all the same"


def check_now(model: Model, scene: Scene) -> None:
    """Judge a scene with the model's bands in use by a few windows, before a file is begun."""
    _check(model, scene.title, pixels_all_over(scene))


def check_tally(model: ClassModel, scene: Scene, allowed: bool, tally: Counter[str]) -> None:
    """The windows may have missed a scene's few valid pixels. A full pass has not."""
    share = tally["unlike"] / max(tally["checked"], 1)
    if share >= _NEARLY_ALL and tally["checked"] >= _FEWEST_PIXELS and not allowed:
        pixels = pixels_all_over(scene)
        if pixels.shape[1] < _FEWEST_PIXELS:
            raise _unlike(model, scene.title, pixels, share)


def lazy_check(model: Model, scene: Scene, allowed: bool) -> Delayed:
    """A task that judges as `check_now` does, for a lazy map to wait on."""
    check = partial(_check_pieces, model, scene.title, Recipe.of(scene).rescalings, allowed)
    key = f"{SHARED_PREFIX}{uuid.uuid4().hex}"
    return dask.delayed(check, name="check")(*sample_in_windows(scene)[0], dask_key_name=key)


def check_and_tell(model: Model, title: str, pixels: np.ndarray, allowed: bool) -> None:
    """Also give a notice of the share of a scene's `pixels` that are unlike any class."""
    if not allowed:
        _check(model, title, pixels)
    if isinstance(model, ClassModel) and pixels.shape[1] >= _FEWEST_PIXELS:
        percent = 100 * _share_unlike(model, pixels)
        logger.warning("In %s, about %.1f%% of the pixels are unlike any class.", title, percent)


def _check_pieces(
    model: Model, title: str, rescalings: np.ndarray, allowed: bool, *pieces: np.ndarray
) -> None:
    check_and_tell(model, title, physical(np.hstack(pieces), rescalings), allowed)


def _check(model: Model, title: str, pixels: np.ndarray) -> None:
    if pixels.shape[1] < _FEWEST_PIXELS:
        return
    radiometry = model.radiometry
    if radiometry and (rescaling := radiometry.rescaling(pixels)):
        raise _rescaled(model, title, rescaling)
    # Much of the training scene itself may be of a cover that nobody labelled.
    if isinstance(model, ClassModel):
        share = _share_unlike(model, pixels)
        is_known_ground = radiometry and radiometry.is_familiar(pixels, closely=share > _NEARLY_ALL)
        if share > (_MOST if radiometry else _NEARLY_ALL) and not is_known_ground:
            raise _unlike(model, title, pixels, share)


def _share_unlike(model: ClassModel, pixels: np.ndarray) -> float:
    """Novelty is of the bands alone, so the neighbourhood's values do not matter."""
    pixels = pixels[:, :: pixels.shape[1] // _MOST_PIXELS + 1]
    unused = model.inputs.n_values - len(pixels)
    return float(is_unlike(model.predictor, np.pad(pixels, ((0, unused), (0, 0)))).mean())


def _rescaled(model: Model, title: str, rescaling: Rescaling) -> InputError:
    scale, offset = (float(f"{number:.2g}") for number in rescaling)
    changes = [f"{scale:g} times as large"] * (scale != 1)
    changes += [f"{abs(offset):g} {'higher' if offset > 0 else 'lower'}"] * (offset != 0)
    causes = ["scale"] * (scale != 1) + ["offset"] * (offset != 0)
    known = "any class" if isinstance(model, ClassModel) else "the samples"
    return InputError(
        f"the pixels in {title} are unlike {known}; its {' and '.join(causes)} must differ from "
        f"the training scene's, as its values are about {' and then '.join(changes)}. Give the "
        f"{' and '.join(f'--{cause}' for cause in causes)} that undoes this. {_WAY_OUT}"
    )


def _unlike(model: ClassModel, title: str, pixels: np.ndarray, share: float) -> InputError:
    cause = "it may be from another season, sensor or band order, or be cloudy"
    if pixels.size:
        trained, found = model.ranges, np.percentile(pixels, [1, 99], axis=1).T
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
        f"{share:.0%} of the pixels in {title} are unlike any class; {cause}. {_WAY_OUT}"
    )
