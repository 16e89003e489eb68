"""Labels from vector files, tables of points and GeoDataFrames."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.geo.vectors.placing import shrink_small_polygons, simple_parts, to_pixels
from rsindep.geo.vectors.reading import read_frame
from rsindep.labels.fields import choose_fields, read_classes, read_numbers
from rsindep.labels.kinds import VectorLabels
from rsindep.phrases import counted, list_names

log = logging.getLogger("rsindep")


def read_vector_labels(
    source: Any, grid: Grid, field: str | Sequence[str] | None, crs: Any, continuous: bool
) -> VectorLabels:
    frame, name = read_frame(source, crs)
    table = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    fields = choose_fields(table, field, continuous, name)
    marks = frame.attrs.get("decimal_marks", ".")
    columns = [(table[f], marks, f"field {f!r} of {name}") for f in fields]
    if continuous:
        legend, targets = None, np.column_stack([read_numbers(*column) for column in columns])
        labelled = ~np.isnan(targets).any(axis=1)
    else:
        legend, targets = read_classes(*columns[0])
        labelled = targets >= 0
    if skipped := int((~labelled).sum()):
        which = f" for one of {list_names(fields)}" if fields[1:] else ""
        log.warning(
            "Skipped %s with an empty label%s in %s.", counted(skipped, "feature"), which, name
        )

    shapes, rows = simple_parts(np.asarray(frame.geometry.array)[labelled], name)
    if not len(shapes):
        raise InputError(f"{name} has no feature with both a label and a geometry")
    placed = to_pixels(shapes, crs or frame.crs, grid, name)
    inside = ~shapely.is_missing(placed)
    if outside := len(np.unique(rows)) - len(np.unique(rows[inside])):
        log.warning("Skipped %s outside the scene in %s.", counted(outside, "feature"), name)
    return VectorLabels(
        name=name,
        grid=grid,
        fields=fields,
        legend=legend,
        shapes=shrink_small_polygons(placed[inside]),
        targets=targets[labelled][rows[inside]],
        only_points=bool((shapely.get_dimensions(shapes[inside]) == 0).all()),
    )
