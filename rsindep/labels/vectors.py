"""Labels from vector files, tables of points and GeoDataFrames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely
from rasterio.crs import CRS

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.geo.vectors.placing import (
    shrink_small_polygons,
    simple_parts,
    tell_of_features,
    to_pixels,
)
from rsindep.geo.vectors.reading import read_frame
from rsindep.labels.fields import choose_fields, read_classes, read_measurements, with_names
from rsindep.labels.kinds import VectorLabels
from rsindep.phrases import list_names


def read_vector_labels(
    source: object,
    grid: Grid,
    field: str | Sequence[str] | None,
    crs: CRS | None,
    continuous: bool,
    encoding: str | None,
    names: str | None,
) -> VectorLabels:
    frame, name = read_frame(source, crs, encoding)
    table = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    names_field = choose_fields(table, names, False, name) if names else ()
    offered = table if field else table.drop(columns=list(names_field))
    fields = choose_fields(offered, field, continuous, name)
    marks = frame.attrs.get("decimal_marks", ".")
    columns = [(table[f], marks, f"field {f!r} of {name}") for f in fields]
    if continuous:
        legend, targets = None, np.column_stack([read_measurements(*column) for column in columns])
        labelled = ~np.isnan(targets).any(axis=1)
    else:
        legend, targets = read_classes(*columns[0])
        labelled = targets >= 0
        if names_field:
            where = f"fields {fields[0]!r} and {names_field[0]!r} of {name}"
            legend = with_names(legend, targets, table[names_field[0]], where)
    which = f" for one of {list_names(fields)}" if fields[1:] else ""
    tell_of_features("Skipped {} with an empty label" + which, frame.index[~labelled], name)

    features, shapes_crs = frame.index[labelled], crs or frame.crs
    shapes = np.asarray(frame.geometry.array)[labelled]
    shapes, rows = simple_parts(shapes, name, shapes_crs, features)
    if not len(shapes):
        raise InputError(f"{name} has no feature with both a label and a geometry")
    placed = to_pixels(shapes, shapes_crs, grid, name)
    inside = ~shapely.is_missing(placed)
    outside = features[np.setdiff1d(rows, rows[inside])]
    tell_of_features("Skipped {} outside the scene", outside, name)
    return VectorLabels(
        name=name,
        grid=grid,
        fields=fields,
        legend=legend,
        shapes=shrink_small_polygons(placed[inside]),
        targets=targets[labelled][rows[inside]],
        features=features[rows[inside]],
        only_points=bool((shapely.get_dimensions(shapes[inside]) == 0).all()),
        frame=frame.set_crs(shapes_crs or grid.crs, allow_override=True),
        frame_rows=np.flatnonzero(labelled)[rows[inside]],
    )
