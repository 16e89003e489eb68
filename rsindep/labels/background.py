"""The one rule for the background of a class raster that declares no nodata.

A customary value such as 0 may be a class, or mean "no label". Where it lies tells which. Labels
that were drawn stand apart on their background, so nearly every border is with it. Plots that were
cut from a map are rectangles on it. A map that was cut to an area has its background as a margin,
which cuts across the classes. Gaps between parcels look just like a rare class, and are in doubt.
In any other raster the classes border on each other, and the value is one of them.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NoReturn

import dask
import dask.array as da
import numpy as np

from rsindep.errors import InputError
from rsindep.geo.chunks import compute_chunks, map_chunks
from rsindep.methods.fill.shapes import is_margin, rim
from rsindep.methods.fill.values import is_code
from rsindep.notices import logger

CUSTOMARY = (0, -1, 255, 65535)
"""What rasterising tools start from, or put where a type has no NaN."""

# What surveys write for "no answer". Legends also use it for "other".
_NO_ANSWER = 99
# In real rasters of drawn labels the background has over 0.99 of all borders. No class of a real
# map had over 0.87.
_SHARE_OF_BORDERS, _DOUBTFUL_SHARE = 0.93, 0.88
# The gaps between Slovenia's parcels are 1.5% of it. Surveyed land seldom has many times that.
_RARE = 0.05
# Plots are a small sample of their ground.
_AROUND_PLOTS = 2 / 3
# Leaves room for a few plots that touch, or are cut by the scene's edge.
_NEARLY_ALL = 0.98
# A margin shows at any scale, so it is sought among this many pixels a side. Plots are sought in
# squares of that side, whatever the chunks are.
_OVERVIEW_SIDE = 1024


def suspects_among(codes: Collection[int]) -> dict[int, str]:
    """The codes that could be a background, with their names.

    >>> list(suspects_among([-999, 0, 1, 2])), list(suspects_among([1, 2, 3, 200]))
    ([-999, 0], [200])
    """
    return {x: str(x) for x in sorted(codes) if _is_customary(x) or _stands_apart(x, codes)}


def find_background(
    values: da.Array,
    valid: da.Array,
    codes: Collection[int],
    suspects: Mapping[int, str],
    title: str,
) -> int | None:
    """Which of the `suspects`, given with their names, is a background among the raster's codes."""
    present = {code: name for code, name in suspects.items() if code in codes}
    ground = next((code for code in present if code < 0 and is_code(code)), None)
    # In a map of two values, both are classes.
    if ground is None and present and len(codes) > 2:
        ground = _by_layout(values, valid, codes, present, title)
    if ground is not None:
        logger.warning(
            "%s declares no nodata, and %s lies around its classes, so that is taken as "
            "unlabelled. Declare another nodata value to make it a class.",
            title,
            suspects[ground],
        )
    return ground


def _by_layout(
    values: da.Array,
    valid: da.Array,
    codes: Collection[int],
    suspects: Mapping[int, str],
    title: str,
) -> int | None:
    per_chunk = map_chunks(_count, values, valid, tuple(suspects)).to_delayed().ravel()
    step = math.ceil(max(values.shape) / _OVERVIEW_SIDE)
    few, known, *counts = dask.compute(values[::step, ::step], valid[::step, ::step], *per_chunk)
    borders, pixels = (sum(parts, Counter[int | None]()) for parts in zip(*counts, strict=True))
    has_nan = bool(np.isnan(few).any())  # which then is what fills the gaps
    seen, times = np.unique(few[known], return_counts=True)
    commonest, doubts = seen[times.argmax()] if seen.size else None, []
    for code, name in suspects.items():
        is_colour = name != str(code)
        is_customary = is_colour or _is_customary(code)
        of_borders, share = borders[code] / max(borders[None], 1), pixels[code] / pixels[None]
        is_certain = of_borders > _SHARE_OF_BORDERS
        is_around = of_borders > _DOUBTFUL_SHARE
        if not is_certain and share > _AROUND_PLOTS:
            are_rectangles, are_convex = _shapes_of_plots((values != code) & valid)
            is_certain, is_around = are_rectangles, is_around or are_convex
        if is_customary and (is_certain or _is_margin(code, few, known, title)):
            return code
        if is_certain or is_around:
            doubts.append((name, "around its classes"))
        elif not (is_colour or has_nan) and _may_be_gaps(code, codes, share, code == commonest):
            doubts.append((name, "in gaps among its classes"))
    if doubts:
        _refuse(title, *doubts[0])
    return None


def _is_customary(code: int) -> bool:
    return code in (*CUSTOMARY, _NO_ANSWER) or is_code(code)


def _stands_apart(code: int, codes: Collection[int]) -> bool:
    """Whether a code is farther from the others than they are spread."""
    others = [x for x in codes if x != code]
    lowest, highest = min(others, default=code), max(others, default=code)
    return max(lowest - code, code - highest) > max(highest - lowest, len(others))


def _may_be_gaps(code: int, codes: Collection[int], share: float, is_commonest: bool) -> bool:
    if not _is_customary(code) or min(codes) < code < max(codes):
        return False
    # Legends often start at 0, or at -1, but seldom jump to 255.
    return share < _RARE if code in (0, -1) else _stands_apart(code, codes) and not is_commonest


def _refuse(title: str, name: str, where: str) -> NoReturn:
    value = {"black": "0", "white": "255"}.get(name, name)
    raise InputError(
        f"{title} declares no nodata, and has {name} {where}; declare {value} as its nodata if "
        "that is unlabelled, or another value if it is a class, as in "
        f"rio edit-info --nodata {value} FILE, or with .rio.write_nodata({value}) for an array"
    )


def _shapes_of_plots(labelled: da.Array) -> tuple[bool, bool]:
    """Whether the labelled patches are rectangles, and whether they are convex."""
    squares = compute_chunks(_measure_patches, labelled.rechunk(_OVERVIEW_SIDE))
    count, area, outline, box_area, box_outline = np.sum(squares, axis=0)
    if count < 2:
        return False, False
    return area >= _NEARLY_ALL * box_area, box_outline >= _NEARLY_ALL * outline


def _measure_patches(labelled: np.ndarray) -> np.ndarray:
    """Their number, area and outline, and their bounding boxes' area and outline.

    On a grid, a convex patch has the outline of its box.
    """
    from scipy import ndimage  # slow to import, and seldom needed here

    boxes = ndimage.find_objects(ndimage.label(labelled)[0])
    sides = np.array([[x.stop - x.start for x in box] for box in boxes], int).reshape(-1, 2)
    framed = np.pad(labelled, 1)
    outline = sum(np.count_nonzero(np.diff(framed, axis=axis)) for axis in (0, 1))
    return np.array(
        [len(boxes), labelled.sum(), outline, sides.prod(axis=1).sum(), 2 * sides.sum()]
    )


def _count(
    values: np.ndarray, valid: np.ndarray, suspects: tuple[int, ...]
) -> tuple[Counter[int | None], Counter[int | None]]:
    """Pairs of unlike neighbours, and pixels: those of each suspect, and under None all of them."""
    borders = Counter[int | None]()
    for before, after in (np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:]):
        differ = (values[before] != values[after]) & valid[before] & valid[after]
        sides = np.concatenate([values[before][differ], values[after][differ]])
        borders[None] += len(sides) // 2
        # Classes may also stand apart on NaN, and then no value is their background.
        for inner, outer in (before, after), (after, before):
            beside_gaps = values[inner][valid[inner] & ~valid[outer]]
            borders[None] += int(np.count_nonzero(~np.isin(beside_gaps, suspects)))
        borders.update({code: int(np.count_nonzero(sides == code)) for code in suspects})
    pixels = Counter[int | None]({None: int(np.count_nonzero(valid))})
    pixels.update({code: int(np.count_nonzero((values == code) & valid)) for code in suspects})
    return borders, pixels


def _is_margin(code: int, values: np.ndarray, valid: np.ndarray, title: str) -> bool:
    held = ((values == code) & valid)[None]
    neighbours = np.unique(values[rim(held, 1)[0] & valid])
    if len(neighbours) < 2 or not is_margin(held, valid[None]):
        return False
    # Only 0 and 99 are also usual classes, which may well fill one side of a map, as a sea does.
    rows, cols = (np.flatnonzero(valid.any(axis=axis))[[0, -1]] for axis in (1, 0))
    corners = (held[0] | ~valid)[np.ix_(rows, cols)]
    if code in (0, _NO_ANSWER) and corners.sum() <= 2:
        _refuse(title, str(code), "all along one side")
    return True
