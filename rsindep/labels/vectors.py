"""Labels from vector files, tables of points and GeoDataFrames."""

import json
import logging
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.geo.vectors.placing import shrink_small_polygons, simple_parts, to_pixels
from rsindep.geo.vectors.point_table import read_point_table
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


def read_frame(source: Any, crs: Any) -> tuple[gpd.GeoDataFrame, str]:
    if isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name in source:
        frame, name = source, "the GeoDataFrame"
    elif not isinstance(source, str):
        raise InputError(
            "labels must be a path, a GeoDataFrame with geometries or a DataArray, "
            f"not this {type(source).__name__}"
        )
    elif Path(source).suffix.lower() in (".csv", ".tsv", ".txt"):
        frame, name = read_point_table(source, prefer_degrees=not crs or crs.is_geographic), source
    else:
        frame, name = _read_layers(source), source
    if not len(frame):
        raise InputError(f"{name} has no features")
    return frame, name


def _read_layers(source: str) -> gpd.GeoDataFrame:
    """A file's only layer, or those named as in `labels.gpkg:forest,water`.

    Layers are never joined unasked, since one of them may be meant for validation.
    """
    named = re.fullmatch(r"(.+\.gpkg)(?::|\|layername=)(.+)", source, re.IGNORECASE)
    path = named[1] if named else source
    try:
        with warnings.catch_warnings():
            # GDAL warns of each odd feature. They are counted later, once.
            warnings.simplefilter("ignore")
            layers = [name for name, shape in pyogrio.list_layers(path) if shape is not None]
            if not layers:
                raise InputError(f"{path} has no points or polygons; save a table of points as CSV")
            wanted = (
                layers if not named else [named[2]] if named[2] in layers else named[2].split(",")
            )
            if set(wanted) - set(layers) or (not named and len(layers) > 1):
                raise InputError(
                    f"{path} has the layers {list_names(layers)}; name one or more of them, as in "
                    f"{path}:{layers[0]}"
                )
            frames = [
                pyogrio.read_dataframe(path, layer=layer, on_invalid="ignore") for layer in wanted
            ]
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        cause = " ".join(str(error).split(";")[0].split())
        raise InputError(f"cannot read the labels in {path}: {cause}") from error
    if (listed := _features_listed(path)) > len(frames[0]):
        raise InputError(f'{path} lists {listed:,} features, but not all have the type "Feature"')
    crs = frames[0].crs
    alike = [
        f.to_crs(crs) if crs and f.crs else f.set_crs(crs, allow_override=True) for f in frames
    ]
    return pd.concat(alike, ignore_index=True)


def _features_listed(path: str) -> int:
    """How many features a GeoJSON file lists. GDAL drops malformed ones without a word."""
    if path.lower().endswith("json"):
        with suppress(OSError, ValueError, KeyError, TypeError), Path(path).open("rb") as file:
            return len(json.load(file, object_hook=lambda o: o.get("features")))
    return 0
