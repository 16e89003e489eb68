"""Which class of a map each reference class stands for."""

from collections import Counter

from rsindep.engine.class_maps import ClassMap
from rsindep.errors import InputError
from rsindep.labels.background import CUSTOMARY
from rsindep.labels.confusion import check_codes_agree
from rsindep.labels.joint_legend import CodePair, JointLegend
from rsindep.labels.kinds import Labels, RasterLabels
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.notices import logger
from rsindep.phrases import list_names


def match_classes(
    class_map: ClassMap, met: set[int], reference: Labels, counts: Counter[CodePair]
) -> JointLegend:
    """The classes that were `met` in the map or that the reference has."""
    title, mapped, theirs = class_map.scene.title, class_map.whole_legend(met), reference.legend
    assert theirs is not None
    if not class_map.stated and not class_map.scene.first_band.declares_nodata:
        _refuse_a_likely_background(met, theirs, title, reference.name)
    # A text field's codes are only its names' places in the alphabet.
    if theirs.has_names and not mapped.has_names and not isinstance(reference, RasterLabels):
        raise InputError(
            f"{title} has codes without names ({list_names(mapped.codes)}), and {reference.name} "
            f"has names ({list_names(theirs.names)}); give a --field that holds the map's codes"
        )
    _tell_of_missing(mapped, theirs, title, reference.name)
    joint = JointLegend.of(mapped, theirs, (met, theirs.codes))
    if mapped.has_names != theirs.has_names:
        check_codes_agree(joint.confusion(counts), joint.legend, title, reference.name)
    return joint


def _tell_of_missing(mapped: Legend, theirs: Legend, title: str, reference: str) -> None:
    by_name = mapped.has_names and theirs.has_names
    ours, keys = (x.names if by_name else x.codes for x in (mapped, theirs))
    no_match = [None] if by_name else [None, mapped.find(REJECT_NAME)]
    missing = [key for key in keys if mapped.find(key) in no_match]
    if len(missing) == len(keys):
        raise InputError(
            f"no class of {reference} ({list_names(keys)}) is a class of {title} "
            f"({list_names(ours)}); give a --field that holds the map's names or codes"
        )
    if missing:
        logger.warning("In the reference but not in the map, so errors: %s.", list_names(missing))


def _refuse_a_likely_background(met: set[int], theirs: Legend, title: str, reference: str) -> None:
    suspects = met & set(CUSTOMARY) - set(theirs.codes)
    if suspects and len(met) > 2 and not theirs.has_names:
        raise InputError(
            f"{title} declares no nodata and holds {min(suspects)}, which {reference} lacks; "
            "declare it as nodata if it is a background, or another value if it is a class"
        )
