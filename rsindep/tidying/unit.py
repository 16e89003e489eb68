"""The minimum mapping unit, as users write it and as the sieve counts it."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from rsindep.errors import InputError
from rsindep.geo.cell_areas import CellAreas
from rsindep.scene.scene import Scene

_HECTARES_IN = {"ha": 1.0, "m2": 1e-4, "km2": 100.0, "ac": 0.40468564224}
_SPELLED = re.compile(r"(\d+\.?\d*|\.\d+) *(ha|m2|km2|ac|px)(?:res?|s)?")
# The largest pixel's size. Sizes are whole numbers, so that sums do not depend on their order.
_PIXEL_SIZE = 2**20


@dataclass(frozen=True, eq=False)
class MappingUnit:
    """A patch is too small if the `row_sizes` of its pixels add up to less than `size`."""

    size: int
    row_sizes: np.ndarray
    description: str

    @classmethod
    def of(cls, min_area: str | float, scene: Scene) -> Self:
        amount, unit = _parsed(min_area)
        cells, height = CellAreas.of(scene.grid), scene.grid.height
        if unit == "px":
            pixels, row_sizes = amount, np.full(height, _PIXEL_SIZE)
        elif cells is None:
            raise InputError(f"{scene.title} has no CRS, so give the area in pixels, as in 10px")
        else:
            row_hectares = cells.by_row(height)
            pixels = amount * _HECTARES_IN[unit] / row_hectares.max()
            row_sizes = np.rint(_PIXEL_SIZE * row_hectares / row_hectares.max()).astype(np.int64)
        if pixels > scene.grid.size:
            raise InputError(f"{amount:g} {unit} is more than the whole of {scene.title}")
        size, description = round(pixels * _PIXEL_SIZE), f"{amount:g} {unit}"
        if unit != "px" and cells and cells.are_equal:
            description += f" ({math.ceil(size / _PIXEL_SIZE):,} px)"
        return cls(size, row_sizes, description)


def _parsed(min_area: str | float) -> tuple[float, str]:
    """
    >>> _parsed("5000 m²"), _parsed("12 pixels"), _parsed(0.5)
    ((5000.0, 'm2'), (12.0, 'px'), (0.5, 'ha'))
    """
    if isinstance(min_area, Real) and 0 <= float(min_area) < math.inf:
        return float(min_area), "ha"
    text = str(min_area).strip().lower().replace("²", "2").replace("pixel", "px")
    if not (found := _SPELLED.fullmatch(text)):
        raise InputError(
            "the minimum area is a number with ha, m2, km2, ac or px, as in 0.5ha, "
            f"not {min_area!r}"
        )
    return float(found[1]), found[2]
