"""The classes that rules name, and the points of their random sample, in a model's terms."""

import numpy as np
import shapely

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.kinds import VectorLabels
from rsindep.labels.legend import Legend, name_key
from rsindep.labels.reading import read_labels
from rsindep.methods.pooling.statements import Statement
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.rules.fields import blaming, shown
from rsindep.rules.reading import ROUNDING, Rule, Sample


def statement_of(rule: Rule, legend: Legend) -> Statement:
    if rule.sets[0].interval:
        raise InputError(
            f"{rule.sets[0].place}, key 'interval': a classifier takes classes instead"
        )
    sets: list[list[int]] = []
    taken: set[int] = set()
    for outcome in rule.sets:
        sets.append([])
        with blaming(f"{outcome.place}, key 'classes'"):
            for name in outcome.classes:
                if (index := _find(legend, name)) is None:
                    classes = list_names(legend.names)
                    raise InputError(f"the model has no class {shown(name)}; it has {classes}")
                if index in taken:
                    raise InputError(f"the rule names the class {shown(name)} twice")
                taken.add(index)
                sets[-1].append(index)
            if len(sets[-1]) == len(legend):
                raise InputError("these are all the model's classes, so the rule says nothing")
    if len(taken) == len(legend):
        require_whole(rule, "every class")
    return Statement(sets, [outcome.probability for outcome in rule.sets], rule.confidence)


def require_whole(rule: Rule, everything: str) -> None:
    """For a rule whose sets leave nothing out."""
    if (total := sum(outcome.probability for outcome in rule.sets)) < 1 - ROUNDING:
        raise InputError(
            f"{rule.sets[-1].place}, key 'probability': the sets hold {everything}, "
            f"so they must add up to 1, not {total:.10g}"
        )


def read_sample(sample: Sample, grid: Grid, continuous: bool) -> tuple[VectorLabels, np.ndarray]:
    """The points, and their rows and columns as (2, n)."""
    labels = read_labels(
        sample.points,
        grid,
        field=sample.field,
        crs=sample.crs,
        continuous=continuous,
        encoding=sample.encoding,
    )
    if not isinstance(labels, VectorLabels) or not labels.only_points:
        raise InputError(f"{labels.name} must hold points only, placed at random")
    return labels, np.floor(shapely.get_coordinates(labels.shapes)).astype(np.intp).T[::-1]


def sample_points(sample: Sample | None, grid: Grid, legend: Legend) -> np.ndarray:
    """The row, column and class index of each point, as (3, n)."""
    if sample is None:
        return np.zeros((3, 0), np.intp)
    with blaming(sample.place):
        labels, places = read_sample(sample, grid, continuous=False)
        assert labels.legend is not None
        found = {name: _find(legend, name) for name in labels.legend.names}
        unknown = [name for name, index in found.items() if index is None]
        if len(unknown) == len(found):
            raise InputError(
                f"no class of {labels.name} ({list_names(unknown)}) is one of the model's "
                f"({list_names(legend.names)}); give the field that holds those"
            )
    if unknown:
        logger.warning(
            "Left out the sample's points of classes that the model lacks: %s.", list_names(unknown)
        )
    classes = np.array([-1 if index is None else index for index in found.values()])[labels.targets]
    return np.vstack([places, classes])[:, classes >= 0]


def _find(legend: Legend, name: str | int) -> int | None:
    """A named class is never found by its code, which may not be the number that its user knows."""
    index = legend.find(str(name))
    if index is None or not legend.has_names:
        return index
    return index if name_key(legend.names[index]) == name_key(str(name)) else None
