"""Which class of a map each reference class stands for."""

import itertools
import logging

import numpy as np

from rsindep.errors import InputError
from rsindep.labels.colours import default_colours
from rsindep.labels.kinds import Labels, RasterLabels
from rsindep.labels.legend import Legend
from rsindep.phrases import list_names

log = logging.getLogger("rsindep")

_SUSPICIOUS_GAIN = 0.2
_FEWEST_TO_JUDGE = 20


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
        log.warning("In the reference but not in the map, so errors: %s.", list_names(missing))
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


def check_codes_agree(confusion: np.ndarray, legend: Legend, title: str, reference: str) -> None:
    """Refuse bare codes that plainly number the named classes in another order.

    That is so when pairing the classes anew, largest cell first, agrees far more often than the
    codes do, and more often than naming the commonest class everywhere.
    """
    left, paired, total = confusion.copy(), 0, confusion.sum()
    while left.any():
        row, col = np.unravel_index(left.argmax(), left.shape)
        paired += left[row, col]
        left[row], left[:, col] = 0, 0
    numbering = list_names(f"{c} {n}" for c, n in zip(legend.codes, legend.names, strict=True))
    enough = max(np.trace(confusion) + _SUSPICIOUS_GAIN * total, confusion.sum(axis=0).max())
    if total >= _FEWEST_TO_JUDGE and paired > enough:
        raise InputError(
            f"{title} and {reference} seem to number their classes differently: as {numbering}, "
            f"{np.trace(confusion) / total:.0%} agree, and in another order {paired / total:.0%}; "
            "use class names on both sides, or the same codes"
        )
    log.warning("The classes are matched by code: %s.", numbering)
