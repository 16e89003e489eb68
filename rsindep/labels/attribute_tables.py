"""The names and colours that other programs keep in a raster's attribute table."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree import ElementTree as xml

from rsindep.errors import InputError
from rsindep.geo.vectors.text_table import bare_name
from rsindep.limits import MAX_CLASSES

# GDALRATFieldType and GDALRATFieldUsage, from gdal.h.
INTEGER, TEXT = "0", "2"
NAME, MIN, MAX, VALUE, RED, GREEN, BLUE, ALPHA = "23456789"
# Many programs set no usage, and a dBASE table has none.
_USAGE_BY_NAME = {
    **{"value": VALUE, "min": MIN, "max": MAX, "red": RED, "green": GREEN, "blue": BLUE},
    **dict.fromkeys(("classname", "classnames", "name", "class", "label"), NAME),
}

Row = dict[str, str]
"""Cells by their column's usage."""


def gdal_rows(band: xml.Element) -> list[Row]:
    """The table of a band in a VRT. With no column of values, rows stand for equal bins."""
    if (table := band.find("GDALRasterAttributeTable")) is None:
        return []
    columns = [
        (column.findtext("Name", ""), column.findtext("Usage", ""), column.findtext("Type") == TEXT)
        for column in table.iter("FieldDefn")
    ]
    rows = _by_usage(columns, [[cell.text or "" for cell in row] for row in table.iter("Row")])
    start, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
    for index, row in enumerate(rows):
        if not row.keys() & {VALUE, MIN, MAX}:
            low = start + index * step
            row |= {MIN: str(low), MAX: str(math.nextafter(low + step, low))}
    return rows


def arcgis_rows(raster: str, encoding: str | None) -> list[Row]:
    """The table in `raster`.vat.dbf, which GDAL's TIFF driver long passed over."""
    path = f"{raster}.vat.dbf"
    if "://" in path or not Path(path).is_file():
        return []
    # geopandas is slow to import, and few rasters have such a table.
    from rsindep.geo.vectors.reading import read_dbase

    table = read_dbase(path, encoding)
    columns = [(str(name), "", kind.kind == "O") for name, kind in table.dtypes.items()]
    return _by_usage(columns, table.astype(object).fillna("").map(str).to_numpy().tolist())


def _by_usage(columns: list[tuple[str, str, bool]], rows: list[list[str]]) -> list[Row]:
    """Each column has a name, a usage, and whether it holds text. Any text may serve as names."""
    declared = [(usage, at) for at, (_, usage, _) in enumerate(columns)]
    named = [
        (usage, at)
        for at, (name, _, is_text) in enumerate(columns)
        if (usage := _USAGE_BY_NAME.get(bare_name(name))) and (is_text or usage != NAME)
    ]
    texts = [(NAME, at) for at, (*_, is_text) in enumerate(columns) if is_text]
    place: dict[str, int] = {}
    for usage, at in declared + named + texts:
        if at not in place.values() and usage in (NAME, MIN, MAX, VALUE, RED, GREEN, BLUE):
            place.setdefault(usage, at)
    return [{usage: row[at] for usage, at in place.items() if at < len(row)} for row in rows]


def rows_by_code(
    rows: list[Row], in_use: Collection[int] | None, title: str
) -> Iterator[tuple[int, Row]]:
    """Each code and its row. A range holds both its ends, and the first row wins, as in GDAL."""
    taken: set[int] = set()
    for row in rows:
        if not row.get(NAME) and RED not in row:
            continue
        ends = [row.get(VALUE) or row.get(end) or row.get(MIN, "") for end in (MIN, MAX)]
        try:
            span = range(math.ceil(float(ends[0])), math.floor(float(ends[1])) + 1)
        except (ValueError, OverflowError):
            raise InputError(f"the attribute table of {title} has a row with no code") from None
        is_range = span.stop - span.start > 1
        codes = [x for x in in_use if x in span] if is_range and in_use else span[: MAX_CLASSES + 1]
        yield from ((code, row) for code in codes if code not in taken)
        taken.update(codes)
