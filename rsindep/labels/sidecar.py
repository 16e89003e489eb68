"""Class names and colours as GDAL keeps them: categories and an attribute table in XML."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree as xml

import rasterio
import rasterio.shutil

from rsindep.labels.colours import REJECT_COLOUR, as_hex, as_rgb, default_colours
from rsindep.labels.legend import REJECT_NAME, Legend, name_key
from rsindep.limits import MAX_CLASSES
from rsindep.phrases import tidy_name, without_secrets
from rsindep.scene.attributes import LEGEND_TAG
from rsindep.scene.gdal import reading

# GDALRATFieldType and GDALRATFieldUsage, from gdal.h.
_INTEGER, _TEXT = "0", "2"
_NAME, _VALUE, _RED, _GREEN, _BLUE, _ALPHA = "2", "5", "6", "7", "8", "9"
_COLUMNS = (
    ("Value", _INTEGER, _VALUE),
    ("Class", _TEXT, _NAME),
    ("Red", _INTEGER, _RED),
    ("Green", _INTEGER, _GREEN),
    ("Blue", _INTEGER, _BLUE),
    ("Alpha", _INTEGER, _ALPHA),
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


def legend_of_file(path: str | Path) -> Legend | None:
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
    for row in _table_rows(band):
        code = int(float(row[_VALUE]))
        names[code] = row.get(_NAME) or names.get(code, "")
        rgb = [row.get(part, "") for part in (_RED, _GREEN, _BLUE)]
        if all(part.isdecimal() and int(part) < 256 for part in rgb):
            colours[code] = as_hex(rgb)
    names = {c: tidy_name(n) for c, n in sorted(names.items()) if tidy_name(n) and c != nodata}
    if not 0 < len(names) <= MAX_CLASSES:
        return None
    uses = Counter(map(name_key, names.values()))
    unique = tuple(n if uses[name_key(n)] == 1 else f"{n} ({c})" for c, n in names.items())
    return Legend(tuple(names), unique, tuple(map(colours.get, names, default_colours(unique))))


def _table_rows(band: xml.Element) -> list[dict[str, str]]:
    """Each row's cells by usage. With no name column, the first column of text serves."""
    columns = list(band.iter("FieldDefn"))
    usages = [
        _VALUE if column.findtext("Name", "").lower() == "value" else column.findtext("Usage", "")
        for column in columns
    ]
    texts = [index for index, column in enumerate(columns) if column.findtext("Type") == _TEXT]
    if _NAME not in usages and texts:
        usages[texts[0]] = _NAME
    return [
        {_VALUE: str(index)}
        | {use: cell.text or "" for use, cell in zip(usages, row, strict=False)}
        for index, row in enumerate(band.iter("Row"))
    ]
