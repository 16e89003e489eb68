"""Bands' names, and the choice of bands by name, number, range or exclusion."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.scene.band import Band

BandChoice = str | int | Sequence[str | int]

_EXCLUSION_MARKS = ("-", "^", "!")
_QUALITY_NAME = re.compile(
    r"(^|[\W_])(scl|c?fmask|b?qa(\d\d)?|qa_?pixel|udm2|msk_\w+|cloud[ _]?mask)([\W_]|$)",
    re.IGNORECASE,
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


def band_code(name: str) -> str | None:
    """The sensor's number for a band, where its name gives one.

    >>> band_code("T33UUS_20230601_B08_10m"), band_code("B8A"), band_code("band_2")
    ('8', '8a', None)
    """
    codes = re.findall(r"(?<![a-z\d])b(?:and)?_?0*(\d+a?)(?![a-z\d])", name.lower())
    return codes[-1] if codes and not is_positional(name) else None


def differences(names: Sequence[str]) -> list[tuple[str, ...]]:
    """What is left without the words that all the names start and end with, such as a date.

    >>> differences(["2023_red_10m", "2023_nir_10m"])
    [('red',), ('nir',)]
    """
    words = [re.split(r"[\W_]+", name.casefold()) for name in names]
    start = len(os.path.commonprefix(words))  # noqa: RUF071 (no paths)
    end = len(os.path.commonprefix([x[::-1] for x in words]))  # noqa: RUF071
    return [tuple(x[start : len(x) - end]) for x in words]


def unique_names(names: Iterable[str], taken: Iterable[Hashable] = ()) -> list[str]:
    """Names for a Dataset's variables, which must differ from its coordinates too.

    >>> unique_names(["red", "red", "x"])
    ['red', 'red_2', 'x_2']
    """
    return distinct_names(names, ["x", "y", "spatial_ref", "time", *taken])


def with_unique_names(named: Sequence[tuple[str, Band]]) -> dict[str, Band]:
    names = unique_names(name for name, _ in named)
    return {name: band for name, (_, band) in zip(names, named, strict=True)}


def distinct_names(names: Iterable[str], taken: Iterable[Hashable] = ()) -> list[str]:
    used, distinct = set(taken), []
    for name in names:
        candidate, copy = name, 1
        while candidate in used:
            copy += 1
            candidate = f"{name}_{copy}"
        used.add(candidate)
        distinct.append(candidate)
    return distinct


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
        items = [np.asarray(x).item() for x in (choice if np.iterable(choice) else [choice])]  # type: ignore[union-attr]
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
    """The band with this name, in any case, or else with this 1-based number.

    A code such as B08 or SCL also stands for the one longer name that holds it.

    >>> find_band(["T33UUS_B04_10m", "T33UUS_B08_10m"], "b08")
    'T33UUS_B08_10m'
    """
    at = position_of(names, item)
    if at is None:
        raise InputError(f"there is no band {item!r}; the bands are {list_names(names)}")
    return names[at]


def _is_bare_code(name: str) -> bool:
    return bool(re.fullmatch(r"((SR|ST)_)?B\d+A?", name))


def _span(names: Sequence[str], item: str | int) -> list[str]:
    if isinstance(item, str) and position_of(names, item) is None:
        for mark in re.finditer(r"[-:]", item):
            first = position_of(names, item[: mark.start()])
            last = position_of(names, item[mark.end() :])
            if first is not None and last is not None:
                step = 1 if first <= last else -1
                return [names[at] for at in range(first, last + step, step)]
    return [find_band(names, item)]


def position_of(names: Sequence[str], item: str | int) -> int | None:
    if isinstance(item, str):
        if item in names:
            return names.index(item)
        item = item.strip()
        alike = [at for at, name in enumerate(names) if name.casefold() == item.casefold()]
        if not alike and (band_code(item) or is_quality_name(item)):
            word = re.compile(rf"(?<![^\W_]){re.escape(item)}(?![^\W_])", re.IGNORECASE)
            alike = [at for at, name in enumerate(names) if word.search(name)]
        # B4 stands for B04, and a file's name for its code.
        if not alike and (code := band_code(item)) and not re.search(r"[-:]", item):
            alike = [at for at, x in enumerate(names) if _is_bare_code(x) and band_code(x) == code]
        if len(alike) == 1 or not item.isdecimal():
            return alike[0] if len(alike) == 1 else None
    return int(item) - 1 if 1 <= int(item) <= len(names) else None
