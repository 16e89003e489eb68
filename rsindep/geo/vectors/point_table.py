"""Labelled points, or other shapes, in a CSV file."""

import itertools
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from rsindep.errors import InputError
from rsindep.geo.vectors.spelled_numbers import decimal_marks, parse_numbers
from rsindep.geo.vectors.text_table import (
    FirstRow,
    bare_name,
    find_first_row,
    read_lines,
    read_rows,
)
from rsindep.phrases import list_names

# Each kind of coordinates has a pattern for the bare name of each of its columns.
_DEGREES = (
    r"(gps|decimal)?(lon|long|lng|longitude|longitud|долгота)(dd|deg|wgs84)?",
    r"(gps|decimal)?(lat|latitude|latitud|широта)(dd|deg|wgs84)?",
)
_MAP_UNITS = (
    r"(point|coords?|utm|map|pos)?(x|east|easting)(coord|coordinate|utm|m)?|utme|rechtswert",
    r"(point|coords?|utm|map|pos)?(y|north|northing)(coord|coordinate|utm|m)?|utmn|hochwert",
)
_SHAPES = (r"wkt|wktgeom|geometry|geom|thegeom|geo|geojson",)
# Enough rows to meet a number with decimals, if the file has any.
_ROWS_FOR_DECIMAL_MARK = 1000

ENCODING_ADVICE = "name its encoding, as in --labels-encoding cp1252"


def read_point_table(path: str, prefer_degrees: bool, encoding: str) -> gpd.GeoDataFrame:
    """The table's shapes, with its other columns as text.

    Longitude, latitude and GeoJSON are in EPSG:4326, and other coordinates have no CRS.
    `attrs["decimal_marks"]` tells how the file writes numbers.
    """
    lines = read_lines(path, encoding, ENCODING_ADVICE)
    if (header := find_first_row(lines, _names_coordinates)) is None:
        raise InputError(
            f"{path} has no header that names coordinates, such as x and y, easting and northing, "
            "or lon and lat"
        )
    table = _under_header(read_rows(lines, header, path), header.cells, path)
    kinds = (_DEGREES, _MAP_UNITS, _SHAPES) if prefer_degrees else (_MAP_UNITS, _SHAPES, _DEGREES)
    kind = next(kind for kind in kinds if _columns_of(kind, header.cells))
    columns = _columns_of(kind, header.cells)
    if len(columns) > len(kind):
        raise InputError(f"{path} has more than one set of coordinates: {list_names(columns)}")
    if kind is _SHAPES:
        shapes, crs = _parse_shapes(table[columns[0]].to_numpy(object), path)
    else:
        x, y = (parse_numbers(table[name], ".,", f"column {name!r} of {path}") for name in columns)
        shapes = np.asarray(shapely.points(x, y))
        shapes[np.isnan(x + y)] = None
        crs = "EPSG:4326" if kind is _DEGREES else None
    coordinates = [name for other in kinds for name in _columns_of(other, header.cells)]
    frame = gpd.GeoDataFrame(table.drop(columns=coordinates), geometry=shapes, crs=crs)
    marks = decimal_marks(table.head(_ROWS_FOR_DECIMAL_MARK).to_numpy().ravel())
    frame.attrs["decimal_marks"] = marks or (".," if header.delimiter == ";" else ".")
    return frame.rename_axis("row")


def _columns_of(kind: tuple[str, ...], header: list[str]) -> list[str]:
    """The columns that hold coordinates of this kind, x first; none unless every axis has one."""
    axes = [[name for name in header if re.fullmatch(axis, bare_name(name))] for axis in kind]
    return list(itertools.chain(*axes)) if all(axes) else []


def _names_coordinates(row: FirstRow) -> bool:
    # Shapes hold spaces, and a title may well have the word "geometry".
    kinds = (_DEGREES, _MAP_UNITS) if row.delimiter == " " else (_DEGREES, _MAP_UNITS, _SHAPES)
    return any(_columns_of(kind, row.cells) for kind in kinds)


def _under_header(rows: pd.DataFrame, header: list[str], path: str) -> pd.DataFrame:
    """The named columns, without the header or its repeats, which joined files have."""
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise InputError(f"{path} has two columns of the same name: {list_names(named)}")
    return rows[(rows != rows.iloc[0]).any(axis=1)].set_axis(header, axis=1)[named]


def _parse_shapes(texts: np.ndarray, path: str) -> tuple[np.ndarray, str | None]:
    """Shapes written as WKT or as GeoJSON, and their CRS."""
    if not any(text.startswith("{") for text in texts):
        return shapely.from_wkt(texts, on_invalid="ignore"), None
    # Earth Engine names the CRS of each shape that is not in degrees.
    named = [re.search(r'"name"\s*:\s*"([^"]+)"', text) for text in texts if text]
    systems = {found[1] if found else "EPSG:4326" for found in named}
    if len(systems) > 1:
        raise InputError(f"{path} has shapes in more than one CRS: {list_names(sorted(systems))}")
    try:
        crs = pyproj.CRS(systems.pop()).srs
    except pyproj.exceptions.CRSError:
        crs = None
    return shapely.from_geojson(texts, on_invalid="ignore"), crs
