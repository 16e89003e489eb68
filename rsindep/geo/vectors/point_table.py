"""Labelled points in a CSV file, as people and spreadsheets write them."""

import csv
import io
import itertools
import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsindep.errors import InputError
from rsindep.geo.vectors.spelled_numbers import decimal_marks, parse_numbers
from rsindep.phrases import list_names, tidy_name

_DEGREES = (
    r"(gps|decimal)?(lon|long|lng|longitude|longitud|долгота)(dd|deg|wgs84)?",
    r"(gps|decimal)?(lat|latitude|latitud|широта)(dd|deg|wgs84)?",
)
_MAP_UNITS = (
    r"(point|coords?|utm|map|pos)?(x|east|easting)(coord|coordinate|utm|m)?|utme|rechtswert",
    r"(point|coords?|utm|map|pos)?(y|north|northing)(coord|coordinate|utm|m)?|utmn|hochwert",
)
_WKT = (r"wkt|wktgeom|geometry|geom|thegeom",)
_MOST_TITLE_LINES = 50


def read_point_table(path: str | Path, prefer_degrees: bool) -> gpd.GeoDataFrame:
    """The table's points, with its other columns as text.

    Longitude and latitude are in EPSG:4326, and other coordinates have no CRS.
    `attrs["decimal_marks"]` tells how the file writes numbers.
    """
    try:
        lines = list(io.StringIO(Path(path).read_text(encoding="utf-8-sig")))
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    kinds = (_DEGREES, _MAP_UNITS, _WKT) if prefer_degrees else (_MAP_UNITS, _WKT, _DEGREES)
    try:
        start, delimiter = _find_header(lines, path)
        table = _read_rows(lines, start, delimiter, path)
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed CSV file: {error}") from error
    kind = next(kind for kind in kinds if _columns_of(kind, list(table)))
    columns = _columns_of(kind, list(table))
    if len(columns) > len(kind):
        raise InputError(f"{path} has more than one set of coordinates: {list_names(columns)}")
    if kind is _WKT:
        shapes = shapely.from_wkt(table[columns[0]].to_numpy(object), on_invalid="ignore")
    else:
        x, y = (parse_numbers(table[name], ".,", f"column {name!r} of {path}") for name in columns)
        shapes = np.where(np.isnan(x + y), None, shapely.points(x, y))
    unused = [name for other in kinds for name in _columns_of(other, list(table))]
    crs = "EPSG:4326" if kind is _DEGREES else None
    frame = gpd.GeoDataFrame(table.drop(columns=unused), geometry=shapes, crs=crs)
    marks = decimal_marks(table.head(1000).to_numpy().ravel())
    frame.attrs["decimal_marks"] = marks or (".," if delimiter == ";" else ".")
    return frame


def _columns_of(kind: tuple[str, ...], header: list[str]) -> list[str]:
    """The columns that hold coordinates of this kind, x first; none unless every axis has one."""
    bare = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold()) for name in header]
    axes = [
        [name for name, word in zip(header, bare, strict=True) if re.fullmatch(pattern, word)]
        for pattern in kind
    ]
    return list(itertools.chain(*axes)) if all(axes) else []


def _find_header(lines: list[str], path: str | Path) -> tuple[int, str]:
    """The first line that names coordinates, and the delimiter with which it does."""
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in ",;\t| ":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            kinds = (_DEGREES, _MAP_UNITS) if delimiter == " " else (_DEGREES, _MAP_UNITS, _WKT)
            if any(_columns_of(kind, cells) for kind in kinds):
                return number, delimiter
    raise InputError(
        f"{path} has no header that names coordinates, such as x and y, easting and northing, "
        "or lon and lat"
    )


def _read_rows(lines: list[str], start: int, delimiter: str, path: str | Path) -> pd.DataFrame:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    header = [tidy_name(cell) for cell in next(reader)]
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise InputError(f"{path} has two columns of the same name: {list_names(named)}")
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"line {start + reader.line_num} of {path} has more cells than the header; "
                f"put quotes around any value that holds {delimiter!r}"
            )
        rows.append((cells + [""] * len(header))[: len(header)])
    return pd.DataFrame(rows, columns=header, dtype=object)[named]
