"""The variables that a probability sample adds to an assessment."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import xarray as xr

from rsindep.assessment.survey import Survey
from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.methods.assessment.area import estimate_areas
from rsindep.notices import logger
from rsindep.phrases import list_names

_MOST_UNSAMPLED = 0.05  # of the map; the error that it can hide is within the usual margins
_IN_HECTARES = ("area", "area_margin", "mapped_area")


def area_figures(
    found: Survey,
    class_of_code: Mapping[int, int],
    reference: np.ndarray,
    strata: Legend,
    n_classes: int,
    in_hectares: bool,
) -> dict[str, xr.Variable]:
    """Classes are indices: `class_of_code` has each map code's, and `reference` each point's."""
    areas = np.zeros((len(strata), n_classes))
    for (stratum, code), area in found.areas.items():
        areas[strata.codes.index(stratum), class_of_code[code]] += area
    of_points = strata.indices(found.strata)
    _require_points(np.bincount(of_points, minlength=len(strata)), areas.sum(axis=1), strata)
    mapped = np.array([class_of_code[code] for code in found.codes.tolist()])
    figures = asdict(estimate_areas(of_points, mapped, reference, areas))
    figures["mapped_area"] = areas.sum(axis=0)
    figures["area_share"] = figures["area"] / areas.sum()
    figures["area_share_margin"] = figures["area_margin"] / areas.sum()
    if not in_hectares:
        logger.warning("The map has no CRS, so areas are known only as shares.")
        figures |= dict.fromkeys(_IN_HECTARES, np.full(n_classes, np.nan))
    dims = (), ("class",), ("mapped", "reference")
    return {
        name: xr.Variable(dims[np.ndim(x)], x, {"units": "ha"} if name in _IN_HECTARES else {})
        for name, x in figures.items()
    }


def _require_points(points: np.ndarray, areas: np.ndarray, strata: Legend) -> None:
    names = np.array(strata.names)
    if (share := areas[points == 0].sum() / areas.sum()) > _MOST_UNSAMPLED:
        raise InputError(
            f"areas need points in each stratum, and there is none in "
            f"{list_names(names[points == 0])} ({share:.0%} of the map)"
        )
    if (points < 2).any():
        thin = list_names(names[points < 2])
        logger.warning("Under two points lie in the stratum %s, which widens the margins.", thin)
