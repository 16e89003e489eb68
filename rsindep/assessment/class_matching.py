"""Which class of a map each reference class stands for."""

import itertools

import numpy as np

from rsindep.errors import InputError
from rsindep.labels.colours import default_colours
from rsindep.labels.kinds import Labels, RasterLabels
from rsindep.labels.legend import Legend
from rsindep.notices import logger
from rsindep.phrases import list_names


def match_classes(mapped: Legend, reference: Labels, title: str) -> tuple[Legend, np.ndarray]:
    """One legend for both sides, and the index in it of each reference class.

    Classes match by name where both sides have names, and otherwise by code.
    """
    theirs = reference.legend
    assert theirs is not None
    by_name = mapped.has_names and theirs.has_names
    codes_are_ours = theirs.has_names and not isinstance(reference, RasterLabels)
    if codes_are_ours and not by_name:
        raise InputError(
            f"{title} has codes without names ({list_names(mapped.codes)}), and {reference.name} "
            f"has names ({list_names(theirs.names)}); give a --field that holds the map's codes"
        )
    keys = theirs.names if by_name else theirs.codes
    found = [mapped.find(key) for key in keys]
    missing = [key for key, index in zip(keys, found, strict=True) if index is None]
    if len(missing) == len(keys):
        ours = mapped.names if by_name else mapped.codes
        raise InputError(
            f"no class of {reference.name} ({list_names(keys)}) is a class of {title} "
            f"({list_names(ours)}); give a --field that holds the map's names or codes"
        )
    if missing:
        logger.warning("In the reference but not in the map, so errors: %s.", list_names(missing))
    if by_name:
        taken = {*mapped.codes, mapped.reject_code}
        free = (code for code in itertools.count(1) if code not in taken)
        names = (*mapped.names, *map(str, missing))
        both = Legend(
            (*mapped.codes, *itertools.islice(free, len(missing))),
            names,
            mapped.colours + default_colours(names)[len(mapped) :],
        )
    else:
        both = Legend.from_codes(
            mapped.codes + theirs.codes, theirs if theirs.has_names else mapped
        )
    return both, np.array([both.find(key) for key in keys])
