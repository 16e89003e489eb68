"""Reading vector files and tables of points."""

import json
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from rsindep.errors import InputError
from rsindep.geo.vectors.point_table import read_point_table
from rsindep.phrases import list_names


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
