"""Bands' names, and the choice of bands by name, number, range or exclusion."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from rsindep.errors import InputError
from rsindep.phrases import list_names

BandChoice = str | int | Sequence[str | int]

_EXCLUSION_MARKS = ("-", "^", "!")
_QUALITY_NAME = re.compile(
    r"(^|[\W_])(scl|c?fmask|b?qa(\d\d)?|qa_?pixel|msk_\w+|cloud[ _]?mask)([\W_]|$)", re.IGNORECASE
)


def positional_name(number: int) -> str:
    return f"band_{number}"


def is_positional(name: str) -> bool:
    """Whether a name says no more than where the band stands."""
    return bool(re.fullmatch(r"(band|layer)[ _]?\d+", name, re.IGNORECASE))


def is_quality_name(name: str) -> bool:
    """
    >>> [is_quality_name(name) for name in ("T33UUS_SCL_20m", "qa_pixel", "aqua_red")]
    [True, True, False]
    """
    found = _QUALITY_NAME.search(name)
    # "scene_fmask_B4" is a band that went through a mask.
    return bool(found and not re.search(r"(^|[\W_])b(and)?_?\d", name[found.end() :].lower()))


def unique_names(names: Iterable[str], taken: Iterable[Any] = ()) -> list[str]:
    """
    >>> unique_names(["red", "red", "x"])
    ['red', 'red_2', 'x_2']
    """
    used = {"x", "y", "spatial_ref", *taken}
    unique = []
    for name in names:
        candidate, copy = name, 1
        while candidate in used:
            copy += 1
            candidate = f"{name}_{copy}"
        used.add(candidate)
        unique.append(candidate)
    return unique


def choose_bands(
    names: Sequence[str], choice: BandChoice, default: Sequence[str]
) -> tuple[list[str], set[str]]:
    """The chosen names in the order asked for, and the excluded ones.

    Exclusions alone start from `default`.

    >>> names = ["blue", "green", "red", "nir"]
    >>> choose_bands(names, "nir,1-3,^green", names)[0]
    ['nir', 'blue', 'red']
    """
    if isinstance(choice, str):
        items: Sequence[str | int] = [choice] if choice in names else choice.split(",")
    else:
        items = [int(choice)] if isinstance(choice, Integral) else list(choice)  # type: ignore[arg-type]
    chosen: list[str] = []
    excluded: set[str] = set()
    for item in items:
        if isinstance(item, str) and item not in names:
            item = item.strip()
            if item.startswith(_EXCLUSION_MARKS):
                excluded.update(_span(names, item[1:].strip()))
                continue
        if item != "":
            chosen += _span(names, item)
    kept = [name for name in dict.fromkeys(chosen or default) if name not in excluded]
    if not kept or not (chosen or excluded):
        raise InputError(f"the choice of bands {choice!r} leaves none")
    return kept, excluded


def find_band(names: Sequence[str], item: str | int) -> str:
    """The band with this name, in any case, or else with this 1-based number."""
    at = _position(names, item)
    if at is None:
        raise InputError(f"there is no band {item!r}; the bands are {list_names(names)}")
    return names[at]


def _span(names: Sequence[str], item: str | int) -> list[str]:
    if isinstance(item, str) and _position(names, item) is None:
        for mark in re.finditer(r"[-:]", item):
            first = _position(names, item[: mark.start()])
            last = _position(names, item[mark.end() :])
            if first is not None and last is not None:
                step = 1 if first <= last else -1
                return [names[at] for at in range(first, last + step, step)]
    return [find_band(names, item)]


def _position(names: Sequence[str], item: str | int) -> int | None:
    if isinstance(item, str):
        if item in names:
            return names.index(item)
        item = item.strip()
        alike = [at for at, name in enumerate(names) if name.casefold() == item.casefold()]
        if len(alike) == 1 or not item.isdecimal():
            return alike[0] if len(alike) == 1 else None
    return int(item) - 1 if 1 <= int(item) <= len(names) else None
