"""Class names and colours as GDAL keeps them: categories and an attribute table in XML."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree as xml

import rasterio
import rasterio.shutil

from rsindep.errors import InputError
from rsindep.labels.attribute_tables import (
    ALPHA,
    BLUE,
    GREEN,
    INTEGER,
    NAME,
    RED,
    TEXT,
    VALUE,
    arcgis_rows,
    gdal_rows,
    rows_by_code,
)
from rsindep.labels.colours import REJECT_COLOUR, as_hex, as_rgb, default_colours
from rsindep.labels.legend import REJECT_NAME, Legend, name_key
from rsindep.limits import MAX_CLASSES
from rsindep.phrases import tidy_name, without_secrets
from rsindep.scene.attributes import LEGEND_TAG
from rsindep.scene.gdal import reading

_COLUMNS = (
    ("Value", INTEGER, VALUE),
    ("Class", TEXT, NAME),
    ("Red", INTEGER, RED),
    ("Green", INTEGER, GREEN),
    ("Blue", INTEGER, BLUE),
    ("Alpha", INTEGER, ALPHA),
)


def write_sidecar(raster: Path, legend: Legend, with_reject: bool) -> None:
    """Put the legend in `raster`.aux.xml, beside whatever GDAL has written there."""
    rows = list(zip(legend.codes, legend.names, legend.colours, strict=True))
    if with_reject:
        rows.append((legend.reject_code, REJECT_NAME, REJECT_COLOUR))
    path = Path(f"{raster}.aux.xml")
    root = xml.parse(path).getroot() if path.exists() else xml.Element("PAMDataset")
    band = xml.SubElement(root, "PAMRasterBand", band="1")
    if legend.dtype.kind == "u":
        name_of = {code: name for code, name, _ in rows}
        categories = xml.SubElement(band, "CategoryNames")
        for code in range(max(name_of) + 1):
            xml.SubElement(categories, "Category").text = name_of.get(code)
    table = xml.SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, column in enumerate(_COLUMNS):
        definition = xml.SubElement(table, "FieldDefn", index=str(index))
        for tag, text in zip(("Name", "Type", "Usage"), column, strict=True):
            xml.SubElement(definition, tag).text = text
    for index, (code, name, colour) in enumerate(sorted(rows)):
        row = xml.SubElement(table, "Row", index=str(index))
        for cell in (code, name, *as_rgb(colour), 255):
            xml.SubElement(row, "F").text = str(cell)
    xml.indent(root)
    path.write_text(xml.tostring(root, encoding="unicode"), encoding="utf-8")


def legend_of_file(
    path: str | Path, in_use: Collection[int] | None = None, encoding: str | None = None
) -> Legend | None:
    """`in_use` are the raster's codes, if known, for a table whose rows are ranges of codes."""
    with (
        reading(str(path), without_secrets(str(path))) as file,
        rasterio.MemoryFile(ext=".vrt") as description,
    ):
        if LEGEND_TAG in file.tags():
            return Legend.from_json(file.tags()[LEGEND_TAG])
        # rasterio has no call for categories or tables, but a VRT copy spells both out.
        rasterio.shutil.copy(file, description.name, driver="VRT")
        band = xml.fromstring(description.read().decode(errors="replace")).find("VRTRasterBand")
        nodata = file.nodata
    if band is None:
        return None
    names = {code: entry.text or "" for code, entry in enumerate(band.iter("Category"))}
    colours = {
        code: as_hex([entry.get(part) for part in ("c1", "c2", "c3")])
        for code, entry in enumerate(band.iter("Entry"))
    }
    rows = arcgis_rows(str(path), encoding) or gdal_rows(band)
    for code, row in rows_by_code(rows, in_use, Path(path).name.partition("?")[0]):
        names[code] = row.get(NAME) or names.get(code, "")
        with suppress(InputError):
            colours[code] = as_hex([row.get(part) for part in (RED, GREEN, BLUE)])
    names = {c: tidy_name(n) for c, n in sorted(names.items()) if tidy_name(n) and c != nodata}
    if not 0 < len(names) <= MAX_CLASSES:
        return None
    uses = Counter(map(name_key, names.values()))
    unique = tuple(n if uses[name_key(n)] == 1 else f"{n} ({c})" for c, n in names.items())
    return Legend(tuple(names), unique, tuple(map(colours.get, names, default_colours(unique))))
