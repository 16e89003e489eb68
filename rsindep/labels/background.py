"""The one rule for the background of a class raster that declares no nodata.

A customary value such as 0 may be a class, or mean "no label". Where it lies tells which. Labels
that were drawn stand apart on their background, so nearly every border is with it. A map that was
cut to an area has its background as a margin, which cuts across the classes. In any other raster
the classes border on each other, and the value is one of them.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import dask
import dask.array as da
import numpy as np

from rsindep.errors import InputError
from rsindep.geo.chunks import map_chunks
from rsindep.methods.fill.shapes import is_margin, rim
from rsindep.notices import logger

CUSTOMARY = (0, -1, 255, 65535)
"""What rasterising tools start from, or put where a type has no NaN."""

# In real rasters of drawn labels the background has over 0.99 of all borders. No class of a real
# map had over 0.87.
_SHARE_OF_BORDERS = 0.93
# A margin shows at any scale, so it is sought among this many pixels a side.
_OVERVIEW_SIDE = 1024


def find_background(
    values: da.Array,
    valid: da.Array,
    codes: Collection[int],
    suspects: Mapping[int, str],
    title: str,
) -> int | None:
    """Which of the `suspects`, given with their names, is a background among the raster's codes."""
    present = tuple(code for code in suspects if code in codes)
    # In a map of two values, both are classes.
    if not present or len(codes) <= 2:
        return None
    per_chunk = map_chunks(_count_borders, values, valid, present).to_delayed().ravel()
    step = math.ceil(max(values.shape) / _OVERVIEW_SIDE)
    few, known, counts = dask.compute(
        values[::step, ::step], valid[::step, ::step], list(per_chunk)
    )
    borders: Counter[int | None] = sum(counts, Counter())
    for code in present:
        surrounds = borders[code] > _SHARE_OF_BORDERS * borders[None]
        if surrounds or _is_margin(code, few, known, title):
            logger.warning(
                "%s declares no nodata, and %s lies around its classes, so that is taken as "
                "unlabelled. Declare another nodata value to make it a class.",
                *(title, suspects[code]),
            )
            return code
    return None


def _count_borders(
    values: np.ndarray, valid: np.ndarray, suspects: tuple[int, ...]
) -> Counter[int | None]:
    """Pairs of unlike neighbours: those with each suspect, and under None all of them."""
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
    return borders


def _is_margin(code: int, values: np.ndarray, valid: np.ndarray, title: str) -> bool:
    held = ((values == code) & valid)[None]
    neighbours = np.unique(values[rim(held, 1)[0] & valid])
    if len(neighbours) < 2 or not is_margin(held, valid[None]):
        return False
    # Only 0 is also a usual class, which may well fill one side of a map, as a sea does.
    rows, cols = (np.flatnonzero(valid.any(axis=axis))[[0, -1]] for axis in (1, 0))
    corners = (held[0] | ~valid)[np.ix_(rows, cols)]
    if code == 0 and corners.sum() <= 2:
        raise InputError(
            f"{title} declares no nodata, and has 0 all along one side; declare 0 as its nodata "
            "if that is unlabelled, or another value if it is a class, as in "
            "rio edit-info --nodata 0 FILE"
        )
    return True
