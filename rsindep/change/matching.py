"""One legend for the classes of two dates' maps, which may name or number them differently."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rsindep.engine.class_maps import ClassMap
from rsindep.errors import InputError
from rsindep.labels.confusion import check_codes_agree
from rsindep.labels.legend import REJECT_NAME, Legend, name_key
from rsindep.notices import logger
from rsindep.phrases import list_names

Pair = tuple[int, int]

# Of each one's pixels. Two names that share most of their ground are one class, spelled two ways.
_SAME_GROUND = 0.5


@dataclass(frozen=True)
class MatchedClasses:
    """`steps` turns each pair of the maps' codes into a pair of indices in `classes`."""

    classes: Legend
    steps: dict[Pair, Pair]


def match_dates(first: ClassMap, second: ClassMap, pixels: Counter[Pair]) -> MatchedClasses:
    """Match by name where both maps have names, and otherwise by code, as `assess` does."""
    earlier = first.legend_for(code for code, _ in pixels)
    later = second.legend_for(code for _, code in pixels)
    by_name, one_is_bare = (
        earlier.has_names and later.has_names,
        earlier.has_names != later.has_names,
    )
    if one_is_bare and earlier.has_names:
        later = Legend.from_codes(later.codes, first.stated)
    elif one_is_bare:
        earlier = Legend.from_codes(earlier.codes, second.stated)
    classes, (of_earlier, of_later) = _joined([earlier, later], by_name)
    steps = {(a, b): (of_earlier[a], of_later[b]) for a, b in pixels}

    confusion = np.zeros((len(classes), len(classes)), np.int64)
    for pair, step in steps.items():
        confusion[step] += pixels[pair]
    if one_is_bare:
        check_codes_agree(confusion, classes, first.scene.title, second.scene.title)
    elif by_name:
        _check_names_agree(confusion, classes, first, second)
    return MatchedClasses(classes, steps)


def _joined(legends: list[Legend], by_name: bool) -> tuple[Legend, list[dict[int, int]]]:
    """All the classes, and for each legend the index there of each of its codes."""
    rows = [
        (side, *row)
        for side, legend in enumerate(legends)
        for row in zip(legend.codes, legend.names, legend.colours, strict=True)
    ]
    # The reject class matches only itself, and comes last so that it is the one to yield its code.
    rows.sort(key=lambda row: row[2] == REJECT_NAME)
    codes, names, colours = list[int](), list[str](), list[str]()
    index_of_key: dict[str | int, int] = {}
    indices: list[dict[int, int]] = [{} for _ in legends]
    for side, code, name, colour in rows:
        key = name_key(name) if by_name or name == REJECT_NAME else code
        if key not in index_of_key:
            index_of_key[key] = len(codes)
            codes.append(max(codes) + 1 if code in codes else code)
            names.append(name)
            colours.append(colour)
        indices[side][code] = index_of_key[key]
    return Legend(tuple(codes), tuple(names), tuple(colours)), indices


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
