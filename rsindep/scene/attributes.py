"""What CF attributes and GDAL's tags say of a band. Both routes to a scene read them here."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rsindep.numerics.rescaling import Rescaling

Attributes = Mapping[Any, Any]

LEGEND_TAG = "RSINDEP_LEGEND"
"""A class map's legend is also a tag inside the TIFF, so it outlives the sidecar."""
OUTPUT_TAG = "RSINDEP_OUTPUT"
"""Marks a raster that rsindep wrote."""
MADE_FROM_TAG = "RSINDEP_MADE_FROM"
"""In a class map's metadata: the JSON list of the bands that it was classified from."""
TRAINED_ON_TAG = "RSINDEP_TRAINED_ON"
"""In a class map's metadata: the fingerprint of the labels that trained its model."""


def has_flags(attributes: Attributes) -> bool:
    return not {"flag_values", "flag_masks", "flag_meanings"}.isdisjoint(attributes)


def legend_text(attributes: Attributes) -> str | None:
    """A class map's legend as JSON. Other programs may have an attribute of that name too."""
    text = attributes.get("legend") or attributes.get(LEGEND_TAG)
    return str(text) if isinstance(text, str) and text.startswith('{"codes"') else None


def history_tags(attributes: Attributes) -> dict[str, str]:
    return {key: attributes[key] for key in (MADE_FROM_TAG, TRAINED_ON_TAG) if key in attributes}


def missing_values(attributes: Attributes) -> tuple[float, ...]:
    """
    >>> missing_values({"_FillValue": -1, "missing_value": "{-1,-2}"})
    (-1.0, -2.0)
    """
    found = (
        x for key in ("_FillValue", "nodata", "missing_value") for x in _numbers(attributes, key)
    )
    return tuple(dict.fromkeys(found))


def valid_range(attributes: Attributes) -> tuple[float, float] | None:
    """In stored values."""
    low, high = _numbers(attributes, "valid_min"), _numbers(attributes, "valid_max")
    bounds = _numbers(attributes, "valid_range") or [*(low or [-math.inf]), *(high or [math.inf])]
    known = len(bounds) == 2 and bounds[0] < bounds[1] and bounds != [-math.inf, math.inf]
    return (bounds[0], bounds[1]) if known else None


def rescaling(attributes: Attributes) -> Rescaling:
    scale, offset = _numbers(attributes, "scale_factor"), _numbers(attributes, "add_offset")
    return Rescaling(scale[0] if scale else 1.0, offset[0] if offset else 0.0)


def _numbers(attributes: Attributes, key: str) -> list[float]:
    """GDAL writes a list as "{1,2}"."""
    value = attributes.get(key)
    if value is None:
        return []
    parts = value.strip("{} ").replace(",", " ").split() if isinstance(value, str) else value
    try:
        return [float(part) for part in np.ravel(parts)]
    except ValueError:  # prose, such as "none"
        return []
