"""Matching the classes of two dates' maps."""

from collections import Counter

import numpy as np

from rsindep.engine.class_maps import ClassMap
from rsindep.errors import InputError
from rsindep.labels.confusion import check_codes_agree
from rsindep.labels.joint_legend import CodePair, JointLegend
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.notices import logger
from rsindep.phrases import list_names

# Of each one's pixels. Two names that share most of their ground are one class, spelled two ways.
_SAME_GROUND = 0.5


def match_dates(first: ClassMap, second: ClassMap, pixels: Counter[CodePair]) -> JointLegend:
    """The classes that the `pixels` hold on either date, unless the maps plainly disagree."""
    met = {code for code, _ in pixels}, {code for _, code in pixels}
    earlier, later = first.whole_legend(met[0]), second.whole_legend(met[1])
    joint = JointLegend.of(earlier, later, met)
    confusion = joint.confusion(pixels)
    if earlier.has_names != later.has_names:
        check_codes_agree(confusion, joint.legend, first.scene.title, second.scene.title)
    elif earlier.has_names:
        _check_names_agree(confusion, joint.legend, first, second)
    return joint


def _check_names_agree(
    confusion: np.ndarray, classes: Legend, first: ClassMap, second: ClassMap
) -> None:
    """Tell of classes that the other map's legend lacks, and refuse one that was only renamed."""
    only_earlier, only_later = (
        np.array(
            [x != REJECT_NAME and (other.stated or classes).find(x) is None for x in classes.names]
        )
        for other in (second, first)
    )
    larger = np.maximum(confusion.sum(axis=1)[:, None], confusion.sum(axis=0))
    renamed = (confusion > _SAME_GROUND * larger) & only_earlier[:, None] & only_later
    if renamed.any():
        old, new = (classes.names[at] for at in np.argwhere(renamed)[0])
        raise InputError(
            f"{old!r} in {first.scene.title} and {new!r} in {second.scene.title} lie on the same "
            "ground, and each map lacks the other name; give a class one name in both"
        )
    if one_sided := np.array(classes.names)[only_earlier | only_later].tolist():
        logger.warning("In one map's legend only, so all change: %s.", list_names(one_sided))
